package jsonl_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/dedup/jsonl"
)

func Example() {
	const events = `{"id": "a", "try": 1}
{"id": "b", "try": 1}
{"id": "a", "try": 2}
{"note": "no id"}
`
	input := jsonl.Input{Name: "events", Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(events)), nil }}
	rule, err := dedup.ParseRule([]string{"json:id"})
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "ids")
	if err != nil {
		log.Fatal(err)
	}
	store, err := dedup.Open(dir, dedup.Options{Window: dedup.Forever})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _, _ = store.Close(), os.RemoveAll(dir) }()

	counts, err := jsonl.Filter(context.Background(), os.Stdout, []jsonl.Input{input}, rule, jsonl.Exact(store))
	fmt.Println("kept", counts.Kept, "dropped", counts.Dropped, "error", err)
	// Output:
	// {"id": "a", "try": 1}
	// {"id": "b", "try": 1}
	// {"note": "no id"}
	// kept 3 dropped 1 error <nil>
}
