package audit

import "github.com/kdedup/kdedup/pipeline/internal/spill"

// appended lists the records that a repair has delivered after later ones. The aligners see neither them nor their input.
type appended struct {
	outputs *spill.Tape // their offsets
	matches *spill.Tape // as an alignment's
	count   int64
	// certain says that at least one is not ambiguous.
	certain bool
}

func noneAppended(file *spill.File) appended {
	return appended{outputs: file.NewTape(), matches: file.NewTape()}
}

// findAppended picks out the output records that lie out of order as a repair leaves them: each is from below the offset
// that the repairs had reached, comes before all records from past that offset, and is identical to no earlier one.
// A repair delivers no tombstones.
func (p *pair) findAppended() {
	repaired := p.group.repaired[p.partition]
	if repaired <= p.inFrom {
		return
	}
	found, matches := noneAppended(p.file), p.space.NewSorter()
	defer matches.Close()
	var in row
	var out echo
	twins := filter(p.inputRows(), func(r *row) bool { return r.fingerprint == out.fingerprint })
	reached := p.inFrom
	for next := p.echoes(); reached <= repaired && next(&out); {
		switch {
		case out.first == none:
		case out.first < reached && !out.again && !out.has(isTombstone):
			f := appendedByRepair
			if out.last > out.first && p.in.tombstones > 0 {
				f |= ambiguous
			}
			found.outputs.Append(spill.AppendNumbers(nil, out.offset))
			matches.Add(appendMatch(nil, out.first, out.offset, f))
			found.count++
			found.certain = found.certain || f == appendedByRepair
		case out.last >= reached && twins(&in):
			reached = in.offset + 1
		}
	}
	found.outputs.Seal()
	found.matches = p.file.Drain(spill.Merge(matches))
	p.appended = found
}

// mayBeginAmidRepair reports whether the overlap of a cut pair may begin among the records that a repair appended.
// The records that were delivered around those the first time would then pass for lost.
func (p *pair) mayBeginAmidRepair() bool {
	return p.isCut() && !p.appended.certain &&
		p.inFrom >= p.group.repairFrom[p.partition] && p.inFrom < p.group.repaired[p.partition]
}

// isNamedByContent reports whether a record with no id is one that a repair leaves out if the output has its like.
func (p *pair) isNamedByContent(r *row) bool {
	return !r.droppable() && !r.has(isTombstone) && r.offset < p.group.repaired[p.partition]
}

// contentID names a record by its fingerprint. No real id begins with this tag.
func contentID(r *row) []byte { return r.fingerprint.appendTo([]byte{0xff}) }
