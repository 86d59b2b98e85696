package audit

import (
	"math"

	"github.com/kdedup/kdedup/dedup"
)

// fate is what became of a record. The zero fate is for a scan, which knows none.
type fate uint8

const (
	delivered fate = iota + 1
	moved          // delivered out of order
	changed        // delivered, but not as it was
	missing        // not delivered, although a later record was
	pending        // not delivered, and nor is any later record of the topic that it may be bound for
	lettered       // in the dead-letter topic
	expired        // before the output's first record, so it may once have been delivered
	inherited      // in the output, before what is judged

	fateMask = 0x0f
	// A sighting that is a guest in a cell only stands by as an original; it is judged in its own.
	asGuest fate = 0x10
	guessed fate = 0x20 // its time is not its own
)

// cellSlots is how many windows of time one group of sightings covers. A group's state is bounded by it.
const cellSlots = 64

// fileFates files the partition's records that have an id, and judges at once those that have none.
func (p *pair) fileFates(a *alignment, ids *indexWriter, found *findings) {
	resets := p.resetsOf(p.in)
	defer resets.close()
	matches, letters, reach := follow(a.matches.Read()), follow(p.letters[p.partition].Read()), p.newReach()
	tally := found.partition(p.partition)
	var r row
	for next := resets.onto(rows(p.in.tape)); next(&r); {
		s := sighting{Position: Position{p.partition, r.offset}, time: r.time, reset: r.reset, output: none, reached: r.time, fate: missing}
		old, before := p.isOld(&r), r.offset < p.inFrom
		switch match := matches.at(r.offset); {
		case match != nil:
			s.output, s.fate, s.reached = match.Number(), fate(match.Number()), reach.at(&r)
		case letters.at(r.offset) != nil:
			s.fate = lettered
			tally.DeadLetters++
		case old || (before && (p.out.isCut() || !r.droppable())):
			// With the output whole, a record before the overlap is still judged: its copy must be among the inherited.
			s.fate = expired
			if tally.Earlier++; !p.out.isCut() {
				continue
			}
		case !p.config.Complete && (r.offset >= a.reached || p.mayAwaitLetter(&r)):
			s.fate = pending
		}
		if s.fate != expired {
			tally.Judged.From = min(tally.Judged.From, r.offset)
		}
		if r.droppable() {
			p.fileSighting(ids, &r, &s)
		} else {
			found.settle(&s)
		}
	}
	if !p.hasContent {
		return
	}
	for next, orphans := rows(p.out.tape), follow(a.orphans.Read()); next(&r); {
		if p.judgesOutput(&r) && orphans.at(r.offset) == nil {
			continue
		}
		if tally.EarlierOutput++; r.droppable() {
			p.fileSighting(ids, &r, &sighting{Position: Position{p.partition, r.offset}, time: r.time, output: r.offset, reached: r.time, fate: inherited})
		}
	}
}

// fileSighting also files a record that is at its cell's edge in the next cell, where copies of it may be.
func (p *pair) fileSighting(ids *indexWriter, r *row, s *sighting) {
	var rank int64
	if s.fate == inherited {
		rank = -1
	}
	if r.has(isUntimed) {
		s.fate |= guessed
	}
	// Half a cell's offset keeps the single slot of an endless window away from an edge.
	slot := p.window.slot(s.time) + cellSlots/2
	home := window(cellSlots).slot(slot)
	ids.add(r.id, home, rank, s)
	for _, neighbour := range [...]int64{slot - 1, slot + 1} {
		if cell := window(cellSlots).slot(neighbour); cell != home {
			s.fate |= asGuest
			ids.add(r.id, cell, rank, s)
		}
	}
}

// reach says how far the stream may have come when each of a partition's records arrived.
// While a partition is idle the others move a run's clock on, at most to where this one's goes next.
type reach struct {
	others int64 // the highest clock of any other partition
	ahead  row
	next   func(*row) bool
}

func (p *pair) newReach() *reach {
	r := &reach{next: rows(p.in.tape)}
	for _, other := range p.inputs {
		if other != p.in {
			r.others = max(r.others, other.clock)
		}
	}
	return r
}

func (r *reach) at(own *row) int64 {
	for r.ahead.clock <= own.clock && own.clock < r.others {
		if !r.next(&r.ahead) {
			r.ahead.clock = math.MaxInt64
		}
	}
	return max(own.clock, min(r.ahead.clock, r.others))
}

// couldBeLate reports whether a run may have forgotten one of two kept copies when the other came.
func (v *verification) couldBeLate(kept, original *sighting) bool {
	eitherOrder := original.Partition != kept.Partition && original.fate&fateMask != inherited
	return v.window != endless && ((kept.fate|original.fate)&guessed != 0 ||
		max(kept.time, original.time) > v.now+dedup.MaxAhead.Milliseconds() ||
		v.window.hasPassed(kept.reached, original.time) ||
		(eitherOrder && v.window.hasPassed(original.reached, kept.time)))
}
