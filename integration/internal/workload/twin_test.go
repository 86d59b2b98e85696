package workload

import (
	"encoding/json"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// deduplicate is the contract done with a map, from the records' own bytes.
func deduplicate(input []*kgo.Record, rules Rules) (written topics) {
	kept, deleted := map[string][]*kgo.Record{}, map[*kgo.Record]bool{}
	for _, r := range input {
		var event struct{ ID string }
		_ = json.Unmarshal(r.Value, &event) // a tombstone has no id
		near := func(other *kgo.Record) bool {
			inScope := rules.Scope == TopicScope
			if other.Partition == r.Partition {
				inScope = !deleted[other]
			}
			return inScope && (rules.Window == 0 || r.Timestamp.Sub(other.Timestamp).Abs() < rules.Window)
		}
		switch {
		case r.Value == nil:
			for _, other := range kept[string(r.Key)] {
				deleted[other] = deleted[other] || other.Partition == r.Partition
			}
			written[toOutput] = append(written[toOutput], r)
		case event.ID == "" && rules.DeadLetters.Name == "":
			written[toOutput] = append(written[toOutput], r)
		case event.ID == "":
			written[toDeadLetters] = append(written[toDeadLetters], setAside(r, rules.DeadLetters, "no_id_missing"))
		case len(r.Value) > OversizedBytes && rules.DeadLetters.Name != "":
			written[toDeadLetters] = append(written[toDeadLetters], setAside(r, rules.DeadLetters, "refused_too_large"))
		case !slices.ContainsFunc(kept[event.ID], near):
			kept[event.ID] = append(kept[event.ID], r)
			written[toOutput] = append(written[toOutput], r)
		case rules.Duplicates.Name != "":
			written[toDuplicates] = append(written[toDuplicates], setAside(r, rules.Duplicates, "duplicate"))
		}
	}
	return written
}

func setAside(r *kgo.Record, topic SideTopic, reason string) *kgo.Record {
	aside := *r
	aside.Partition %= topic.Partitions
	aside.Headers = append(slices.Clone(r.Headers),
		kgo.RecordHeader{Key: "kdedup.source.partition", Value: []byte(strconv.Itoa(int(r.Partition)))},
		kgo.RecordHeader{Key: ReasonHeader, Value: []byte(reason)})
	return &aside
}

// compact keeps the last record of each key in each partition, among those before an index.
func compact(input []*kgo.Record, before int) []*kgo.Record {
	type key struct {
		partition int32
		text      string
	}
	last := map[key]*kgo.Record{}
	for _, r := range input[:before] {
		last[key{r.Partition, string(r.Key)}] = r
	}
	clean := slices.DeleteFunc(slices.Clone(input[:before]), func(r *kgo.Record) bool {
		return last[key{r.Partition, string(r.Key)}] != r
	})
	return append(clean, input[before:]...)
}

// mixedStream has every shape, and a resend.
func mixedStream(partitions int32) *stream {
	s := testStream(Spec{
		Partitions: partitions, ValueSize: MinValueSize, Step: time.Second,
		Duplicates: 0.3, Scatter: true, Tombstones: 0.05, NoID: 0.03, Oversized: 0.03,
	}, 2000)
	s.resends = []resend{{span{1500, 1700}, 1250}}
	return s
}

var sideRules = Rules{
	Scope: TopicScope, Window: 5 * time.Minute, Duplicates: SideTopic{"duplicates", 2}, DeadLetters: SideTopic{"dead", 4},
}

func TestEveryShapePassesWhenItIsHandledRight(t *testing.T) {
	s := mixedStream(4)
	for _, scope := range []Scope{TopicScope, PartitionScope} {
		for _, rules := range []Rules{{}, sideRules} {
			rules.Scope = scope
			if got := judgeTopics(t, s, rules, deduplicate(records(s), rules)); got != (counts{}) {
				t.Errorf("under %+v: %+v", rules, got)
			}
		}
	}
}

func TestPlantedFaultsAmongTheShapesAreCounted(t *testing.T) {
	s := mixedStream(1)
	last := func(records []*kgo.Record, wanted shape) int {
		for i, r := range slices.Backward(records) {
			if seq, _ := Sequence(r); s.shape(seq) == wanted {
				return i
			}
		}
		panic("the stream lacks a shape")
	}
	take := func(w *topics, from route, wanted shape) *kgo.Record {
		i := last(w[from], wanted)
		r := w[from][i]
		w[from] = slices.Delete(w[from], i, i+1)
		return r
	}
	remove := func(from route, wanted shape) func(*topics) { return func(w *topics) { take(w, from, wanted) } }
	repeat := func(to route) func(*topics) { return func(w *topics) { w[to] = append(w[to], w[to][0]) } }
	swap := func(to route) func(*topics) { return func(w *topics) { slices.Reverse(w[to][:2]) } }
	for name, test := range map[string]struct {
		plant func(*topics)
		want  counts
	}{
		"tombstone lost":         {remove(toOutput, tombstone), counts{lost: 1}},
		"duplicate lost":         {remove(toDuplicates, plain), counts{lost: 1}},
		"no id lost":             {remove(toDeadLetters, noID), counts{lost: 1}},
		"oversized lost":         {remove(toDeadLetters, oversized), counts{lost: 1}},
		"duplicate twice":        {repeat(toDuplicates), counts{repeated: 1}},
		"dead letter twice":      {repeat(toDeadLetters), counts{repeated: 1}},
		"duplicates swapped":     {swap(toDuplicates), counts{reordered: 1}},
		"dead letters swapped":   {swap(toDeadLetters), counts{reordered: 1}},
		"wrong partition":        {func(w *topics) { w[toDuplicates][0].Partition++ }, counts{altered: 1}},
		"wrong source":           {func(w *topics) { w[toDuplicates][0].Headers[2].Value = []byte("9") }, counts{altered: 1}},
		"wrong reason":           {func(w *topics) { w[toDeadLetters][0].Headers[3].Value = nil }, counts{altered: 1}},
		"tombstone made empty":   {func(w *topics) { w[toOutput][last(w[toOutput], tombstone)].Value = []byte{} }, counts{altered: 1}},
		"kept and set aside too": {func(w *topics) { w[toDuplicates] = append(w[toDuplicates], w[toOutput][0]) }, counts{repeated: 1}},
		"new event as a duplicate": {func(w *topics) {
			w[toDuplicates] = append(w[toDuplicates], setAside(take(w, toOutput, plain), sideRules.Duplicates, "duplicate"))
			slices.SortFunc(w[toDuplicates], func(a, b *kgo.Record) int { return a.Timestamp.Compare(b.Timestamp) })
		}, counts{lost: 1}},
		"dead letter in the output": {func(w *topics) {
			w[toOutput] = append(w[toOutput], take(w, toDeadLetters, noID))
			slices.SortFunc(w[toOutput], func(a, b *kgo.Record) int { return a.Timestamp.Compare(b.Timestamp) })
		}, counts{misrouted: 1}},
	} {
		written := deduplicate(records(s), sideRules)
		test.plant(&written)
		if got := judgeTopics(t, s, sideRules, written); got != test.want {
			t.Errorf("%s: counted %+v, want %+v", name, got, test.want)
		}
	}
}

func TestATombstoneMustResetItsKey(t *testing.T) {
	s, rules := mixedStream(4), Rules{Scope: TopicScope}
	input := records(s)
	for _, r := range input {
		if r.Value == nil {
			r.Key = append(slices.Clip(r.Key), '!') // so that it resets nothing
		}
	}
	output := deduplicate(input, rules)[toOutput]
	for _, r := range output {
		r.Key = r.Key[:idEnd-idStart]
	}
	if got := judge(t, s, rules, output); got.lost == 0 || got != (counts{lost: got.lost}) {
		t.Errorf("counted %+v, want only losses", got)
	}
}

func TestARefusedRecordMustNotUseUpItsID(t *testing.T) {
	s, rules := mixedStream(4), Rules{Scope: TopicScope, DeadLetters: sideRules.DeadLetters}
	written := deduplicate(records(s), rules)
	written[toOutput] = slices.DeleteFunc(written[toOutput], func(r *kgo.Record) bool {
		seq, _ := Sequence(r)
		return s.shape(seq) == plain && s.shape(s.original(seq)) == oversized
	})
	if got := judgeTopics(t, s, rules, written); got.lost == 0 {
		t.Errorf("counted %+v, want losses", got)
	}
}

func TestCompactionExcusesOnlySupersededRecords(t *testing.T) {
	s, rules := mixedStream(4), sideRules
	rules.Scope = PartitionScope
	input := records(s)
	// The members read 500 records, and then the cleaner overtakes them.
	read := slices.Concat(input[:500], compact(input[500:], 1300))
	if got := judgeTopics(t, s, rules, deduplicate(read, rules)); got.lost == 0 {
		t.Errorf("judged as an input that is not compacted: %+v, want losses", got)
	}
	rules.Compacted = true
	if got := judgeTopics(t, s, rules, deduplicate(read, rules)); got != (counts{}) {
		t.Errorf("counted %+v", got)
	}
	survivors := compact(input, len(input))
	for i := 0; i < len(survivors); i += 200 {
		written := deduplicate(slices.Delete(slices.Clone(survivors), i, i+1), rules)
		if got := judgeTopics(t, s, rules, written); got != (counts{lost: 1}) {
			t.Errorf("without survivor %d: counted %+v, want 1 lost", i, got)
		}
	}
	// Originals that were compacted away undelivered, but whose ids stood.
	written := deduplicate(input, rules)
	written[toOutput] = slices.DeleteFunc(written[toOutput], func(r *kgo.Record) bool { return !slices.Contains(survivors, r) })
	if got := judgeTopics(t, s, rules, written); got.lost == 0 {
		t.Errorf("with drops whose originals were never delivered: counted %+v, want losses", got)
	}
}
