package dedup

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// alternativesChecked is how many records with an id an [AlternativesCheck] looks at.
const alternativesChecked = 10_000

// AlternativesCheck finds a comma that was meant as a composite, as in json:device,json:time. The sign is a later
// alternative that every record has and none uses. It looks at the first 10,000 records that have an id, and costs
// nothing once no alternative is in doubt. It is for one goroutine.
type AlternativesCheck struct {
	rule     *Rule
	document func() document
	doubts   []doubt
	records  int

	chosen, later ID // scratch
}

// doubt is about a later alternative that has so far been present and unused.
type doubt struct {
	part, index int
	differs     bool // from the alternative that was used; one that only mirrors it would add nothing to the id
}

// CheckAlternatives returns a check that has seen no record.
func (rule *Rule) CheckAlternatives() *AlternativesCheck {
	c := &AlternativesCheck{rule: rule, document: func() document { return document{} }}
	parts := rule.Parts()
	for i, part := range rule.parts {
		for index := 1; index < len(part); index++ {
			// Every record has a value, so its presence says nothing where it is the usual last resort.
			lastResort := part[index].kind == fromValue && part[0].kind != fromKey
			if !lastResort && !slices.Contains(parts, part[index].String()) {
				c.doubts = append(c.doubts, doubt{part: i, index: index})
			}
		}
	}
	return c
}

// CheckAlternatives is [Rule.CheckAlternatives]. The check uses the reader, so it is for the same goroutine.
func (r *Reader) CheckAlternatives() *AlternativesCheck {
	c := r.rule.CheckAlternatives()
	c.document = r.document
	return c
}

// Done reports whether further records would be ignored.
func (c *AlternativesCheck) Done() bool {
	return len(c.doubts) == 0 || c.records == alternativesChecked
}

// Add looks at a record. It ignores one that has no id.
func (c *AlternativesCheck) Add(r *Record) {
	if c.Done() {
		return
	}
	doc := c.document()
	if _, why := c.rule.appendID(c.chosen[:0], r, &doc); why != HasID {
		return
	}
	c.records++
	left := c.doubts[:0]
	for _, d := range c.doubts {
		part := c.rule.parts[d.part]
		var earlier, later NoID
		c.chosen, earlier = part[:d.index].appendID(c.chosen[:0], r, &doc)
		c.later, later = part[d.index].appendID(c.later[:0], r, &doc)
		if earlier == HasID && later == HasID {
			d.differs = d.differs || !bytes.Equal(c.chosen, c.later)
			left = append(left, d)
		}
	}
	c.doubts = left
}

// Warning says what seems wrong, and how the composite id is spelt. It is empty if nothing does.
func (c *AlternativesCheck) Warning() string {
	var unused, composite []string
	for i, part := range c.rule.parts {
		for index, source := range part {
			name := source.String()
			switch {
			case slices.Contains(c.doubts, doubt{part: i, index: index, differs: true}):
				unused = append(unused, name)
				composite = append(composite, name)
			case index == 0:
				composite = append(composite, name)
			default:
				composite[len(composite)-1] += "," + name
			}
		}
	}
	if len(unused) == 0 {
		return ""
	}
	return fmt.Sprintf("--id never uses %s, which every record has (%d checked): a comma takes the first alternative "+
		"that is present; for a composite id, write %s", strings.Join(unused, " or "), c.records, idFlags(composite))
}

// idFlags spells parts as they would be typed into a shell.
func idFlags(parts []string) string {
	flags := make([]string, len(parts))
	for i, part := range parts {
		if strings.ContainsAny(part, " []\"'\\$&|;<>()*?!#`{}") {
			part = "'" + strings.ReplaceAll(part, "'", `'\''`) + "'"
		}
		flags[i] = "--id " + part
	}
	return strings.Join(flags, " ")
}
