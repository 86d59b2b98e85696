package engine

import (
	"math"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/encode"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// batchBytes is the most that a batch holds before compression.
// A stream has one batch in flight, so small input batches are merged up to it.
const batchBytes = 1<<20 - 4<<10

// held is a planned stretch, which stays in memory until it is delivered.
type held struct {
	*decode.Stretch
	size int
	// packers counts the parts of it that are being packed. It is released when it is done with and there are none.
	packers        int
	done, released bool
}

func (h *held) release(step *step, source int32) {
	if h.done && h.packers == 0 && !h.released {
		h.released = true
		step.ask(Release{Source: source, Stretch: h.Stretch, Unused: true})
	}
}

// part is consecutive records of a stretch that go to one stream.
type part struct {
	from    *held
	records []decode.Record
	size    int
	newest  int64
	intact  batch.Batch // that holds exactly these records, or nil
}

func newPart(from *held, records []decode.Record, input string) part {
	p := part{from: from, records: records, newest: math.MinInt64}
	for i := range records {
		p.size += encode.Size(&records[i], input)
		p.newest = max(p.newest, records[i].Time)
	}
	return p
}

func (p *part) last() int64 { return p.records[len(p.records)-1].Offset }

// Parcel is the records of one batch of a stream.
type Parcel struct {
	encode.Load
	// Batch is set by whoever packs the parcel. If it is Borrowed, it is a stretch's and must not be recycled.
	Batch    batch.Batch
	Borrowed bool

	stream       *stream
	pins         []*held
	packed       bool
	count        int64
	last, newest int64
}

func (p *Parcel) add(more part) {
	p.Parts, p.Size = append(p.Parts, more.records), p.Size+more.size
	p.count, p.last, p.newest = p.count+int64(len(more.records)), more.last(), max(p.newest, more.newest)
	if len(p.pins) == 0 || p.pins[len(p.pins)-1] != more.from {
		p.pins = append(p.pins, more.from)
	}
}

func (p *Parcel) pin() {
	for _, h := range p.pins {
		h.packers++
	}
}

// unpin says that the parcel is packed. Its stream may have given it up meanwhile.
func (p *Parcel) unpin(step *step) {
	p.packed = true
	for _, h := range p.pins {
		h.packers--
		h.release(step, p.Source)
	}
}

// backlog is a stream's records that are in memory and in no parcel yet.
type backlog struct {
	input  string
	parts  []part
	size   int
	intact int // how many of the parts are
}

// add takes the records of a stretch with the indexes [from, to).
func (b *backlog) add(h *held, from, to int) {
	for _, whole := range h.Intact {
		end := whole.First + whole.Count()
		if whole.First >= from && end <= to && h.Records[from].Fate == spec.Keep {
			b.push(h, from, whole.First, nil)
			b.push(h, whole.First, end, whole.Batch)
			from = end
		}
	}
	b.push(h, from, to, nil)
}

func (b *backlog) push(h *held, from, to int, intact batch.Batch) {
	if from == to {
		return
	}
	p := newPart(h, h.Records[from:to], b.input)
	p.intact = intact
	b.parts, b.size = append(b.parts, p), b.size+p.size
	if intact != nil {
		b.intact++
	}
}

// bounds says what a parcel may hold.
type bounds struct {
	to       *spec.Destination
	halvings int
	// count is the most records, and below an offset that they must lie below.
	count, below int64
}

func (b bounds) size() int { return min(b.to.BatchBytes, batchBytes>>b.halvings) - batch.HeaderSize }

// takesWhole reports whether an intact batch can be sent as it is.
func (b bounds) takesWhole(p *part) bool {
	fits := b.halvings == 0 && len(p.intact) <= b.to.BatchBytes && (!b.to.Reencodes() || p.size <= b.to.BatchBytes)
	return p.intact != nil && fits && int64(len(p.records)) <= b.count && p.last() < b.below
}

// full reports whether a parcel that was cut now could not grow by waiting.
func (b *backlog) full(within bounds) bool { return b.size >= within.size() || b.intact > 0 }

// cut takes the first records into a parcel, which may stay empty.
func (b *backlog) cut(p *Parcel, within bounds) {
	for len(b.parts) > 0 {
		head := &b.parts[0]
		if within.takesWhole(head) {
			if p.count == 0 {
				p.Batch, p.Borrowed, p.packed = head.intact, true, true
				p.add(b.take(len(head.records)))
			}
			return
		}
		count := b.fitting(p, within)
		whole := count == len(head.records)
		if count > 0 {
			p.add(b.take(count))
		}
		if !whole {
			return
		}
	}
}

// fitting returns how many records of the first part a parcel has room for. Its first record always fits.
func (b *backlog) fitting(p *Parcel, within bounds) int {
	head, room := &b.parts[0], within.size()-p.Size
	if head.size <= room && p.count+int64(len(head.records)) <= within.count && head.last() < within.below {
		return len(head.records)
	}
	for i := range head.records {
		taken := p.count + int64(i)
		room -= encode.Size(&head.records[i], b.input)
		if (room < 0 && taken > 0) || taken == within.count || head.records[i].Offset >= within.below {
			return i
		}
	}
	return len(head.records)
}

// take removes so many records of the first part.
func (b *backlog) take(count int) (taken part) {
	head := &b.parts[0]
	if head.intact != nil {
		head.intact = nil
		b.intact--
	}
	if count == len(head.records) {
		taken, *head = *head, part{}
		b.parts = b.parts[1:]
	} else {
		taken = newPart(head.from, head.records[:count], b.input)
		head.records, head.size = head.records[count:], head.size-taken.size
		head.newest = newPart(head.from, head.records, b.input).newest
	}
	b.size -= taken.size
	return taken
}
