package audit

import (
	"github.com/kdedup/kdedup/pipeline/internal/spill"
)

// alignment says which input record each output record is.
type alignment struct {
	matches *spill.Tape // notes on input offsets: the output's offset, and the fate
	// reached is the input offset that the output has come to. What is missing from there on may only be lag.
	reached int64
	orphans *spill.Tape // the output offsets that are left out, for [pair.mayBeOrphan]
}

func (p *pair) newAlignment() *alignment {
	return &alignment{matches: p.file.NewTape(), orphans: p.file.NewTape()}
}

func (a *alignment) leaveOut(e *echo) { a.orphans.Append(spill.AppendNumbers(nil, e.offset)) }

func appendMatch(dst []byte, input, output int64, f fate) []byte {
	return spill.AppendNumbers(dst, input, output, int64(f))
}

// alignPlainly gives each output record the next identical input record. It returns nil if one has none.
func (p *pair) alignPlainly(*findings) *alignment {
	a := p.newAlignment()
	var in row
	var out echo
	var tuple []byte
	twins := filter(p.inputRows(), func(r *row) bool { return r.fingerprint == out.fingerprint })
	outputs := p.outputRows()
	next := func(e *echo) bool { return outputs(&e.row) }
	if p.in.isCut() {
		next = p.echoes()
	}
	for next(&out) {
		if p.mayBeOrphan(&out) {
			a.leaveOut(&out)
			continue
		}
		if !twins(&in) {
			return nil
		}
		tuple, a.reached = appendMatch(tuple[:0], in.offset, out.offset, delivered), in.offset+1
		a.matches.Append(tuple)
	}
	a.matches.Seal()
	return a
}
