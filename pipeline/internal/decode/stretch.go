package decode

import (
	"slices"
	"sort"
	"sync"
	"unsafe"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/overuse"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Stretch is some consecutive offsets of a source, decompressed, on their way to the output.
type Stretch struct {
	spec.Span
	// Records leaves out those that are passed over.
	Records []Record
	// Events holds the records' ids, by lane. The time of one whose record has none is [batch.NoTime].
	Events [][]dedup.Event
	Intact []Intact

	Timing
	// Leader is that of all its batches. Whoever fetched them sets it.
	Leader spec.Leader

	// Counts has what decoding can tell. Refused counts the records that the output is sure to refuse.
	Counts  spec.Counts
	Refused int
	// Fault is why the stretch ends early, and the run with it.
	Fault error

	data    []byte // pooled; the records point into it
	ids     dedup.ID
	batches []unpacked
}

type unpacked struct {
	batch.Batch
	end int // in the stretch's data
}

// Record is one of a stretch.
type Record struct {
	Body         []byte
	Offset, Time int64
	// Reason is for a dead letter, and Original for a duplicate.
	Reason   string
	Original dedup.Origin
	// Lane has the record's event. It is NoLane if there is none.
	Lane      int16
	Codec     batch.Codec
	Fate      spec.Fate
	Tombstone bool
	// Refused says that it is a dead letter by the output's present settings, and so has no event.
	Refused bool
}

// NoLane is for [Record.Lane].
const NoLane = -1

// Intact is a big input batch, still compressed. If all its records are kept, it need not be compressed again.
type Intact struct {
	batch.Batch     // pooled
	First       int // its first record's index in the stretch
}

var spareStretches sync.Pool

func newStretch(from int64, lanes int32) *Stretch {
	st, ok := spareStretches.Get().(*Stretch)
	if !ok {
		st = new(Stretch)
	}
	events := slices.Grow(st.Events[:0], int(lanes))[:lanes]
	for i := range events {
		events[i] = events[i][:0]
	}
	*st = Stretch{
		Span: spec.Span{From: from, To: from}, Events: events,
		Records: st.Records[:0], Intact: st.Intact[:0], Timing: st.emptied(), ids: st.ids[:0], batches: st.batches[:0],
	}
	return st
}

// NewGap returns a stretch that has no records, and takes no memory.
func NewGap(span spec.Span, lanes int32) *Stretch {
	return &Stretch{Span: span, Events: make([][]dedup.Event, lanes)}
}

// MoveToEra changes the offsets from Kafka's to those of an era.
func (st *Stretch) MoveToEra(era int64) {
	if era == 0 {
		return
	}
	st.From, st.To = spec.InEra(era, st.From), spec.InEra(era, st.To)
	for i := range st.Records {
		st.Records[i].Offset = spec.InEra(era, st.Records[i].Offset)
	}
	for _, events := range st.Events {
		for i := range events {
			events[i].Origin.Offset = spec.InEra(era, events[i].Origin.Offset)
		}
	}
}

// Size is the memory that the stretch takes.
func (st *Stretch) Size() (size int) {
	for _, b := range st.Intact {
		size += cap(b.Batch)
	}
	return size + cap(st.data) + cap(st.ids) + cap(st.Records)*int(unsafe.Sizeof(Record{})+unsafe.Sizeof(dedup.Event{}))
}

// Recycle says that nothing points into the stretch any more.
func (st *Stretch) Recycle() {
	pool.Put(st.data)
	for _, b := range st.Intact {
		pool.Put(b.Batch)
	}
	clear(st.Intact)
	clear(st.Records) // or they would keep the data alive after the pool has let go of it
	st.data = nil
	spareStretches.Put(st)
}

// Cut ends the stretch in front of an offset, and returns the records that it has lost. Its events stay as they are.
func (st *Stretch) Cut(offset int64) (lost []Record) {
	count := st.Index(offset)
	st.To, st.Records, lost = offset, st.Records[:count], st.Records[count:]
	for i := range lost {
		if lost[i].Tombstone {
			st.Counts.Tombstones--
		}
	}
	return lost
}

// Index returns how many of the records lie below an offset.
func (st *Stretch) Index(offset int64) int {
	if len(st.Records) == 0 {
		return 0
	}
	if guess := offset - st.Records[0].Offset; guess >= 0 && guess < int64(len(st.Records)) && st.Records[guess].Offset == offset {
		return int(guess) // as it is unless there are gaps
	}
	return sort.Search(len(st.Records), func(i int) bool { return st.Records[i].Offset >= offset })
}

// In returns the records that lie in a span.
func (st *Stretch) In(span spec.Span) []Record {
	return st.Records[st.Index(span.From):st.Index(span.To)]
}

// Digest is for [overuse.Payloads]. It reads only what the stretch's owner never changes.
func (st *Stretch) Digest(offset int64) uint16 {
	return overuse.Digest(batch.ValueOf(st.At(offset).Body))
}

// At returns the record with an offset, or nil.
func (st *Stretch) At(offset int64) *Record {
	if i := st.Index(offset); i < len(st.Records) && st.Records[i].Offset == offset {
		return &st.Records[i]
	}
	return nil
}
