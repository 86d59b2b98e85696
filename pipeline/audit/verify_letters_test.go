package audit

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/varint"
)

// lettersFor is a topic with dead letters for some offsets of partition 0.
func lettersFor(input string, offsets []int64) *source {
	s := &source{name: "letters", ranges: []Range{{0, int64(len(offsets))}}}
	s.read = func(_ context.Context, handle func(stretch) error) error {
		if len(offsets) == 0 {
			return nil
		}
		var builder batch.Builder
		for _, offset := range offsets {
			body := varint.Append(nil, -1, -1, 3)
			for _, text := range []string{spec.TopicHeader, input, spec.PartitionHeader, "0", spec.OffsetHeader, fmt.Sprint(offset)} {
				body = append(varint.Append(body, int64(len(text))), text...)
			}
			builder.Add(1, body, batch.None)
		}
		b := builder.Finish(1 << 20)
		b.Sign(batch.NoProducer, -1)
		return handle(stretch{Range: s.ranges[0], batches: []batch.Batch{b}})
	}
	return s
}

func TestDeadLettersMayLagTheOutput(t *testing.T) {
	const refusable = 3
	var records []record
	for offset, id := range []string{"a", "", "b", "refusable", "", "c", "d"} {
		records = append(records, record{Position: Position{0, int64(offset)}, time: 1000, id: id, payload: offset})
	}
	for name, c := range map[string]struct {
		output, letters []int64
		complete        bool
		want            string
	}{
		"all have arrived":        {[]int64{0, 2, 5, 6}, []int64{1, 3, 4}, false, "0 pending; "},
		"some lag":                {[]int64{0, 2, 5, 6}, []int64{1}, false, "2 pending; "},
		"all lag":                 {[]int64{0, 2, 5, 6}, nil, false, "3 pending; "},
		"none may lag":            {[]int64{0, 2, 5, 6}, []int64{1}, true, "0 pending; lost 0:3:-, lost 0:4:-"},
		"a later one arrived":     {[]int64{0, 2, 5, 6}, []int64{1, 4}, false, "0 pending; lost 0:3:-"},
		"it could not be refused": {[]int64{0, 2, 6}, []int64{1}, false, "2 pending; lost 0:5:-"},
	} {
		kept := slices.DeleteFunc(slices.Clone(records), func(r record) bool { return !slices.Contains(c.output, r.Offset) })
		j := rules{window: time.Hour, scope: pipeline.ScopeTopic}.job(t)
		j.Input = "in"
		v := &verification{
			job: j, config: VerifyConfig{Complete: c.complete, Listed: 5},
			input: topic{records}.source(false), output: topic{kept}.renumbered().source(false), deadLetters: lettersFor(j.Input, c.letters),
		}
		v.input.suspect = func(r *batch.Record) bool { return r.Offset == refusable }
		report, err := v.run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintf("%d pending; %s", report.Pending, spell(report)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
