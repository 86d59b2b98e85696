package engine

import (
	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// tombstones finds the last tombstone of each record's key, for one attempt at a source.
//
// The lane is told of a tombstone only with the plan that holds it. Its look-ups go from the newest back,
// so with tombstones ahead of the reading, each record of a hot key would pass all of those.
type tombstones struct {
	lane   *lane.Lane
	source int32
	// read has, for a key, the offset after the last tombstone that was read, unless the lane finds that at once.
	read map[string]int64
}

// resets reports whether a record is a tombstone that reaches the output, and has a key to reset.
func resets(r *decode.Record) (key []byte, ok bool) {
	if !r.Tombstone || r.Fate != spec.Keep {
		return nil, false
	}
	key = batch.KeyOf(r.Body)
	return key, key != nil
}

// mark sets [dedup.Event.Since] in a stretch's events from an offset on.
func (t *tombstones) mark(st *decode.Stretch, from int64) (err error) {
	_, stored := t.lane.LastTombstone(t.source)
	if !stored && len(t.read) == 0 && st.Counts.Tombstones == 0 {
		return nil
	}
	next := make([]int, len(st.Events))
	for i := range st.Records {
		r := &st.Records[i]
		if key, ok := resets(r); ok {
			t.read[string(key)] = r.Offset + 1
		}
		if r.Lane == decode.NoLane {
			continue
		}
		event, key := &st.Events[r.Lane][next[r.Lane]], batch.KeyOf(r.Body)
		next[r.Lane]++
		if key == nil || r.Offset < from {
			continue
		}
		event.Since = t.read[string(key)]
		if event.Since == 0 && stored {
			if event.Since, err = t.lane.Since(key, event.Origin); err != nil {
				return err
			}
		}
	}
	return nil
}

// store tells the lane of a stretch's tombstones. latest is the source's highest time so far.
func (t *tombstones) store(st *decode.Stretch, latest int64) error {
	if st.Counts.Tombstones == 0 {
		return nil
	}
	last, _ := t.lane.LastTombstone(t.source)
	for i := range st.Records {
		r := &st.Records[i]
		key, ok := resets(r)
		if !ok {
			continue
		}
		if err := t.lane.Tombstone(key, dedup.Origin{Partition: t.source, Offset: r.Offset}, latest); err != nil {
			return err
		}
		if last < st.To && t.read[string(key)] == r.Offset+1 { // an amendment leaves the lane ahead for a while
			delete(t.read, string(key))
		}
	}
	return nil
}
