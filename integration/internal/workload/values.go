package workload

import (
	"iter"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Values yields the records' values without end and without a broker, and whether each is its event's first.
// A value is valid until the next.
func (s Spec) Values() iter.Seq2[[]byte, bool] {
	return func(yield func([]byte, bool) bool) {
		records := stream{spec: s.withDefaults()}
		var r kgo.Record
		for seq := 0; ; seq++ {
			if records.fill(&r, seq); !yield(r.Value, records.original(seq) == seq) {
				return
			}
		}
	}
}
