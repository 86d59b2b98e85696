package audit

import "cmp"

// RepeatedID is an id that several records in one scope have.
type RepeatedID struct {
	// Parts is the id as text, which is the producer's: escape it before it reaches a terminal.
	// It is nil if the first record was deleted during the scan.
	Parts   []string `json:"id"`
	Records int64    `json:"records"`
	First   Position `json:"first"`
}

// tally plays a run over each id's records, in the order of their arrival.
type tally struct {
	ScanReport
	gaps  gapCounter
	load  load
	top   shortlist[RepeatedID]
	kept  copies
	id    RepeatedID
	since sighting // the first copy, or the first after a tombstone
}

func newTally(w window, reels []*reel, top int) *tally {
	return &tally{load: newLoad(w, reels), kept: copies{window: w}, top: shortlist[RepeatedID]{
		limit: top,
		order: func(a, b RepeatedID) int { return cmp.Or(cmp.Compare(b.Records, a.Records), a.First.compare(b.First)) },
	}}
}

func (t *tally) add(e *entry) {
	if e.first {
		t.kept.reset()
		t.id = RepeatedID{First: e.Position}
	}
	if e.first || (t.since.Partition == e.Partition && t.since.Offset < e.reset) {
		t.since = e.sighting
	} else {
		t.gaps.add(distance(t.since.time, e.time))
	}
	if original := t.kept.originalOf(&e.sighting); original != nil {
		t.drop(e, original)
	} else if t.load.add(e); !e.last {
		t.kept.add(&e.sighting)
	}
	if t.id.Records++; e.last && !e.first {
		t.top.offer(t.id)
	}
}

func (t *tally) drop(e *entry, original *sighting) {
	t.Duplicates++
	if original.Partition != e.Partition {
		t.CrossPartition++
	}
	if original.value != e.value {
		t.OtherPayload++
	}
}

func (t *tally) finish(replication int) *ScanReport {
	t.Gaps, t.MostRepeated, t.Needs = t.gaps.report(), t.top.list(), t.load.needs(replication)
	return &t.ScanReport
}
