package jsonpath

import (
	"encoding/json"

	"github.com/kdedup/kdedup/dedup/internal/field"
)

// Steps returns the path with its names unescaped, for values that are not JSON.
func (p Path) Steps() field.Path {
	steps := make(field.Path, len(p))
	for i, s := range p {
		if steps[i] = field.Element(s.index); s.index == byName {
			name, _ := Value(`"` + s.name + `"`).AppendText(nil) // with a lone surrogate it is empty, and names no field
			steps[i] = field.Named(string(name))
		}
	}
	return steps
}

// FromSteps is the inverse of [Path.Steps].
func FromSteps(steps field.Path) Path {
	p := make(Path, len(steps))
	for i, s := range steps {
		if p[i] = (step{index: s.Index}); s.IsName() {
			quoted, _ := json.Marshal(s.Name) // a string always can be
			p[i] = memberStep(quoted[1 : len(quoted)-1])
		}
	}
	return p
}
