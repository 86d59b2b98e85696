package dedup_test

import (
	"fmt"
	"log"
	"os"
	"time"

	"github.com/kdedup/kdedup/dedup"
)

// A dropped copy does not extend the window.
func ExampleStore() {
	dir, err := os.MkdirTemp("", "ids")
	if err != nil {
		log.Fatal(err)
	}
	store, err := dedup.Open(dir, dedup.Options{Window: time.Minute})
	if err != nil {
		log.Fatal(err)
	}

	var events []dedup.Event
	for i, seconds := range []int64{0, 40, 80, 120, 160} {
		events = append(events, dedup.Event{
			ID: dedup.AppendID(nil, []byte("order-17")), Time: seconds * 1000, Origin: dedup.Origin{Offset: int64(i)},
		})
	}
	verdicts := make([]dedup.Verdict, len(events))
	if err := store.Decide(events, verdicts); err != nil {
		log.Fatal(err)
	}
	for i, verdict := range verdicts {
		if verdict.Duplicate {
			fmt.Println(i, "repeats", verdict.Original.Offset)
		}
	}
	fmt.Println(store.Commit(), store.Close(), os.RemoveAll(dir))
	// Output:
	// 1 repeats 0
	// 3 repeats 2
	// <nil> <nil> <nil>
}
