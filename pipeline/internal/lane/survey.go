package lane

import (
	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/overuse"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Survey is what a lane's log says of its latest incarnation, read without building its store. The zero value is ready.
type Survey struct {
	// Definition is nil if the log has no snapshot.
	Definition *spec.Definition
	// Visit, if set, is given the ids and tombstones, as by [dedup.JournalReader.Read]. Without it they are not read at all.
	// An id is valid only during its visit.
	Visit func(e dedup.Event, tombstone bool)
	// Incarnation, if set, keeps the ids of any other from Visit.
	Incarnation int64

	commits assembler
	ledger  ledger
	ids     dedup.JournalReader

	will           *Will
	filled, worked bool
}

// Read takes the log's next record.
func (s *Survey) Read(record Record) error {
	c, err := s.commits.read(record)
	if c == nil {
		return err
	}
	wasReady := s.ready()
	err = s.ledger.apply(c, s)
	s.filled = s.filled || s.ready()
	s.worked = s.worked || (wasReady && s.ready())
	return err
}

func (s *Survey) ready() bool { return s.founded() && !s.ledger.Rebuilding }

// Filled reports whether the lane was ever ready to run, even if a rebuild has retired it since.
func (s *Survey) Filled() bool { return s.filled }

// Worked reports whether a member has committed to the lane since then.
func (s *Survey) Worked() bool { return s.worked }

// Will returns the one with which the incarnation began, or nil. Only lane 0 has it, and only until it is trimmed away.
func (s *Survey) Will() *Will { return s.will }

// Sources returns the progress of the lane's own sources. Until its rebuild has ended, lane 0 also has all the others,
// as they were when that began.
func (s *Survey) Sources() plan.Table { return s.ledger.Sources }

// Undecided returns, for each source that has asked the lane, the first offset that it has not decided.
func (s *Survey) Undecided() map[int32]int64 {
	offsets := map[int32]int64{}
	for source, account := range s.ledger.Accounts {
		offsets[source] = account.Undecided
	}
	return offsets
}

// Overused returns the ids that the lane has found overused.
func (s *Survey) Overused() []overuse.Tally { return s.ledger.Tallies.Overused() }

// Rebuilding reports whether a rebuild has begun and not ended.
func (s *Survey) Rebuilding() bool { return s.ledger.Rebuilding }

// Transactional reports whether the lane was last committed by version 1, whose members must be fenced.
func (s *Survey) Transactional() bool { return s.founded() && !s.ledger.Upgraded }

// Holding is what the lane holds. It needs Visit.
func (s *Survey) Holding() dedup.Holding { return s.ids.Holding() }

// Retracted reports whether a visited id's record was set aside afterwards, and so never delivered. It needs Visit.
func (s *Survey) Retracted(e dedup.Event) bool { return s.ids.Retracted(e.Origin) }

func (s *Survey) founded() bool { return s.Definition != nil }

func (s *Survey) accept(snapshot *snapshot, _ int64) (bool, error) {
	if !s.founded() || s.Definition.Incarnation != snapshot.Definition.Incarnation {
		s.Definition, s.ledger, s.ids = &snapshot.Definition, newLedger(), dedup.JournalReader{}
		s.will, s.filled, s.worked = snapshot.Will, false, false
	}
	s.filled = s.filled || !snapshot.Rebuilding
	return true, nil
}

func (s *Survey) journal(entry []byte) error {
	if s.Visit == nil || (s.Incarnation != 0 && s.Incarnation != s.Definition.Incarnation) {
		return nil
	}
	return s.ids.Read(entry, s.Visit)
}
