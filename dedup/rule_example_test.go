package dedup_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/kdedup/kdedup/dedup"
)

func ExampleRule() {
	rule, err := dedup.ParseRule([]string{"header:ce_id,json:id"})
	if err != nil {
		log.Fatal(err)
	}
	inHeader, _ := rule.AppendID(nil, &dedup.Record{Headers: []dedup.Header{{Name: []byte("ce_id"), Value: []byte("a/7")}}})
	inValue, _ := rule.AppendID(nil, &dedup.Record{Value: []byte(`{"id": "a\/7"}`)})
	_, why := rule.AppendID(nil, &dedup.Record{Value: []byte(`{"id": "a/7", "note": "cut of`)})
	fmt.Println(bytes.Equal(inHeader, inValue), why)
	// Output: true invalid_json
}
