// Package avropath finds a field in Avro's binary encoding, by stepping over the others.
//
// A library parses the schema. A value is validated once; everything after that only steps over bytes known to be valid.
package avropath

import (
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"strings"

	"github.com/twmb/avro"

	"github.com/kdedup/kdedup/dedup/internal/field"
)

type kind uint8

const (
	null kind = iota
	boolean
	integer // int or long
	float
	double
	text // string or bytes
	fixed
	enum
	union
	record
	array
	mapping
)

var kinds = map[string]kind{
	"null": null, "boolean": boolean, "int": integer, "long": integer, "float": float, "double": double, "string": text, "bytes": text,
	"fixed": fixed, "enum": enum, "union": union, "record": record, "error": record, "array": array, "map": mapping,
}

// ticksPerSecond lists the logical types whose unit is finer than a millisecond.
var ticksPerSecond = map[string]int64{
	"time-micros": 1e6, "timestamp-micros": 1e6, "local-timestamp-micros": 1e6, "timestamp-nanos": 1e9, "local-timestamp-nanos": 1e9,
}

const variable = -1

// Type is a schema, or a part of one.
type Type struct {
	kind kind
	// size is how many bytes every value takes, if any bytes will do, or else variable. Such values are stepped
	// over at once, so that every step of a walk uses up a byte, whatever count an array claims.
	size     int
	children []*Type        // a record's fields, a union's branches, or what an array or a map holds
	sized    []*Type        // a record's fields that take any bytes
	names    []string       // of a record's fields
	places   map[string]int // of a record's fields, by name or alias
	symbols  [][]byte

	uuid, decimal bool
	scale         int
	perSecond     int64
}

// Parse parses the last of texts. Each may use the names that earlier ones define.
func Parse(texts []string) (*Type, error) {
	var cache avro.SchemaCache
	var schema *avro.Schema
	for _, text := range texts {
		lenient, err := forWriting(text)
		if err == nil {
			schema, err = cache.Parse(lenient, avro.WithLaxNames(func(string) error { return nil }))
		}
		if err != nil {
			return nil, err
		}
	}
	c := compiler{definitions: map[string]*avro.SchemaNode{}, types: map[*avro.SchemaNode]*Type{}}
	root := schema.Root()
	c.collect(root)
	return c.compile(root, "")
}

const uncheckedAliases = "kdedup.aliases"

// forWriting keeps the parser from checking what does not shape a writer's bytes. Registries hold schemas
// with defaults of the wrong type, and with an alias that is another field's name.
func forWriting(text string) (string, error) {
	var tree any
	if err := json.Unmarshal([]byte(text), &tree); err != nil {
		return "", err
	}
	var prune func(any)
	prune = func(node any) {
		switch node := node.(type) {
		case []any:
			for _, child := range node {
				prune(child)
			}
		case map[string]any:
			if aliases, has := node["aliases"]; has {
				node[uncheckedAliases] = aliases
			}
			delete(node, "aliases")
			delete(node, "default")
			for _, child := range node {
				prune(child)
			}
		}
	}
	prune(tree)
	pruned, err := json.Marshal(tree)
	return string(pruned), err
}

type compiler struct {
	definitions map[string]*avro.SchemaNode // by full name
	types       map[*avro.SchemaNode]*Type
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func childrenOf(node *avro.SchemaNode) (children []*avro.SchemaNode) {
	switch kinds[node.Type] {
	case record:
		for i := range node.Fields {
			children = append(children, &node.Fields[i].Type)
		}
	case union:
		for i := range node.Branches {
			children = append(children, &node.Branches[i])
		}
	case array:
		children = append(children, node.Items)
	case mapping:
		children = append(children, node.Values)
	default:
	}
	return children
}

func (c *compiler) collect(node *avro.SchemaNode) {
	if k := kinds[node.Type]; k == record || k == enum || k == fixed {
		c.definitions[fullName(node.Name, node.Namespace)] = node
	}
	for _, child := range childrenOf(node) {
		c.collect(child)
	}
}

func (c *compiler) compile(node *avro.SchemaNode, namespace string) (*Type, error) {
	if _, builtIn := kinds[node.Type]; !builtIn {
		name := node.Type
		if node = c.definitions[fullName(name, namespace)]; node == nil {
			node = c.definitions[name]
		}
		if node == nil {
			return nil, fmt.Errorf("type %s is not defined", name)
		}
	}
	if t := c.types[node]; t != nil {
		return t, nil
	}
	t := newType(node)
	c.types[node] = t
	if t.kind == record {
		name := fullName(node.Name, node.Namespace)
		namespace = name[:max(strings.LastIndexByte(name, '.'), 0)]
	}
	for _, child := range childrenOf(node) {
		compiled, err := c.compile(child, namespace)
		if err != nil {
			return nil, err
		}
		t.children = append(t.children, compiled)
	}
	if t.kind == record {
		t.layOut(node.Fields)
	}
	return t, nil
}

func newType(node *avro.SchemaNode) *Type {
	t := &Type{kind: kinds[node.Type], size: variable, scale: node.Scale}
	switch t.kind {
	case null:
		t.size = 0
	case float:
		t.size = 4
	case double:
		t.size = 8
	case fixed:
		t.size = node.Size
	default:
	}
	t.uuid = node.LogicalType == "uuid" && t.kind == fixed && t.size == 16
	t.decimal = node.LogicalType == "decimal" && (node.Type == "bytes" || t.kind == fixed)
	if node.Type == "long" {
		t.perSecond = ticksPerSecond[node.LogicalType]
	}
	for _, symbol := range node.Symbols {
		t.symbols = append(t.symbols, []byte(symbol))
	}
	return t
}

func (t *Type) layOut(fields []avro.SchemaField) {
	t.places = map[string]int{}
	for i, f := range fields {
		aliases, _ := f.Props[uncheckedAliases].([]any)
		for _, alias := range aliases {
			t.places[fmt.Sprint(alias)] = i
		}
	}
	size := 0
	for i, f := range fields { // a name comes before another field's alias
		child := t.children[i]
		t.places[f.Name], t.names = i, append(t.names, f.Name)
		if child.size != 0 {
			t.sized = append(t.sized, child)
		}
		if size == variable || child.size == variable || child.size > math.MaxInt32-size {
			size = variable
		} else {
			size += child.size
		}
	}
	t.size = size
}

// Paths lists paths that a value may have, as [field.Paths] does. It passes over maps.
func (t *Type) Paths(limit, depth int) []field.Path {
	return field.Paths(t, (*Type).steps, limit, depth)
}

func (t *Type) steps() iter.Seq2[field.Step, *Type] {
	return func(yield func(field.Step, *Type) bool) {
		branches := []*Type{t}
		if t.kind == union {
			branches = t.children
		}
		for _, branch := range branches {
			if branch.kind == array && !yield(field.Element(0), branch.children[0]) {
				return
			}
			for i, name := range branch.names {
				if !yield(field.Named(name), branch.children[i]) {
					return
				}
			}
		}
	}
}
