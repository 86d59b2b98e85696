package dedup

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/kdedup/kdedup/dedup/internal/avropath"
	"github.com/kdedup/kdedup/dedup/internal/field"
	"github.com/kdedup/kdedup/dedup/internal/jsonpath"
	"github.com/kdedup/kdedup/dedup/internal/protopath"
)

// document is a record's value, which is validated once a part needs it.
type document struct {
	reader *Reader          // if nil, the value can only be JSON
	shapes *jsonpath.Shapes // may be nil

	opened bool
	fault  NoID
	err    error // which comes with a fault, so that the search ends

	format idSourceKind // fromValue if none is known
	data   []byte
	avro   *avropath.Type
	proto  *protopath.Message
}

// openAs returns why no part of this kind can be read from the value, if none can.
func (d *document) openAs(kind idSourceKind, r *Record) NoID {
	if !d.opened {
		d.open(r)
	}
	switch {
	case d.fault == NoIDInvalidJSON && d.format == fromValue && kind != fromJSON:
		return NoIDInvalidEncoding
	case d.fault == HasID && d.format != kind:
		return NoIDMissing // from a sound value in another format
	}
	return d.fault
}

func (d *document) open(r *Record) {
	d.opened, d.format = true, fromValue
	switch value := r.Value; {
	case value == nil:
		d.fault = NoIDNull
	case d.reader != nil:
		if d.err = d.openFramed(r); d.err != nil {
			d.fault = NoIDInvalidEncoding
		}
	case len(value) >= numberFrameLen && value[0] == magicNumber: // which no JSON starts with
		d.openJSON(value[numberFrameLen:])
	default:
		d.openJSON(value)
	}
}

func (d *document) openJSON(text []byte) {
	var err error
	switch d.data, err = d.shapes.Validate(bytes.TrimPrefix(text, []byte("\ufeff"))); {
	case err == nil:
		d.format = fromJSON
	case errors.Is(err, jsonpath.ErrTooDeep):
		d.fault = NoIDTooDeep
	default:
		d.fault = NoIDInvalidJSON
	}
}

func (d *document) openFramed(r *Record) error {
	frame, inHeader := frameOf(r)
	id, rest, whole := cutSchemaID(frame)
	if !whole {
		d.openJSON(r.Value)
		return refuseOtherFraming(r, inHeader)
	}
	if d.reader.schemas == nil {
		return fmt.Errorf("its value has schema %v, and there is no registry to ask for it", id)
	}
	schema, err := d.reader.schemas.Schema(id)
	if err != nil {
		return err
	}
	if d.format, d.avro = schema.format, schema.avro; d.format == fromProto {
		if d.proto, rest, whole = cutMessageIndexes(schema.proto, rest); !whole {
			d.fault = NoIDInvalidEncoding
			return nil
		} else if d.proto == nil {
			return fmt.Errorf("schema %v has no message at the indexes that it gives; it may have been written with another registry", id)
		}
	}
	if d.data = rest; inHeader {
		d.data = r.Value
	}
	d.validate()
	return nil
}

func (d *document) validate() {
	var err error
	switch d.format {
	case fromAvro:
		err = d.avro.Validate(d.data)
	case fromProto:
		err = d.proto.Validate(d.data)
	default:
		d.openJSON(d.data)
	}
	if errors.Is(err, field.ErrTooDeep) {
		d.fault = NoIDTooDeep
	} else if err != nil {
		d.fault = NoIDInvalidEncoding
	}
}

// find looks in an Avro or Protobuf value. What it returns is valid until the next call.
func (d *document) find(path field.Path) field.Value {
	if d.format == fromAvro {
		return d.avro.Find(d.data, path, &d.reader.scratch)
	}
	return d.proto.Find(d.data, path, &d.reader.scratch)
}
