package audit

import (
	"bytes"
	"math"
	"slices"

	"github.com/kdedup/kdedup/pipeline/internal/spill"
)

// How far an aligner looks ahead, in records.
const (
	inputSight  = 1024
	outputSight = 64
)

// aligner is alignPlainly for an output with faults. It sets a record aside if placing it would displace others.
type aligner struct {
	*pair
	*alignment
	found  *findings
	inputs lookahead[row]
	echoes lookahead[echo]
	// scout runs ahead to the next output record whose twins are all still to come.
	scout     echo
	scoutNext func(*echo) bool

	placed, skipped, setAside *spill.Sorter // the last two by fingerprint
	tuple                     []byte
	offsets                   []int64
}

func (p *pair) alignCarefully(found *findings) *alignment {
	resets := p.resetsOf(p.in)
	defer resets.close()
	a := &aligner{
		pair: p, alignment: p.newAlignment(), found: found, inputs: lookahead[row]{next: resets.onto(p.inputRows())}, echoes: lookahead[echo]{next: p.echoes()},
		scout: echo{first: none}, scoutNext: p.echoes(),
		placed: p.space.NewSorter(), skipped: p.space.NewSorter(), setAside: p.space.NewSorter(),
	}
	defer a.placed.Close()
	defer a.skipped.Close()
	defer a.setAside.Close()
	for ; a.echoes.peek(0) != nil; a.echoes.pop() {
		switch e := *a.echoes.peek(0); {
		case e.first == none:
			a.placeStranger(&e)
		case a.fits(&e):
			a.place(&e, delivered, func(r *row) bool { return r.fingerprint == e.fingerprint })
		default:
			a.tuple = spill.AppendNumbers(e.fingerprint.appendTo(a.tuple[:0]), e.offset, e.first)
			a.setAside.Add(a.tuple)
		}
	}
	a.skipTo(func(*row) bool { return false })
	a.placeSetAside()
	a.matches = p.file.Drain(spill.Merge(a.placed))
	return a.alignment
}

// skipTo passes over input records, and returns the first that is wanted.
func (a *aligner) skipTo(wanted func(*row) bool) (r *row) {
	for r = a.inputs.peek(0); r != nil && !wanted(r); r = a.inputs.peek(0) {
		a.tuple = spill.AppendNumbers(r.fingerprint.appendTo(a.tuple[:0]), r.offset)
		a.skipped.Add(a.tuple)
		a.inputs.pop()
	}
	return r
}

func (a *aligner) place(e *echo, f fate, wanted func(*row) bool) {
	if r := a.skipTo(wanted); r != nil {
		a.tuple, a.reached = appendMatch(a.tuple[:0], r.offset, e.offset, f), r.offset+1
		a.placed.Add(a.tuple)
		a.inputs.pop()
	}
}

// fits reports whether e belongs at its next twin.
func (a *aligner) fits(e *echo) bool {
	next := a.inputs.peek(0)
	switch {
	case next == nil || e.last < next.offset:
		return false
	case next.fingerprint == e.fingerprint:
		return true
	}
	here, twin := next.offset, e.first
	if twin < here {
		if twin = a.furtherTwin(e); twin == none {
			return false
		}
	}
	with, without := a.longestChains(twin+1, here)
	return 1+with > without || (1+with == without && twin == e.first)
}

// furtherTwin returns where e may belong although its first twin is passed, or none.
// It is more likely out of place than kept a second time, so it must not skip what the output needs.
func (a *aligner) furtherTwin(e *echo) int64 {
	twin := e.last
	for i := range inputSight {
		r := a.inputs.peek(i)
		switch {
		case r == nil:
			return none
		case r.fingerprint != e.fingerprint && !r.droppable():
			return none
		case r.fingerprint != e.fingerprint:
			continue
		case mayKeepAgain(r, e):
			return r.offset
		}
		twin = r.offset // kept as late, if at all
		break
	}
	if twin >= a.boundFor(e) {
		return none
	}
	return twin
}

// mayKeepAgain reports whether a further twin of e is no duplicate of its first.
func mayKeepAgain(twin *row, e *echo) bool { return !twin.droppable() || twin.reset > e.first }

