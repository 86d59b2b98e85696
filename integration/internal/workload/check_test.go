package workload

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

type counts struct{ lost, displaced, repeated, altered, reordered, foreign, misrouted int }

func judge(t *testing.T, s *stream, rules Rules, output []*kgo.Record) counts {
	t.Helper()
	return judgeTopics(t, s, rules, topics{toOutput: output})
}

// topics are the records of the output and the side topics.
type topics [routes][]*kgo.Record

func judgeTopics(t *testing.T, s *stream, rules Rules, written topics) counts {
	t.Helper()
	c := newChecker(s, rules)
	for to, records := range written {
		for _, r := range records {
			c.observe(route(to), r)
		}
	}
	r := c.finish()
	got := counts{
		r.Lost.Count, r.Displaced.Count, r.Repeated.Count, r.Altered.Count, r.Reordered.Count, r.Foreign.Count, r.Misrouted.Count,
	}
	if (r.Err() == nil) != (got == counts{}) {
		t.Errorf("counts are %+v, but the error is %v", got, r.Err())
	}
	return got
}

func TestOutputPassesUnderItsOwnRulesOnly(t *testing.T) {
	s := testStream(Spec{ValueSize: MinValueSize, Duplicates: 0.5, Scatter: true, Step: time.Second}, 5000)
	input := records(s)
	all := []Rules{
		{Scope: TopicScope}, {Scope: TopicScope, Window: time.Minute},
		{Scope: PartitionScope}, {Scope: PartitionScope, Window: time.Minute},
	}
	for _, made := range all {
		output := deduplicate(input, made)[toOutput]
		for _, judged := range all {
			if got := judge(t, s, judged, output); (got == counts{}) != (made == judged) {
				t.Errorf("made under %v and judged under %v: %+v", made, judged, got)
			}
		}
	}
}

func TestAnEarlyStopIsJudgedUpToWhatWasHandled(t *testing.T) {
	s := testStream(Spec{Partitions: 1}, 10)
	for handled, want := range map[int64]struct{ lost, foreign int }{4: {0, 1}, 5: {0, 0}, 6: {1, 0}} {
		c := newChecker(s, Rules{Scope: TopicScope})
		c.handled = []int64{handled}
		for _, r := range records(s)[:5] {
			c.observe(toOutput, r)
		}
		if r := c.finish(); r.Lost.Count != want.lost || r.Foreign.Count != want.foreign || r.Input != int(handled) {
			t.Errorf("5 records out of %d handled: %v", handled, r)
		}
	}
}

func TestPlantedFaultsAreCounted(t *testing.T) {
	// Records 0 to 9 are distinct events, 10 is a copy of 3, and 11 is aborted.
	s := testStream(Spec{Partitions: 1, NoKey: true}, 12)
	s.resends = []resend{{span{10, 11}, 3}}
	s.aborts = []span{{11, 12}}
	whole := []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}
	for _, test := range []struct {
		name   string
		output []int
		alter  func(last *kgo.Record)
		want   counts
	}{
		{"none", whole, nil, counts{}},
		{"empty output", nil, nil, counts{lost: 11}},
		{"first lost", whole[1:], nil, counts{lost: 1}},
		{"last lost", whole[:9], nil, counts{lost: 1}},
		{"both copies lost", []int{0, 1, 2, 4, 5, 6, 7, 8, 9}, nil, counts{lost: 2}},
		{"later copy wins", []int{0, 1, 2, 4, 5, 6, 7, 8, 9, 10}, nil, counts{displaced: 1}},
		{"copy kept", append(whole[:10:10], 10), nil, counts{repeated: 1}},
		{"delivered twice", append(whole[:10:10], 7, 8, 9), nil, counts{repeated: 3}},
		{"swapped", []int{0, 1, 2, 3, 5, 4, 6, 7, 8, 9}, nil, counts{reordered: 1}},
		{"aborted", append(whole[:10:10], 11), nil, counts{foreign: 1}},
		{"never sent", append(whole[:10:10], 12), nil, counts{foreign: 1}},
		{"no headers", whole, func(r *kgo.Record) { r.Headers = nil }, counts{foreign: 1, lost: 1}},
		{"null key made empty", whole, func(r *kgo.Record) { r.Key = []byte{} }, counts{altered: 1}},
		{"value", whole, func(r *kgo.Record) { r.Value[300] ^= 1 }, counts{altered: 1}},
		{"header value", whole, func(r *kgo.Record) { r.Headers[0].Value = nil }, counts{altered: 1}},
		{"header order", whole, func(r *kgo.Record) { slices.Reverse(r.Headers) }, counts{altered: 1}},
		{"timestamp", whole, func(r *kgo.Record) { r.Timestamp = r.Timestamp.Add(time.Millisecond) }, counts{altered: 1}},
		{"partition", whole, func(r *kgo.Record) { r.Partition++ }, counts{altered: 1}},
	} {
		t.Run(test.name, func(t *testing.T) {
			output := pickRecords(s, test.output)
			if test.alter != nil {
				test.alter(output[len(output)-1])
			}
			if got := judge(t, s, Rules{Scope: TopicScope}, output); got != test.want {
				t.Errorf("counted %+v, want %+v", got, test.want)
			}
		})
	}
}

