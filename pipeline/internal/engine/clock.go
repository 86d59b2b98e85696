package engine

import (
	"slices"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// quorum is the lead that moves a source's clock. It is prime, so that strays at a regular interval are not always the candidate.
const quorum = 251

// vote moves a source's clock by the times of its next records, however those were batched or cut into stretches.
//
// A record proposes its time. Each later one adds to that candidate's lead or takes from it, and once the lead is gone
// the next record proposes its own. So the clock is always a time that the source has had, and strays must outnumber
// the records around them by the quorum. The clock can go back in the same way, which ends the harm of a flood of them.
func vote(at *spec.Position, times []int64, wall int64) {
	clock, candidate, lead := at.Clock, at.Candidate, at.Lead
	for _, time := range times {
		switch {
		case lead <= 0:
			candidate, lead = time, 1
		case candidate >= clock && time >= candidate:
			lead++
		case candidate < clock && time < clock:
			candidate, lead = max(candidate, time), lead+1
		default:
			lead--
		}
		if lead >= quorum {
			clock, lead = min(candidate, wall), 0
		}
	}
	at.Clock, at.Candidate, at.Lead = clock, candidate, lead
}

// ages holds how old a source's last few records were when they were read.
type ages struct {
	last [15]int64
	seen int
}

// observe takes the times of records that were read at one moment.
func (a *ages) observe(times []int64, wall int64) {
	for _, time := range times[max(len(times)-len(a.last), 0):] {
		a.last[a.seen%len(a.last)] = wall - time
		a.seen++
	}
}

// median is for when there has been a record.
func (a *ages) median() int64 {
	copied := a.last
	sorted := copied[:min(a.seen, len(copied))]
	slices.Sort(sorted)
	return sorted[len(sorted)/2]
}
