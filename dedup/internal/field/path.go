// Package field holds what Avro and Protobuf have in common: paths, and the form in which a field is compared.
package field

import (
	"errors"
	"iter"
	"slices"
)

const (
	// MaxDepth is how deep a value may nest.
	MaxDepth = 10_000
	// MaxSteps is the length of the longest path.
	MaxSteps = 32
)

var (
	// ErrInvalid reports bytes that are not exactly one whole value of their schema.
	ErrInvalid = errors.New("the value does not fit its schema")
	// ErrTooDeep reports a value that nests deeper than MaxDepth.
	ErrTooDeep = errors.New("the value nests too deep")
)

// Path leads from a value to one field in it.
type Path []Step

// Step is a name, of a field or in a map, or else an index.
type Step struct {
	Name  string
	Index int
}

// Named returns the step to a field, or to a map's value.
func Named(name string) Step { return Step{Name: name, Index: -1} }

// Element returns the step to an element of a list.
func Element(index int) Step { return Step{Index: index} }

// IsName reports whether the step is [Named].
func (s Step) IsName() bool { return s.Index < 0 }

// Paths lists at most limit paths through a schema, shallowest first and of at most depth steps.
func Paths[Type any](root Type, children func(Type) iter.Seq2[Step, Type], limit, depth int) []Path {
	paths, types := []Path{nil}, []Type{root}
	for i := 0; i < len(paths) && len(paths[i]) < depth; i++ {
		for step, child := range children(types[i]) {
			if len(paths) > limit {
				return paths[1:]
			}
			paths, types = append(paths, append(slices.Clip(paths[i]), step)), append(types, child)
		}
	}
	return paths[1:]
}
