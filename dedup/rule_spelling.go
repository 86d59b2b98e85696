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
		switch {
		case source.kind == fromValue && !withPayload:
			parts = append(parts, fmt.Sprintf("(the value, %d bytes)", len(r.Value)))
		case source.path == nil:
			text, _ := source.bytes(r)
			parts = append(parts, string(text))
		case source.kind != fromJSON:
			parts = append(parts, string(doc.find(source.steps).Bytes))
		default:
			member := source.path.Find(doc.data)
			text, isText := member.AppendText(nil)
			if !isText {
				text = member.AppendCanonical(nil)
			}
			parts = append(parts, string(text))
		}
	}
	return parts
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
