package audit

import (
	"cmp"

	"github.com/kdedup/kdedup/dedup"
)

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
	job      *job
	report   ScanReport
	gaps     gapCounter
	load     load
	top      shortlist[RepeatedID]
	overused overusedList

	kept  copies
	id    RepeatedID
	since sighting // the first copy, or the first after a tombstone
}

func newTally(j *job, reels []*reel, top int) *tally {
	mostRecords := func(a, b RepeatedID) int { return cmp.Or(cmp.Compare(b.Records, a.Records), a.First.compare(b.First)) }
	return &tally{
		job: j, report: ScanReport{NoIDBy: map[string]int64{}}, load: newLoad(j.window, reels), kept: copies{window: j.window},
		top: shortlist[RepeatedID]{limit: top, order: mostRecords}, overused: newOverusedList(top),
	}
}

func (t *tally) add(h *history) {
	lastDrop, overused := t.job.findOveruse(h)
	var id OverusedID
	before := t.report.Duplicates
	h.each(func(e *entry) {
		if e.first {
			t.kept.reset()
			t.id = RepeatedID{First: e.Position}
		}
		if overused && turnOf(e).isAfter(lastDrop) {
			t.report.NoID++
			t.report.NoIDBy[dedup.NoIDOverused.String()]++
		} else {
			t.decide(e)
		}
		id.note(e.Position)
		t.id.Records++
		if e.last && !e.first {
			t.top.offer(t.id)
		}
	})
	if overused {
		id.Lost = t.report.Duplicates - before
		t.overused.add(id)
	}
}

func (t *tally) decide(e *entry) {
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
}

func (t *tally) drop(e *entry, original *sighting) {
	t.report.Duplicates++
	if original.Partition != e.Partition {
		t.report.CrossPartition++
	}
	if original.value != e.value {
		t.report.OtherPayload++
	}
}

func (t *tally) finish(replication int) *ScanReport {
	r := &t.report
	r.Gaps, r.MostRepeated, r.Overused, r.Needs = t.gaps.report(), t.top.list(), t.overused.report(), t.load.needs(replication)
	return r
}