func pickRecords(s *stream, seqs []int) (picked []*kgo.Record) {
	for _, seq := range seqs {
		r := new(kgo.Record)
		s.fill(r, seq)
		picked = append(picked, r)
	}
	return picked
}

// oneEvent is a stream of copies of record 0.
func oneEvent(spec Spec, sent int) *stream {
	s := testStream(spec, sent)
	for seq := 1; seq < sent; seq++ {
		s.resends = append(s.resends, resend{span{seq, seq + 1}, 0})
	}
	return s
}

func TestADroppedCopyDoesNotExtendTheWindow(t *testing.T) {
	s := oneEvent(Spec{Step: 40 * time.Second}, 5)
	for _, test := range []struct {
		window time.Duration
		output []int
		want   counts
	}{
		{time.Minute, []int{0, 2, 4}, counts{}},
		{time.Minute, []int{0}, counts{lost: 3}},
		{time.Minute, []int{0, 3}, counts{displaced: 1}},
		{time.Minute, []int{0, 2, 3}, counts{repeated: 1}},
		{80 * time.Second, []int{0, 2, 4}, counts{}},
		{80*time.Second + time.Millisecond, []int{0, 2, 4}, counts{repeated: 2}},
	} {
		if got := judge(t, s, Rules{Scope: TopicScope, Window: test.window}, pickRecords(s, test.output)); got != test.want {
			t.Errorf("window %v, output %v: counted %+v, want %+v", test.window, test.output, got, test.want)
		}
	}
}

func TestEitherCopyMayWinBetweenPartitions(t *testing.T) {
	s := oneEvent(Spec{Partitions: 1000, Scatter: true}, 2)
	if s.partition(0, 0) == s.partition(1, 0) {
		t.Fatal("the copies share a partition")
	}
	later := pickRecords(s, []int{1})
	if got := judge(t, s, Rules{Scope: TopicScope}, later); got != (counts{}) {
		t.Errorf("topic scope counted %+v", got)
	}
	if got := judge(t, s, Rules{Scope: PartitionScope}, later); got != (counts{lost: 1}) {
		t.Errorf("partition scope counted %+v, want 1 lost", got)
	}
}

func TestAnAbortedOriginalDoesNotExcuseADrop(t *testing.T) {
	s := oneEvent(Spec{}, 2)
	s.aborts = []span{{0, 1}}
	if got := judge(t, s, Rules{Scope: TopicScope}, nil); got != (counts{lost: 1}) {
		t.Errorf("counted %+v, want 1 lost", got)
	}
}
