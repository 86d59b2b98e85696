package spec

import "fmt"

// After an unclean leader election, a partition may use offsets a second time, for other records. So that an offset
// still names one record in plans, accounts and stores, its high bits hold an era: how often the group has found the
// source truncated. Kafka and users know nothing of eras, and nearly every source stays in era 0.
const (
	eraShift = 47
	// LastEra leaves room for the offsets of adopted records.
	LastEra = 1<<(62-eraShift) - 1
)

// CheckOffset refuses one of Kafka's offsets that leaves no room for an era.
func (j *Job) CheckOffset(source int32, offset int64) error {
	if Era(offset) == 0 {
		return nil
	}
	return fmt.Errorf("%s has reached offset %d, and kdedup takes offsets below %d: have the producers write to a new topic",
		j.Source(source), offset, InEra(1, 0))
}

// Era is that of an offset, which must not be negative.
func Era(offset int64) int64 { return offset >> eraShift }

// InEra puts one of Kafka's offsets into an era.
func InEra(era, offset int64) int64 { return era<<eraShift + offset }

// InKafka returns an offset as Kafka has it.
func InKafka(offset int64) int64 { return offset - InEra(Era(offset), 0) }

// InEra puts a set of Kafka's offsets into an era.
func (set Spans) InEra(era int64) (moved Spans) {
	for _, s := range set {
		moved = append(moved, Span{InEra(era, s.From), InEra(era, s.To)})
	}
	return moved
}

// InKafka returns the set's offsets that are of an era, as Kafka has them.
func (set Spans) InKafka(era int64) Spans {
	return set.Within(Span{InEra(era, 0), InEra(era+1, 0)}).InEra(-era)
}

// InKafka returns the position as Kafka has it.
func (p Position) InKafka() Position {
	p.Next = InKafka(p.Next)
	return p
}

// Leader is the leader epoch under which records were written, plus one, so that zero is an unknown one.
type Leader int32

// LeaderOf takes an epoch, which is negative if it is unknown.
func LeaderOf(epoch int32) Leader { return Leader(max(epoch, -1) + 1) }

// Epoch is the inverse of LeaderOf.
func (l Leader) Epoch() int32 { return int32(l) - 1 }
