package dedup

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kdedup/kdedup/dedup/internal/jsonpath"
)

// Spell returns each part of a record's id as people would write it, or nil if it has no id.
// A part that is the whole value is a payload, and is only described unless withPayload is set.
// The text is the producer's: escape it before it reaches a terminal.
func (rule *Rule) Spell(r *Record, withPayload bool) (parts []string) {
	return rule.spell(r, &document{}, withPayload)
}

func (rule *Rule) spell(r *Record, doc *document, withPayload bool) (parts []string) {
	if _, why := rule.appendID(nil, r, doc); why != HasID {
		return nil
	}
	for _, part := range rule.parts {
		source := part[slices.IndexFunc(part, func(s idSource) bool {
			_, why := s.appendID(nil, r, doc)
			return why == HasID
		})]
		if source.kind == fromValue && !withPayload {
			parts = append(parts, fmt.Sprintf("(the value, %d bytes)", len(r.Value)))
		} else {
			parts = append(parts, string(source.text(r, doc)))
		}
	}
	return parts
}

// text spells what a source finds in a record, which must have it, and whose document must be open if it is in there.
func (s *idSource) text(r *Record, doc *document) []byte {
	switch {
	case s.path == nil:
		text, _ := s.bytes(r)
		return text
	case s.kind != fromJSON:
		return doc.find(s.steps).Bytes
	}
	member := s.path.Find(doc.data)
	if text, isText := member.AppendText(nil); isText {
		return text
	}
	return member.AppendCanonical(nil)
}

// unset reports whether a record would have an id, were it not for the nil UUID.
func (rule *Rule) unset(r *Record, doc *document) (found bool) {
	for _, part := range rule.parts {
		if _, why := part.appendID(nil, r, doc); why == HasID {
			continue
		}
		found = slices.ContainsFunc(part, func(s idSource) bool {
			_, why := s.appendID(nil, r, doc)
			return why == NoIDNull && r.Value != nil && isNilUUID(s.text(r, doc))
		})
		if !found {
			break
		}
	}
	return found
}

// Meanings returns the ids that people may mean by these parts. A part stands for that text and, if it is JSON,
// for that JSON value too: 17 is the text or the number, and "a" is a with or without its quotes.
// The nil UUID is refused, since no record has it for an id.
func (rule *Rule) Meanings(parts []string) ([]ID, error) {
	const mostMeanings = 1 << 10
	if len(parts) != len(rule.parts) {
		return nil, fmt.Errorf("the number of parts is %d, but the id (%s) has %d", len(parts), strings.Join(rule.Parts(), "; "), len(rule.parts))
	}
	ids := []ID{nil}
	for _, part := range parts {
		text, why := appendTextID(nil, []byte(part))
		meanings := []ID{text}
		if member, notJSON := jsonpath.Validate([]byte(part)); notJSON == nil && why == HasID {
			var value ID
			value, why = appendJSONID(nil, member)
			meanings = append(meanings, value)
		}
		if why != HasID {
			return nil, errors.New("the nil UUID counts as null, so a record with it has no id and is never a duplicate; " +
				"an id needs another value in all of its parts")
		}
		var longer []ID
		for _, id := range ids {
			for _, meaning := range meanings {
				longer = append(longer, slices.Concat(id, meaning))
			}
		}
		if ids = longer; len(ids) > mostMeanings {
			return nil, errors.New("too many parts of the id could be text or JSON")
		}
	}
	for i := range ids {
		ids[i] = fitID(ids[i], 0)
	}
	return ids, nil
}
