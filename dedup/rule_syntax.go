package dedup

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kdedup/kdedup/dedup/internal/field"
	"github.com/kdedup/kdedup/dedup/internal/jsonpath"
)

const idSourceChoices = "key, value, header:NAME, json:PATH, avro:PATH or proto:PATH"

// formats has the prefixes of the sources that take a path.
var formats = [...]string{fromJSON: "json", fromAvro: "avro", fromProto: "proto"}

// ParseRule parses the parts of an id, one for each --id flag. A part is key, value, header:NAME
// or json:PATH, or several of those joined by commas, of which the first that is present counts.
// For avro: and proto: there is [ParseSchemaRule].
func ParseRule(parts []string) (*Rule, error) {
	rule, err := parseRule(parts)
	if err == nil && rule.needsSchemas {
		return nil, errors.New("avro: and proto: are for Kafka's records, whose schemas are in a registry; here, give --id json:PATH or --id value")
	}
	return rule, err
}

func parseRule(parts []string) (*Rule, error) {
	if len(parts) == 0 {
		return nil, errors.New("--id is required; give " + idSourceChoices)
	}
	rule := &Rule{parts: make([]rulePart, len(parts))}
	errs := make([]error, len(parts))
	for i, text := range parts {
		var err error
		if rule.parts[i], err = parseRulePart(text); err != nil {
			errs[i] = fmt.Errorf("--id %q: %w", text, err)
		}
		rule.needsSchemas = rule.needsSchemas || rule.parts[i].reads(fromAvro) || rule.parts[i].reads(fromProto)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return rule, nil
}

func parseRulePart(text string) (part rulePart, err error) {
	for more := true; more; text, more = strings.CutPrefix(text, ",") {
		var source idSource
		if source, text, err = cutIDSource(text); err != nil {
			if len(part) > 0 {
				err = fmt.Errorf("%w (a comma separates alternatives; for a composite id, repeat --id)", err)
			}
			return nil, err
		}
		part = append(part, source)
	}
	return part, nil
}

// cutIDSource parses the source that text starts with. The rest is empty or starts with a comma.
func cutIDSource(text string) (s idSource, rest string, err error) {
	word, _, _ := strings.Cut(text, ",")
	rest = text[len(word):]
	switch kind, name, named := strings.Cut(word, ":"); {
	case word == "key":
		s.kind = fromKey
	case word == "value":
		s.kind = fromValue
	case kind == "header" && name != "":
		s.kind, s.header = fromHeader, name
	case kind == "header":
		err = errors.New("the header's name is missing; write it as in header:ce_id")
	case kind != "" && slices.Contains(formats[:], kind):
		s.kind = idSourceKind(slices.Index(formats[:], kind))
		s.path, rest, err = jsonpath.Cut(strings.TrimPrefix(text[len(kind):], ":"))
		if s.kind != fromJSON {
			if s.steps = s.path.Steps(); len(s.steps) > field.MaxSteps {
				err = fmt.Errorf("the path has %d steps, and at most %d are allowed", len(s.steps), field.MaxSteps)
			}
		}
	case named || word == "":
		err = fmt.Errorf("%q is not one of %s", word, idSourceChoices)
	default:
		err = fmt.Errorf("%q is not one of %s; for a member of a JSON value, write json:%s",
			word, idSourceChoices, strings.TrimLeft(word, " ."))
	}
	return s, rest, err
}

// Parts returns the rule as [ParseRule] takes it. Rules that differ only in spelling give equal parts.
func (rule *Rule) Parts() []string {
	parts := make([]string, len(rule.parts))
	for i, part := range rule.parts {
		sources := make([]string, len(part))
		for j, source := range part {
			sources[j] = source.String()
		}
		parts[i] = strings.Join(sources, ",")
	}
	return parts
}

func (s idSource) String() string {
	switch s.kind {
	case fromKey:
		return "key"
	case fromValue:
		return "value"
	case fromHeader:
		return "header:" + s.header
	default:
		return formats[s.kind] + ":" + s.path.String()
	}
}
