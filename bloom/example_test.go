package bloom_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/kdedup/kdedup/bloom"
)

func Example() {
	filter, err := bloom.New(1_000_000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	for _, key := range []string{"a", "b", "a"} {
		fmt.Println(key, filter.TestAndAdd([]byte(key)))
	}
	fmt.Println(filter.EstimatedCount(), "keys in", filter.Size()>>10, "KiB")
	// Output:
	// a false
	// b false
	// a true
	// 2 keys in 1482 KiB
}

func ExampleFilter_TestAndAddKeys() {
	filter, err := bloom.New(1000, 1e-9)
	if err != nil {
		log.Fatal(err)
	}
	keys := bytes.Fields([]byte("to be or not to be"))
	present := make([]bool, len(keys))
	filter.TestAndAddKeys(keys, present)
	fmt.Println(present)
	// Output: [false false false false true true]
}

func ExampleRead() {
	filter, err := bloom.New(1000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	const seed = 42 // not part of the binary form: store it beside the filter
	filter.AddHash(bloom.SumString(seed, "order-17"))

	var file bytes.Buffer
	if _, err := filter.WriteTo(&file); err != nil {
		log.Fatal(err)
	}
	restored, err := bloom.Read(&file)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(restored.TestHash(bloom.SumString(seed, "order-17")), restored.TestHash(bloom.SumString(seed, "order-18")))
	// Output: true false
}
