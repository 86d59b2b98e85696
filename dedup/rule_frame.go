package dedup

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/kdedup/kdedup/dedup/internal/protopath"
)

// A frame is Confluent's: a magic byte and what names the schema, and then for Protobuf the message's indexes.
// It is in front of the value, or else in this header.
const schemaHeader = "__value_schema_id"

const (
	magicNumber, numberFrameLen = 0, 1 + 4
	magicGUID, guidFrameLen     = 1, 1 + 16
)

// Framed reports whether a record seems to name a schema in a registry.
func Framed(r *Record) bool {
	frame, inHeader := frameOf(r)
	_, _, whole := cutSchemaID(frame)
	return inHeader || whole
}

// frameOf returns the bytes that a frame would be at the start of.
func frameOf(r *Record) (frame []byte, inHeader bool) {
	if frame, _ = r.header(schemaHeader); len(frame) > 0 {
		return frame, true
	}
	return r.Value, false
}

func cutSchemaID(frame []byte) (id SchemaID, rest []byte, whole bool) {
	switch {
	case len(frame) >= numberFrameLen && frame[0] == magicNumber:
		return SchemaID{Number: binary.BigEndian.Uint32(frame[1:])}, frame[numberFrameLen:], true
	case len(frame) >= guidFrameLen && frame[0] == magicGUID:
		return SchemaID{GUID: [16]byte(frame[1:])}, frame[guidFrameLen:], true
	}
	return id, nil, false
}

// refuseOtherFraming names a framing that is known and not read. Its records have ids, and must not all pass as having none.
func refuseOtherFraming(r *Record, inHeader bool) error {
	const glueVersion, gluePlain, glueZlib, glueFrameLen = 3, 0, 5, 18
	var framing string
	switch v := r.Value; {
	case inHeader:
		return errors.New("its header " + schemaHeader + " holds neither a schema's id nor its GUID")
	case len(v) >= glueFrameLen && v[0] == glueVersion && (v[1] == gluePlain || v[1] == glueZlib):
		framing = "AWS Glue Schema Registry's framing"
	case bytes.HasPrefix(v, []byte("\xc3\x01")):
		framing = "Avro's single-object encoding"
	case bytes.HasPrefix(v, []byte("Obj\x01")):
		framing = "Avro's container file format"
	default:
		return nil
	}
	return fmt.Errorf("its value is in %s, and avro: and proto: read only Confluent's framing; take the id from the key or a header", framing)
}

// cutMessageIndexes reads a count and as many indexes, all zigzag varints. A count of zero stands for the file's first message.
func cutMessageIndexes(file *protopath.Message, frame []byte) (message *protopath.Message, rest []byte, whole bool) {
	count, length := binary.Varint(frame)
	if length <= 0 || count < 0 {
		return nil, nil, false
	} else if count == 0 {
		return file.Nested(0), frame[length:], true
	}
	for message = file; count > 0 && message != nil; count-- {
		var index int64
		frame = frame[length:]
		if index, length = binary.Varint(frame); length <= 0 {
			return nil, nil, false
		}
		message = message.Nested(index)
	}
	return message, frame[length:], true
}
