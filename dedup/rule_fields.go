package dedup

import (
	"bytes"
	"slices"

	"github.com/kdedup/kdedup/dedup/internal/field"
	"github.com/kdedup/kdedup/dedup/internal/jsonpath"
)

const (
	maxFieldsOfAKind = 32
	maxFieldDepth    = 6
	maxFieldLen      = 128
)

// Fields suggests parts that would give the record an id: its key, up to 32 headers, up to 32 JSON
// strings, numbers and booleans (shallowest first, six levels deep), and its value. It suggests nothing inside a list,
// since a record that is dropped for one element loses the others: see [List].
// The names are the producer's text: escape them before they reach a terminal.
func Fields(r *Record) []string { return fields(r, &document{}) }

func fields(r *Record, doc *document) (names []string) {
	sources := []idSource{{kind: fromKey}}
	for _, h := range r.Headers[:min(len(r.Headers), maxFieldsOfAKind)] {
		if len(h.Name) > 0 && bytes.IndexByte(h.Name, ',') < 0 { // others cannot be spelt
			sources = append(sources, idSource{kind: fromHeader, header: string(h.Name)})
		}
	}
	for _, source := range slices.Concat(sources, doc.sources(r), []idSource{{kind: fromValue}}) {
		if _, inList := source.path.List(); inList {
			continue
		}
		name := source.String()
		if _, why := source.appendID(nil, r, doc); why == HasID && len(name) <= maxFieldLen && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// List returns the path of the shallowest list of objects in a JSON value, which may be a batch of events.
// The path is empty if the value is that list. It is the producer's text, as the names of [Fields] are.
func List(r *Record) (path string, found bool) { return list(r, &document{}) }

func list(r *Record, doc *document) (path string, found bool) {
	for _, source := range doc.sources(r) {
		if list, inList := source.path.List(); inList && len(list)+1 < len(source.path) {
			path = list.String()
			return path[:min(len(path), maxFieldLen)], true
		}
	}
	return "", false
}

// sources lists the fields inside the value.
func (d *document) sources(r *Record) (sources []idSource) {
	const mostTried = maxFieldsOfAKind * maxFieldsOfAKind
	var paths []field.Path
	switch {
	case d.openAs(fromJSON, r) == HasID:
		for _, path := range jsonpath.Leaves(d.data, maxFieldsOfAKind, maxFieldDepth) {
			sources = append(sources, idSource{kind: fromJSON, path: path})
		}
	case d.openAs(fromAvro, r) == HasID:
		paths = d.avro.Paths(mostTried, maxFieldDepth)
	case d.openAs(fromProto, r) == HasID:
		paths = d.proto.Paths(mostTried, maxFieldDepth)
	}
	for _, steps := range paths {
		if _, why := appendFieldPart(nil, d.find(steps)); why == HasID {
			if sources = append(sources, idSource{kind: d.format, path: jsonpath.FromSteps(steps), steps: steps}); len(sources) == maxFieldsOfAKind {
				break
			}
		}
	}
	return sources
}
