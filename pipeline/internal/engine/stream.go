package engine

import (
	"math"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/encode"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// stream is what an owner knows of a [plan.Stream] beyond the log.
type stream struct {
	index int
	// pending counts the undelivered records, of which backlog and parcels hold those that have been read.
	pending int64
	backlog backlog
	parcels []*Parcel

	// sent is when the first parcel was, if it is in flight. One batch is in flight at a time: a broker that has
	// forgotten the producer would take a second although the first was lost.
	sent    time.Time
	looking bool
	// mustLook says that the target may hold more than is noted.
	mustLook bool
	// certain says that the last look began when it was quiet, and that nothing has been sent since.
	certain bool
	// setback is why the last batch failed, if that calls for an amendment unless a look shows progress.
	setback *amendment
	// suspects counts the first records, if the target refuses something among them.
	suspects int64
	// halvings is how often the size of a batch is halved, to suit a slow link.
	halvings int
	// refreshed is when the stream's offset was last the target's end.
	refreshed time.Time
}

func (s *stream) busy() bool { return s.looking || !s.sent.IsZero() }

// resize keeps batches small enough to be sent within a lease, and reports whether the next must be smaller.
func (s *stream) resize(sent *Parcel, took time.Duration, written bool) (smaller bool) {
	const quick, slow, mostHalvings = plan.Lease / 10, plan.Lease * 3 / 5, 5
	switch {
	case took < quick && written:
		s.halvings = max(s.halvings-1, 0)
	case took > slow:
		s.halvings = min(s.halvings+1, mostHalvings)
	}
	return s.halvings > 0 && sent.count > 1 && sent.Size > batchBytes>>s.halvings
}

// next returns the offset of the first undelivered record, as far as that is in memory.
func (s *stream) next() (offset int64, known bool) {
	switch {
	case len(s.parcels) > 0:
		return s.parcels[0].Parts[0][0].Offset, true
	case len(s.backlog.parts) > 0:
		return s.backlog.parts[0].records[0].Offset, true
	}
	return 0, false
}

// pack cuts parcels, and asks that they be packed. Full ones are packed ahead, while the plan commits and the batch
// before is in flight. Otherwise records gather until the stream has nothing else to send, and they lie below an offset.
func (s *stream) pack(step *step, source int32, to *spec.Destination, below int64) {
	for len(s.backlog.parts) > 0 {
		within := bounds{to: to, halvings: s.halvings, count: math.MaxInt64, below: below}
		switch {
		case s.suspects == 0 && s.backlog.full(within):
			within.below = math.MaxInt64
		case len(s.parcels) > 0:
			return
		case s.suspects > 0:
			within.count = (s.suspects + 1) / 2
		}
		p := &Parcel{Load: encode.Load{Input: s.backlog.input, Source: source, Limit: to.BatchBytes}, stream: s, newest: 1}
		s.backlog.cut(p, within)
		if p.count == 0 {
			return
		}
		s.parcels = append(s.parcels, p)
		if !p.packed {
			p.pin()
			step.ask(Pack{p})
		}
	}
}

// unload forgets the records in memory, so that they can be loaded afresh from the plan.
func (s *stream) unload() { s.parcels, s.backlog = nil, backlog{input: s.backlog.input} }
