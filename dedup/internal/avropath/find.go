package avropath

import (
	"encoding/binary"
	"math"

	"github.com/kdedup/kdedup/dedup/internal/field"
)

const absent = -1

// Find returns the field at a path in validated data. A path goes through a union as if it were its branch.
func (t *Type) Find(data []byte, path field.Path, scratch *field.Scratch) field.Value {
	at := 0
	for _, step := range path {
		if t, at = t.branch(data, at); t.kind == array && !step.IsName() {
			t, at = t.children[0], t.element(data, at, int64(step.Index))
		} else if t.kind == mapping && step.IsName() {
			t, at = t.children[0], t.entry(data, at, step.Name)
		} else if place, has := t.places[step.Name]; has && step.IsName() {
			for _, earlier := range t.children[:place] {
				at = earlier.skip(data, at, 0)
			}
			t = t.children[place]
		} else {
			at = absent
		}
		if at == absent {
			return field.Value{Kind: field.Missing}
		}
	}
	t, at = t.branch(data, at)
	return t.read(data, at, scratch)
}

func (t *Type) branch(data []byte, at int) (*Type, int) {
	if t.kind != union {
		return t, at
	}
	index, at := long(data, at)
	return t.children[index], at
}

func (t *Type) element(data []byte, at int, index int64) int {
	for {
		var count int64
		if count, at = block(data, at); count == 0 {
			return absent
		}
		if at = t.skipItems(data, at, min(count, index), 0); index < count {
			return at
		}
		index -= count
	}
}

// entry finds a key's last value, which is the one that Avro's readers keep.
func (t *Type) entry(data []byte, at int, name string) int {
	found := absent
	for {
		var count int64
		if count, at = block(data, at); count == 0 {
			return found
		}
		for range count {
			var key []byte
			if key, at = counted(data, at); string(key) == name {
				found = at
			}
			at = t.children[0].skip(data, at, 0)
		}
	}
}

func (t *Type) read(data []byte, at int, scratch *field.Scratch) field.Value {
	var content []byte
	switch t.kind {
	case null:
		return field.Value{Kind: field.Null}
	case boolean:
		return scratch.Bool(data[at] == 1)
	case float:
		return scratch.Float(float64(math.Float32frombits(binary.LittleEndian.Uint32(data[at:]))))
	case double:
		return scratch.Float(math.Float64frombits(binary.LittleEndian.Uint64(data[at:])))
	case integer:
		n, _ := long(data, at)
		if t.perSecond != 0 {
			return scratch.Time(n/t.perSecond, n%t.perSecond*(1e9/t.perSecond))
		}
		return scratch.Int(n)
	case enum:
		index, _ := long(data, at)
		content = t.symbols[index]
	case text:
		content, _ = counted(data, at)
	case fixed:
		content = data[at : at+t.size]
	default:
		return field.Value{Kind: field.Container}
	}
	if t.uuid {
		return scratch.UUID(content)
	} else if t.decimal {
		return scratch.Decimal(content, t.scale)
	}
	return field.Value{Kind: field.Text, Bytes: content}
}
