package lane

import "github.com/kdedup/kdedup/dedup"

// Survey is what a lane's log says of its latest epoch, read without building its store.
type Survey struct {
	// Definition is nil if the log has no snapshot.
	Definition *Definition
	Rebuilding bool
	Positions  map[int32]Position
	// Visit, if set, is given the ids and tombstones, as by [dedup.JournalReader.Read]. Without it they are not read at all.
	Visit func(e dedup.Event, tombstone bool)
	// Epoch, if set, keeps the ids of any other from Visit.
	Epoch int64

	journal dedup.JournalReader
}

// Holding is what the lane holds. It needs Visit.
func (s *Survey) Holding() dedup.Holding { return s.journal.Holding() }

// Retracted reports whether a visited id's record was skipped afterwards, and so never delivered. It needs Visit.
func (s *Survey) Retracted(e dedup.Event) bool { return s.journal.Retracted(e.Origin) }

// Read takes the log's next committed record.
func (s *Survey) Read(record []byte) error {
	switch k, body, err := splitRecord(record); {
	case err != nil:
		return err
	case k == kindSnapshot:
		snapshot, err := parseSnapshot(body)
		if s.Definition == nil || s.Definition.Epoch != snapshot.Definition.Epoch {
			*s = Survey{Definition: &snapshot.Definition, Positions: map[int32]Position{}, Visit: s.Visit, Epoch: s.Epoch}
		}
		if s.Rebuilding = snapshot.Rebuilding; err == nil && snapshot.Begin != nil && s.visits() {
			err = s.journal.Read(snapshot.Begin, nil)
		}
		return err
	case s.Definition == nil: // the rest of a generation whose beginning was deleted
	case k == kindRebuilt:
		s.Rebuilding = false
	case k == kindPositions:
		return readPositions(body, s.Positions)
	case k == kindJournal && s.visits():
		return s.journal.Read(body, s.Visit)
	}
	return nil
}

func (s *Survey) visits() bool {
	return s.Visit != nil && (s.Epoch == 0 || s.Epoch == s.Definition.Epoch)
}
