package plan

import (
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/varint"
)

// expectedEvidence is a source's at a later offset if it is in order and keeps up. A step with that costs the log nothing.
func expectedEvidence(was spec.Position, next int64) spec.Evidence {
	if was.Lead > 0 {
		was.Lead += next - was.Next
	}
	return was.Evidence
}

// evidenceSteps is how far each field of some evidence lies from the expected.
type evidenceSteps [4]int64

func (s evidenceSteps) from(e spec.Evidence) spec.Evidence {
	return spec.Evidence{Candidate: e.Candidate + s[0], Lead: e.Lead + s[1], Behind: e.Behind + s[2], Stray: e.Stray + s[3]}
}

// appendEvidence writes a number with a bit for each field that differs, and then those fields' steps.
func appendEvidence(dst []byte, e, expected spec.Evidence) []byte {
	steps := evidenceSteps{e.Candidate - expected.Candidate, e.Lead - expected.Lead, e.Behind - expected.Behind, e.Stray - expected.Stray}
	numbers := make([]int64, 1, 1+len(evidenceSteps{}))
	for field, step := range steps {
		if step != 0 {
			numbers[0] |= 1 << field
			numbers = append(numbers, step)
		}
	}
	return varint.Append(dst, numbers...)
}

func readEvidenceSteps(r *varint.Reader) (steps evidenceSteps) {
	differing := r.Int()
	for field := range steps {
		if differing&(1<<field) != 0 {
			steps[field] = r.Int()
		}
	}
	return steps
}
