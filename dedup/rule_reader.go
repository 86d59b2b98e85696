package dedup

import (
	"github.com/kdedup/kdedup/dedup/internal/field"
	"github.com/kdedup/kdedup/dedup/internal/jsonpath"
)

// SchemaRule is a [Rule] that may also have avro: and proto: parts. Reading those can fail,
// so it is applied by a [Reader]. It is safe for concurrent use.
type SchemaRule struct{ rule Rule }

// ParseSchemaRule is [ParseRule], and also takes avro:PATH and proto:PATH.
func ParseSchemaRule(parts []string) (*SchemaRule, error) {
	rule, err := parseRule(parts)
	if err != nil {
		return nil, err
	}
	return &SchemaRule{*rule}, nil
}

// NeedsSchemas reports whether the rule has an avro: or proto: part.
func (r *SchemaRule) NeedsSchemas() bool { return r.rule.needsSchemas }

// NeedsHeaders is [Rule.NeedsHeaders]. A header may name the value's schema.
func (r *SchemaRule) NeedsHeaders() bool { return r.rule.needsSchemas || r.rule.NeedsHeaders() }

// OnlyKeyOrValue is [Rule.OnlyKeyOrValue].
func (r *SchemaRule) OnlyKeyOrValue() bool { return r.rule.OnlyKeyOrValue() }

// Parts is [Rule.Parts].
func (r *SchemaRule) Parts() []string { return r.rule.Parts() }

// Meanings is [Rule.Meanings].
func (r *SchemaRule) Meanings(parts []string) ([]ID, error) { return r.rule.Meanings(parts) }

// Reader applies a rule, with no allocation but for the first records of each shape. It is for one goroutine. Its errors are of type [SchemaError].
type Reader struct {
	rule    *Rule
	schemas Schemas
	scratch field.Scratch
	shapes  jsonpath.Shapes
}

// NewReader returns a reader. schemas may be nil if the rule needs none.
func (r *SchemaRule) NewReader(schemas Schemas) *Reader {
	return &Reader{rule: &r.rule, schemas: schemas}
}

// NewReader returns a reader that never fails. Over many records of JSON it is faster than [Rule.AppendID].
func (rule *Rule) NewReader() *Reader { return &Reader{rule: rule} }

// document returns one that has not been opened. A rule with no use for schemas never waits for one.
func (r *Reader) document() document {
	if !r.rule.needsSchemas {
		return document{shapes: &r.shapes}
	}
	return document{reader: r, shapes: &r.shapes}
}

// AppendID is [Rule.AppendID]. With an error, the reason says nothing.
func (r *Reader) AppendID(dst ID, record *Record) (ID, NoID, error) {
	doc := r.document()
	id, why := r.rule.appendID(dst, record, &doc)
	if doc.err != nil {
		return dst, HasID, SchemaError{doc.err}
	}
	return id, why, nil
}

// Spell is [Rule.Spell].
func (r *Reader) Spell(record *Record, withPayload bool) ([]string, error) {
	doc := r.document()
	parts := r.rule.spell(record, &doc, withPayload)
	if doc.err != nil {
		return nil, SchemaError{doc.err}
	}
	return parts, nil
}

// Unset reports whether a record would have an id, were it not for the nil UUID. The rule then names the right place,
// and the producer has not filled it in.
func (r *Reader) Unset(record *Record) bool {
	doc := r.document()
	return r.rule.unset(record, &doc)
}

// Fields is [Fields], with those of an Avro or Protobuf value if its schema can be had.
func (r *Reader) Fields(record *Record) []string { return fields(record, r.anyDocument(record)) }

// List is [List], also for an Avro or Protobuf value if its schema can be had.
func (r *Reader) List(record *Record) (path string, found bool) {
	return list(record, r.anyDocument(record))
}

// anyDocument reads a value by its schema, whatever the rule needs, or as JSON if that cannot be had.
func (r *Reader) anyDocument(record *Record) *document {
	doc := &document{reader: r}
	doc.open(record)
	if doc.err != nil {
		return &document{}
	}
	return doc
}
