package dedup_test

import (
	"fmt"
	"log"

	"github.com/kdedup/kdedup/dedup"
)

// knownSchemas stands in for a Schema Registry.
type knownSchemas map[uint32]*dedup.Schema

func (k knownSchemas) Schema(id dedup.SchemaID) (*dedup.Schema, error) {
	if schema := k[id.Number]; schema != nil {
		return schema, nil
	}
	return nil, fmt.Errorf("schema %v is unknown", id)
}

// An event keeps its id when its producer moves from Avro to Protobuf.
func ExampleSchemaRule() {
	avro, err := dedup.ParseSchema("AVRO", `{"type": "record", "name": "Order", "fields": [{"name": "id", "type": "string"}]}`, nil)
	if err != nil {
		log.Fatal(err)
	}
	proto, err := dedup.ParseSchema("PROTOBUF", `syntax = "proto3"; message Order { string id = 1; }`, nil)
	if err != nil {
		log.Fatal(err)
	}
	rule, err := dedup.ParseSchemaRule([]string{"avro:id,proto:id"})
	if err != nil {
		log.Fatal(err)
	}
	reader := rule.NewReader(knownSchemas{1: avro, 2: proto})

	// A value begins with a zero byte and its schema's number. Protobuf then names the message.
	for _, value := range []string{
		"\x00\x00\x00\x00\x01" + "\x06a/7",
		"\x00\x00\x00\x00\x02\x00" + "\x0a\x03a/7",
		"\x00\x00\x00\x00\x03" + "\x06a/7",
	} {
		id, _, err := reader.AppendID(nil, &dedup.Record{Value: []byte(value)})
		fmt.Printf("%q %v\n", id, err)
	}
	// Output:
	// "\x03a/7" <nil>
	// "\x03a/7" <nil>
	// "" schema 3 is unknown
}
