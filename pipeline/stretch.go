package pipeline

import (
	"slices"
	"sort"
	"sync"
	"unsafe"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// stretchBytes is how much is decompressed at a time: enough to spread the fixed costs, little enough to stay in cache.
const stretchBytes = 448 << 10

// stretch is some consecutive offsets of a partition, decompressed, on their way to the output.
type stretch struct {
	wire.Span
	data    []byte // pooled; records point into it
	records []record
	intact  []intactBatch
	ids     dedup.ID
	events  [][]dedup.Event // by lane

	position lane.Position // once it is delivered
	counts   Counts
	// behind says that more input was waiting when it was read.
	behind bool
	// fault is why the stretch ends early, and the run with it.
	fault error
}

// record is one that is not skipped.
type record struct {
	body         []byte
	offset, time int64
	codec        batch.Codec
	to           destination
	reason       string       // why it does not go to the output
	original     dedup.Origin // of a duplicate
}

// intactBatch is a big input batch, still compressed. If all its records are kept, it need not be compressed again.
type intactBatch struct {
	batch.Batch     // pooled; nil once a transaction has taken it
	first       int // its first record's index in the stretch
}

var spareStretches sync.Pool

func newStretch(from int64, lanes int32) *stretch {
	st, ok := spareStretches.Get().(*stretch)
	if !ok {
		st = new(stretch)
	}
	events := slices.Grow(st.events[:0], int(lanes))[:lanes]
	for i := range events {
		events[i] = events[i][:0]
	}
	*st = stretch{Span: wire.Span{From: from, To: from}, records: st.records[:0], intact: st.intact[:0], ids: st.ids[:0], events: events}
	return st
}

// size is what the stretch takes of the memory budget.
func (st *stretch) size() (size int) {
	for _, b := range st.intact {
		size += cap(b.Batch)
	}
	return size + cap(st.data) + cap(st.ids) + cap(st.records)*int(unsafe.Sizeof(record{})+unsafe.Sizeof(dedup.Event{}))
}

func (st *stretch) recycle() {
	pool.Put(st.data)
	for _, b := range st.intact {
		pool.Put(b.Batch)
	}
	clear(st.intact)
	clear(st.records) // or they would keep the data alive after the pool has let go of it
	st.data = nil
	spareStretches.Put(st)
}

// addEvent sorts an event to its lane. ids is the stretch's, with the event's appended.
func (st *stretch) addEvent(d *lane.Definition, event dedup.Event, ids dedup.ID) {
	st.ids, event.ID = ids, ids[len(st.ids):]
	owner := d.Owner(event.Origin.Partition, event.ID)
	st.events[owner] = append(st.events[owner], event)
}

// judge marks a lane's drops among the records, and counts the lane's kept events that are late.
func (st *stretch) judge(events []dedup.Event, drops []claim.Drop, lateBefore, lateAfter int64) {
	for _, drop := range drops {
		if r := st.at(drop.Offset); r != nil {
			r.to, r.reason, r.original = toDuplicates, "duplicate", drop.Original
		}
	}
	for i := range events {
		if e := &events[i]; (e.Time < lateBefore || e.Time > lateAfter) && st.at(e.Origin.Offset).to == toOutput {
			st.counts.Late++
		}
	}
}

// tally completes the counts, once every record has its destination.
func (st *stretch) tally(repairUntil int64) {
	var sent [destinations]int64
	for i := range st.records {
		r := &st.records[i]
		if sent[r.to]++; r.offset < repairUntil && r.to == toOutput {
			st.counts.Repaired++
		}
	}
	c := &st.counts
	c.Read, c.Kept, c.Dropped, c.DeadLettered = int64(len(st.records))+c.Skipped, sent[toOutput], sent[toDuplicates], sent[toDeadLetters]
}

// at returns the record with an offset, or nil.
func (st *stretch) at(offset int64) *record {
	i := int(offset - st.records[0].offset) // right unless there are gaps
	if i < 0 || i >= len(st.records) || st.records[i].offset != offset {
		i = sort.Search(len(st.records), func(i int) bool { return st.records[i].offset >= offset })
	}
	if i == len(st.records) || st.records[i].offset != offset {
		return nil
	}
	return &st.records[i]
}
