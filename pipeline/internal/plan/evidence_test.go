package plan

import (
	"math"
	"testing"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

func TestEvidenceIsLoggedOnlyWhereItSurprises(t *testing.T) {
	const plainStep = 8 // bytes
	book, replayed := &Book{Table: Table{}}, Table{}
	for i, c := range []struct {
		evidence spec.Evidence
		extra    int
	}{
		{spec.Evidence{}, 0},
		{spec.Evidence{Candidate: 50, Lead: 10, Behind: 3}, 4},
		{spec.Evidence{Candidate: 50, Lead: 20, Behind: 3}, 0},
		{spec.Evidence{Candidate: 50, Lead: 28, Behind: 3}, 2},
		{spec.Evidence{Candidate: 50, Lead: 38, Behind: 3, Stray: math.MaxInt64}, 11},
	} {
		end := spec.Position{Next: 10 * int64(i+1), Evidence: c.evidence}
		book.Plan(source, Step{End: end})
		changes := book.Take()
		if err := replayed.Apply(changes); err != nil || replayed[source].Planned() != end || len(changes) != plainStep+c.extra {
			t.Errorf("%+v took %d bytes, and came back as %+v, error %v", end, len(changes), replayed[source].Planned(), err)
		}
	}
}
