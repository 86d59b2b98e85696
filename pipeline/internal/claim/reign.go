package claim

import (
	"slices"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Reign says under which of the partition's leaders some records were written.
type Reign struct {
	Leader spec.Leader `json:"leader"`
	// Since is the first offset of that leader, or a later one that is not above those records.
	Since int64 `json:"since"`
}

// Contradicts reports whether the account has decided other records at a claim's offsets, so that the source must have
// been truncated between the two readings. Either may be the older. Leaders follow each other in a partition, so a new one
// cannot begin among decided records, nor an old one go on past the start of a later.
func (a *Account) Contradicts(c Claim) bool {
	if len(a.Reigns) == 0 || c.Leader == 0 || c.endsEra() || spec.Era(c.To) != spec.Era(a.Undecided) {
		return false
	}
	overlaps := func(r Reign) bool { return r.Leader > c.Leader && r.Since < c.To }
	same := func(r Reign) bool { return r.Leader == c.Leader }
	isNew := c.Leader > a.Reigns[0].Leader && !slices.ContainsFunc(a.Reigns, same)
	return slices.ContainsFunc(a.Reigns, overlaps) || (isNew && c.Since < a.Undecided)
}

// noteReign is for a claim that is about to be decided.
func (a *Account) noteReign(c Claim) {
	switch {
	case c.To <= a.Undecided:
	case c.endsEra():
		a.Reigns = nil
	case c.Leader > a.LastReign().Leader:
		a.Reigns = append(a.Reigns, c.Reign)
	}
}

// endsEra reports whether a claim frees the rest of an era. Its Leader is that of the last record which is delivered.
func (c *Claim) endsEra() bool { return spec.Era(c.From) < spec.Era(c.To) }

// misread returns the offsets, below a claim that ends an era, at which the account has decided records that were not
// those delivered. An earlier owner, which has not noticed that it is one, can read those after the truncation.
func (a *Account) misread(c Claim) spec.Span {
	later := slices.IndexFunc(a.Reigns, func(r Reign) bool { return r.Leader > c.Leader })
	if !c.endsEra() || c.Leader == 0 || later < 0 {
		return spec.Span{}
	}
	return spec.Span{From: a.Reigns[later].Since, To: min(a.Undecided, c.From)}
}

// LastReign is zero if there is none.
func (a *Account) LastReign() Reign {
	if len(a.Reigns) == 0 {
		return Reign{}
	}
	return a.Reigns[len(a.Reigns)-1]
}
