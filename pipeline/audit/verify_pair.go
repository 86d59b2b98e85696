package audit

import "github.com/kdedup/kdedup/pipeline/internal/spill"

// pair is an input partition and its output.
type pair struct {
	*verification
	partition int32
	in, out   *reel
	// inFrom and outFrom are where the two begin to overlap.
	inFrom, outFrom int64
	twins           *spill.Tape // made when first needed
	appended        appended
}

func (r *reel) isCut() bool { return r.wholeFrom > 0 }

func (p *pair) isCut() bool { return p.in.isCut() || p.out.isCut() }

// isOld reports whether a record is before the config's Since. It holds alike for a record and its copy.
func (p *pair) isOld(r *row) bool {
	since := p.config.Since
	return !since.IsZero() && r.time < since.UnixMilli() && !r.has(isUntimed)
}

// inputRows reads the input records that the output is aligned with.
func (p *pair) inputRows() func(*row) bool {
	letters, appended := follow(p.letters[p.partition].Read()), follow(p.appended.matches.Read())
	return filter(rows(p.in.tape), func(r *row) bool {
		return r.offset >= p.inFrom && !p.isOld(r) && letters.at(r.offset) == nil && appended.at(r.offset) == nil
	})
}

// outputRows reads the output records that are aligned with the input.
func (p *pair) outputRows() func(*row) bool {
	appended := follow(p.appended.outputs.Read())
	return filter(rows(p.out.tape), func(r *row) bool { return p.judgesOutput(r) && appended.at(r.offset) == nil })
}

func (p *pair) judgesOutput(r *row) bool { return r.offset >= p.outFrom && !p.isOld(r) }

func filter(next func(*row) bool, wanted func(*row) bool) func(*row) bool {
	return func(r *row) bool {
		for next(r) {
			if wanted(r) {
				return true
			}
		}
		return false
	}
}

// echo is an output record, with what is known of the input records that are identical to it.
type echo struct {
	row
	first, last int64 // their offsets, or none
	firstFresh  bool
	again       bool // an identical record lies before it in the output
}

// echoes is outputRows with that knowledge.
func (p *pair) echoes() func(*echo) bool {
	if p.twins == nil {
		p.findTwins()
	}
	next, twins := p.outputRows(), follow(p.twins.Read())
	return func(e *echo) bool {
		if !next(&e.row) {
			return false
		}
		e.first, e.last, e.firstFresh, e.again = none, none, false, false
		if fields := twins.at(e.offset); fields != nil {
			e.first, e.last, e.firstFresh = fields.Number(), fields.Number(), traits(fields.Number()).has(isFresh)
			e.again = fields.Number() > 0
		}
		return true
	}
}

// findTwins joins the two sides by fingerprint.
func (p *pair) findTwins() {
	const inInput, inOutput = 0, 1
	byFingerprint, byOffset := p.space.NewSorter(), p.space.NewSorter()
	defer byFingerprint.Close()
	defer byOffset.Close()
	var r row
	var tuple []byte
	for side, next := range [...]func(*row) bool{inInput: p.inputRows(), inOutput: p.outputRows()} {
		for next(&r) {
			tuple = spill.AppendNumbers(r.fingerprint.appendTo(tuple[:0]), int64(side), r.offset, int64(r.traits))
			byFingerprint.Add(tuple)
		}
	}
	var held fingerprint
	var first, last, firstTraits, outputs int64
	for sorted := spill.Merge(byFingerprint); sorted.Peek() != nil; {
		fields := spill.Fields(sorted.Next())
		switch own, side, offset := fingerprintIn(&fields), fields.Number(), fields.Number(); {
		case side == inInput && own != held:
			held, first, last, firstTraits, outputs = own, offset, offset, fields.Number(), 0
		case side == inInput:
			last = offset
		case own == held:
			tuple = spill.AppendNumbers(tuple[:0], offset, first, last, firstTraits, outputs)
			byOffset.Add(tuple)
			outputs++
		}
	}
	p.twins = p.file.Drain(spill.Merge(byOffset))
}

// newPair works out which records of the two sides are to be aligned.
func (v *verification) newPair(partition int32, out *reel) *pair {
	p := &pair{verification: v, partition: partition, in: v.inputs[partition], out: out, appended: noneAppended(v.file)}
	p.findOverlap()
	p.findAppended()
	if p.mayBeginAmidRepair() {
		p.appended = noneAppended(v.file)
		p.inFrom, p.outFrom = p.firstAnchor(p.group.repaired[partition])
	}
	return p
}

// findOverlap finds the first record from which both sides are whole.
func (p *pair) findOverlap() {
	if !p.isCut() {
		return
	}
	p.inFrom, p.outFrom = p.in.wholeFrom, p.out.wholeFrom
	if p.in.isCut() {
		p.outFrom = p.pastOrphans()
	}
	if p.outFrom == 0 && p.inFrom == p.group.began[p.partition] {
		// The group began here with an empty output, so what lies before is no part of its input.
		p.in.wholeFrom = 0
		return
	}
	p.inFrom, p.outFrom = p.firstAnchor(0)
}

// firstAnchor returns the offsets of an early record whose place is certain, from an input offset on, or else the ends.
func (p *pair) firstAnchor(from int64) (in, out int64) {
	const (
		// Right at a cut, an orphan may pass for its resent twin. So the anchor is this many further on, if there are enough.
		margin = 16
		// Among identical records any may be the kept one, but without tombstones it is nearly always the first.
		patience = 64
	)
	in, out = p.in.held.To, p.out.held.To
	passed, anchors := 0, 0
	for echoes := (lookahead[echo]{next: p.echoes()}); echoes.peek(0) != nil; echoes.pop() {
		e := *echoes.peek(0)
		if e.first < from || !e.droppable() || (p.in.isCut() && (!e.firstFresh || overtakes(&echoes))) {
			continue
		}
		if passed++; e.first != e.last && (passed <= patience || p.in.tombstones > 0) {
			continue
		}
		if anchors++; !p.in.isCut() || anchors > margin {
			return e.first, e.offset
		} else if anchors == 1 {
			in, out = e.first, e.offset
		}
	}
	return in, out
}

// overtakes reports whether the next record's twin lies after all those of a record that soon follows it.
func overtakes(echoes *lookahead[echo]) bool {
	for i := 1; i <= outputSight && echoes.peek(i) != nil; i++ {
		if later := echoes.peek(i); later.last != none && later.last < echoes.peek(0).first {
			return true
		}
	}
	return false
}

// mayBeOrphan reports whether a record that the input lacks may have been cut from it, although it follows some that were not.
// That is so when the input now begins amid a replay. A run drops a replay only while it remembers, which bounds its age.
func (p *pair) mayBeOrphan(e *echo) bool {
	const windows = 2
	return p.in.isCut() && e.first == none && (e.time < p.in.cutAt || distance(e.time, p.in.cutAt)/windows < int64(p.window))
}

// pastOrphans returns the output offset that best divides the records whose input is gone from those whose input is there.
// An orphan can have a twin, a resent copy that outlived it, so one twin proves nothing, and a stale one is no evidence.
func (p *pair) pastOrphans() int64 {
	var e echo
	var lead int64 // of orphans over records with a fresh twin, since the best division so far
	from := p.outFrom
	for next := p.echoes(); next(&e); {
		if e.firstFresh {
			lead--
		} else if e.first == none {
			if lead++; lead >= 0 {
				lead, from = 0, e.offset+1
			}
		}
	}
	return from
}
