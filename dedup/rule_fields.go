package dedup

import (
	"bytes"
	"slices"

	"github.com/kdedup/kdedup/dedup/internal/jsonpath"
)

const (
	maxFieldsOfAKind = 32
	maxFieldDepth    = 6
	maxFieldLen      = 128
)

// Fields suggests parts that would give the record an id: its key, up to 32 headers, up to 32 JSON
// strings, numbers and booleans (shallowest first, six levels deep), and its value.
// The names are the producer's text: escape them before they reach a terminal.
func Fields(r *Record) []string {
	sources := []idSource{{kind: fromKey}}
	for _, h := range r.Headers[:min(len(r.Headers), maxFieldsOfAKind)] {
		if len(h.Name) > 0 && bytes.IndexByte(h.Name, ',') < 0 { // others cannot be spelt
			sources = append(sources, idSource{kind: fromHeader, header: string(h.Name)})
		}
	}
	doc, why := jsonIn(r.Value)
	if why == HasID {
		for _, path := range jsonpath.Leaves(doc, maxFieldsOfAKind, maxFieldDepth) {
			sources = append(sources, idSource{kind: fromJSON, path: path})
		}
	}
	var fields []string
	for _, source := range append(sources, idSource{kind: fromValue}) {
		field := source.String()
		if _, why := source.appendID(nil, r, &doc); why == HasID && len(field) <= maxFieldLen && !slices.Contains(fields, field) {
			fields = append(fields, field)
		}
	}
	return fields
}
