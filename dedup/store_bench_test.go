package dedup_test

import (
	"errors"
	"testing"
	"time"

	"github.com/kdedup/kdedup/dedup"
)

const benchBatch = 1000

func BenchmarkDecideNew(b *testing.B) {
	store := openStore(b, b.TempDir(), dedup.Options{Window: 24 * time.Hour})
	events, verdicts := uuidEvents(0, benchBatch), make([]dedup.Verdict, benchBatch)
	b.ReportAllocs()
	b.ResetTimer()
	for round := 0; round*benchBatch < b.N; round++ {
		for i := range events {
			events[i].ID[1], events[i].ID[2], events[i].ID[3] = byte(round), byte(round>>8), byte(round>>16)
		}
		noError(b, errors.Join(store.Decide(events, verdicts), store.Commit()))
	}
}

func BenchmarkDecideOldDuplicates(b *testing.B) {
	const held = 3_000_000
	store := openStore(b, b.TempDir(), dedup.Options{Window: 24 * time.Hour})
	fill(b, store, 0, held, noClocks)
	var events []dedup.Event
	for number := 0; number < held; number += 30 {
		events = append(events, uuidEvents(number*7919%held, 1)...)
	}
	verdicts := make([]dedup.Verdict, benchBatch)
	b.ResetTimer()
	for at := 0; at < b.N; at += benchBatch {
		noError(b, store.Decide(events[at%len(events):][:benchBatch], verdicts))
	}
}

// One id that is kept again and again, a window apart, must not slow down as its copies pile up.
func BenchmarkDecideHotID(b *testing.B) {
	store := openStore(b, b.TempDir(), dedup.Options{Window: 10 * time.Millisecond})
	events, verdicts := make([]dedup.Event, benchBatch), make([]dedup.Verdict, benchBatch)
	id := uuidEvents(0, 1)[0].ID
	for at := 0; at < b.N; at += benchBatch {
		for i := range events {
			events[i] = dedup.Event{ID: id, Time: int64(at + i), Origin: dedup.Origin{Offset: int64(at + i)}}
		}
		noError(b, errors.Join(store.Decide(events, verdicts), store.Commit()))
	}
}