// longestChains counts how many of the records that follow can be placed in order, from each of two input offsets on.
// It is Hunt and Szymanski's longest common subsequence: a chain holds the lowest end of each length.
func (a *aligner) longestChains(one, other int64) (int, int) {
	var chains [2][]int64
	for i := 1; i <= outputSight && a.echoes.peek(i) != nil; i++ {
		for _, twin := range slices.Backward(a.keepableTwins(a.echoes.peek(i))) {
			for n, from := range [...]int64{one, other} {
				if at, _ := slices.BinarySearch(chains[n], twin); twin >= from && at == len(chains[n]) {
					chains[n] = append(chains[n], twin)
				} else if twin >= from {
					chains[n][at] = twin
				}
			}
		}
	}
	return len(chains[0]), len(chains[1])
}

// keepableTwins leaves out those that would be duplicates of the first. Otherwise a replay would explain any order.
func (a *aligner) keepableTwins(e *echo) []int64 {
	a.offsets = append(a.offsets[:0], e.first)
	if e.first == e.last || (e.droppable() && a.in.tombstones == 0) {
		return a.offsets
	}
	for i := range inputSight {
		if r := a.inputs.peek(i); r == nil || r.offset > e.last {
			break
		} else if r.fingerprint == e.fingerprint && r.offset > e.first && mayKeepAgain(r, e) {
			a.offsets = append(a.offsets, r.offset)
		}
	}
	return a.offsets
}

// boundFor returns the input offset that e must lie before, to leave room for the records after it.
func (a *aligner) boundFor(e *echo) int64 {
	for a.scout.offset <= e.offset || a.scout.first < max(a.reached, a.inFrom) {
		if !a.scoutNext(&a.scout) {
			a.scout.offset, a.scout.first = math.MaxInt64, math.MaxInt64
		}
	}
	return a.scout.first
}

// placeStranger takes a record that the input lacks for an altered one, if a record much like it is missing here.
func (a *aligner) placeStranger(e *echo) {
	bound, likest, most := a.boundFor(e), int64(none), 1
	for i := 0; i < inputSight && most < sameID; i++ {
		r := a.inputs.peek(i)
		if r == nil || r.offset >= bound {
			break
		}
		if alike := likeness(r, &e.row); alike > most && !a.comesSoon(r.fingerprint) {
			likest, most = r.offset, alike
		}
	}
	switch {
	case likest != none:
		a.place(e, changed, func(r *row) bool { return r.offset == likest })
	case a.mayBeOrphan(e):
		a.leaveOut(e)
	default:
		a.found.add(foreign, Finding{Partition: a.partition, OutputOffset: new(e.offset)})
	}
}

func (a *aligner) comesSoon(f fingerprint) bool {
	for i := 1; i <= outputSight && a.echoes.peek(i) != nil; i++ {
		if a.echoes.peek(i).fingerprint == f {
			return true
		}
	}
	return false
}

const sameID = 4

// likeness counts what two records share. One that may never be dropped needs less, since it is missing for no other reason.
func likeness(in, out *row) (points int) {
	if in.droppable() && bytes.Equal(in.id, out.id) {
		points = sameID
	}
	sharesKey := bytes.Equal(in.key, out.key)
	for _, shared := range [...]bool{in.time == out.time, in.value == out.value, sharesKey, !in.droppable() && (!sharesKey || len(in.key) > 0)} {
		if shared {
			points++
		}
	}
	return points
}

// placeSetAside gives each record that was set aside a twin that was skipped. One that gets none is there once too often.
func (a *aligner) placeSetAside() {
	const size = 16 // of a fingerprint
	skipped := spill.Merge(a.skipped)
	for sorted := spill.Merge(a.setAside); sorted.Peek() != nil; {
		tuple := sorted.Next()
		for skipped.Peek() != nil && bytes.Compare(skipped.Peek()[:size], tuple[:size]) < 0 {
			skipped.Next()
		}
		fields := spill.Fields(tuple[size:])
		if output := fields.Number(); bytes.HasPrefix(skipped.Peek(), tuple[:size]) {
			twin := spill.Fields(skipped.Next()[size:])
			a.tuple = appendMatch(a.tuple[:0], twin.Number(), output, moved)
			a.placed.Add(a.tuple)
		} else {
			a.found.add(repeated, Finding{Partition: a.partition, InputOffset: new(fields.Number()), OutputOffset: new(output)})
		}
	}
}
