package audit

// fate is what became of a record. The zero fate is for a scan, which knows none.
type fate uint8

const (
	delivered        fate = iota + 1
	appendedByRepair      // delivered out of order, as a repair does
	moved                 // delivered out of order otherwise
	changed               // delivered, but not as it was
	missing               // not delivered, although a later record was, or the group has passed it
	pending               // not delivered, but it may still be
	lettered              // in the dead-letter topic
	expired               // before the output's first record, so it may once have been delivered
	inherited             // in the output, before what is judged

	fateMask = 0x0f
	// A sighting that is a guest in a cell only stands by as an original; it is judged in its own.
	asGuest fate = 0x10
	guessed fate = 0x20 // its time is not its own
	// An ambiguous sighting may stand for a later identical record, with a tombstone between the two.
	ambiguous fate = 0x40
	byContent fate = 0x80 // it has no id, and is filed under [contentID]
)

// cellSlots is how many windows of time one group of sightings covers. A group's state is bounded by it.
const cellSlots = 64

// fileFates files the partition's records that have an id, and judges at once those that have none.
func (p *pair) fileFates(a *alignment, ids *indexWriter, found *findings) {
	resets := p.resetsOf(p.in)
	defer resets.close()
	matches, letters, reach := follow(a.matches.Read()), follow(p.letters[p.partition].Read()), p.newReach()
	appended := follow(p.appended.matches.Read())
	tally := found.partition(p.partition)
	var r row
	for next := resets.onto(rows(p.in.tape)); next(&r); {
		s := sighting{Position: Position{p.partition, r.offset}, time: r.time, reset: r.reset, value: r.value}
		s.output, s.reached, s.fate = none, r.proven, missing
		old, before := p.isOld(&r), r.offset < p.inFrom
		match := matches.at(r.offset)
		if match == nil {
			match = appended.at(r.offset)
		}
		switch {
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
		case p.mayStillCome(&r, a):
			s.fate = pending
		}
		if s.fate != expired && (!before || match == nil) {
			tally.Judged.From = min(tally.Judged.From, r.offset)
		}
		switch {
		case r.droppable():
			p.fileSighting(ids, &r, &s)
		case p.isNamedByContent(&r):
			r.id = contentID(&r)
			s.fate |= byContent
			p.fileSighting(ids, &r, &s)
		default:
			found.settle(&s)
		}
	}
	tally.Repaired = p.appended.count
	if !p.hasContent {
		return
	}
	for next, orphans := rows(p.out.tape), follow(a.orphans.Read()); next(&r); {
		if p.judgesOutput(&r) && orphans.at(r.offset) == nil {
			continue
		}
		if tally.EarlierOutput++; r.droppable() {
			p.fileSighting(ids, &r, &sighting{
				Position: Position{p.partition, r.offset}, time: r.time, value: r.value, output: r.offset, reached: r.time, fate: inherited,
			})
		}
	}
}

// mayStillCome reports whether a record that is in neither the output nor the dead letters may yet be delivered.
func (p *pair) mayStillCome(r *row, a *alignment) bool {
	if p.config.Complete || r.offset < p.group.positions[p.partition] {
		return false
	}
	return r.offset >= a.reached || r.offset < p.group.repaired[p.partition] || p.mayAwaitLetter(r)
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
