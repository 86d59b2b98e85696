package dedup

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/google/uuid"

	"github.com/kdedup/kdedup/dedup/internal/avropath"
	"github.com/kdedup/kdedup/dedup/internal/protopath"
)

// SchemaID names a schema in a registry: by its GUID or, if that is zero, by its number.
type SchemaID struct {
	Number uint32
	GUID   uuid.UUID
}

func (id SchemaID) String() string {
	if id.GUID != uuid.Nil {
		return id.GUID.String()
	}
	return strconv.FormatUint(uint64(id.Number), 10)
}

// Schemas finds the schemas that values name. It is asked for every record, so it should keep what it has found.
type Schemas interface {
	Schema(SchemaID) (*Schema, error)
}

// SchemaError says that a record's id cannot be read for want of its schema. The record may well have one.
type SchemaError struct{ error }

func (e SchemaError) Unwrap() error { return e.error }

// Schema is a parsed schema. It is safe for concurrent use.
type Schema struct {
	format idSourceKind
	avro   *avropath.Type
	proto  *protopath.Message // the file
}

// SchemaReference is a schema that another uses, under the name by which that one knows it.
type SchemaReference struct{ Name, Text string }

// ParseSchema parses a schema of a registry's type AVRO (the default), PROTOBUF or JSON.
// references has all that it uses, directly or not, each after those that it uses in turn.
func ParseSchema(schemaType, text string, references []SchemaReference) (s *Schema, err error) {
	switch cmp.Or(schemaType, "AVRO") {
	case "AVRO":
		var texts []string
		for _, reference := range references {
			texts = append(texts, reference.Text)
		}
		s = &Schema{format: fromAvro}
		s.avro, err = avropath.Parse(append(texts, text))
	case "PROTOBUF":
		imports := map[string]string{}
		for _, reference := range references {
			imports[reference.Name] = reference.Text
		}
		s = &Schema{format: fromProto}
		s.proto, err = protopath.Parse(text, imports)
	case "JSON":
		s = &Schema{format: fromJSON}
	default:
		err = fmt.Errorf("its type is %q, and not AVRO, PROTOBUF or JSON", schemaType)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}
