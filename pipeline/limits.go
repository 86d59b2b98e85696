package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// destination is a topic that records are copied to.
type destination uint8

const (
	toOutput destination = iota
	toDuplicates
	toDeadLetters
	destinations = iota
)

// limits is what the destinations accept. Those that are not in use have no name.
type limits struct {
	topics    [destinations]wire.Topic
	batches   [destinations]int
	needsKeys bool
	// before and after are how far from the broker's clock a timestamp of the output may be.
	before, after int64
}

func (s *session) readLimits(ctx context.Context) error {
	for to, name := range [destinations]string{s.config.Output, s.config.Duplicates, s.config.DeadLetter} {
		if name == "" {
			continue
		}
		t, err := s.describe(ctx, name)
		if err != nil {
			return err
		}
		s.limits.topics[to], s.limits.batches[to] = t.Topic, t.batchLimit()
		if destination(to) == toOutput {
			s.limits.needsKeys, s.limits.before, s.limits.after = t.compacted(), t.timeLimit("before"), t.timeLimit("after")
		}
	}
	return nil
}

func (t topic) timeLimit(side string) int64 {
	limit, err := strconv.ParseInt(cmp.Or(t.settings["message.timestamp."+side+".max.ms"], t.settings["message.timestamp.difference.max.ms"]), 10, 64)
	if err != nil {
		return math.MaxInt64
	}
	return limit
}

// refusal says why the output is sure to refuse a record, or is empty.
// Knowing that before the record is decided keeps it from using up its id. A close call is left to the broker.
func (l *limits) refusal(r *batch.Record, codec batch.Codec, wall int64) string {
	const skew = 60_000
	switch {
	case l.needsKeys && r.Key == nil:
		return "refused_null_key"
	case r.Time > 0 && (r.Time-wall-skew > l.after || wall-r.Time-skew > l.before):
		return "refused_timestamp"
	case !batch.FitsAlone(r.Body, codec, l.batches[toOutput]):
		return "refused_too_large"
	}
	return ""
}

func (m *member) refusedRecord(topic string, at dedup.Origin, cause error) error {
	hint := "or pass --dead-letter TOPIC to set such records aside; "
	if topic != m.config.Output {
		hint = ""
	}
	return fmt.Errorf("topic %q refuses the record at offset %d of %v: %w\nchange its max.message.bytes, timestamp limits or cleanup.policy "+
		"so that it takes the record; %sor, to go on without it, pass --skip %v",
		topic, at.Offset, m.inputPartition(at.Partition), cause, hint, Skip{at.Partition, at.Offset, at.Offset})
}
