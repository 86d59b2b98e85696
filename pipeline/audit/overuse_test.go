package audit

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// underOneID deals records with the id "unset" to the partitions in turn, so many milliseconds apart.
func underOneID(count, partitions int, apart int64, payload func(n int) int) topic {
	in := make(topic, partitions)
	for n := range count {
		in[n%partitions] = append(in[n%partitions], record{time: epoch + int64(n)*apart, id: "unset", payload: payload(n)})
	}
	return in.renumbered()
}

func distinct(n int) int { return n }

func (t topic) without(dropped func(record) bool) topic {
	t = t.clone()
	for p := range t {
		t[p] = slices.DeleteFunc(t[p], dropped)
	}
	return t.renumbered()
}

func TestScanPredictsOveruse(t *testing.T) {
	partition := rules{time.Minute, pipeline.ScopePartition}
	for _, c := range []struct {
		name  string
		rules rules
		limit pipeline.Copies
		in    topic
		want  string // duplicates, records with no id, and the overused ids
	}{
		{"the default", aMinute, 0, underOneID(3000, 2, 1, distinct), "1000 1999 [{[] 3000 0:0 1000 false}]"},
		{"no limit", aMinute, pipeline.Unlimited, underOneID(3000, 2, 1, distinct), "2999 0 []"},
		{"just short", aMinute, 100, underOneID(100, 1, 1, distinct), "99 0 []"},
		{"just there", aMinute, 100, underOneID(101, 1, 1, distinct), "100 0 [{[] 101 0:0 100 false}]"},
		{"partitions count together", partition, 100, underOneID(200, 4, 1, distinct), "100 96 [{[] 200 0:0 100 false}]"},
		{"identical copies", aMinute, 100, underOneID(500, 2, 1, func(int) int { return 7 }), "499 0 []"},
		{"a few variants", aMinute, 100, underOneID(500, 2, 1, func(n int) int { return n % 8 }), "499 0 []"},
		{"more variants", aMinute, 100, underOneID(500, 2, 1, func(n int) int { return n % 9 }), "100 399 [{[] 500 0:0 100 false}]"},
		{"a few variants after one more", aMinute, 100, underOneID(500, 2, 1, func(n int) int { return min(n, 1) * (1 + n%8) }), "499 0 []"},
		{"each event sent twice", aMinute, 100, underOneID(500, 1, 1, func(n int) int { return n / 2 }), "198 301 [{[] 500 0:0 198 false}]"},
		{"too few in any window", aMinute, 100, underOneID(600, 1, 1000, distinct), "590 0 []"},
	} {
		j := c.rules.job(t)
		j.MaxCopies = Config{MaxCopies: c.limit}.withDefaults().MaxCopies
		r, err := j.scan(t.Context(), c.in.source(false), 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(r.Duplicates, r.NoIDBy["overused"], r.Overused.Listed); got != c.want || r.NoID != r.NoIDBy["overused"] {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestVerifyJudgesAnOverusedIDByValue(t *testing.T) {
	in := underOneID(200, 2, 10, distinct)
	in[0] = append(in[0], record{time: epoch + 3000, id: "unset", payload: 2}, record{time: epoch + 3000, id: "unset", payload: 150})
	in = in.renumbered()
	isRetry := func(r record) bool { return r.time == epoch+3000 }
	twice := in.clone()
	twice[1] = append(twice[1], twice[1][5])
	few := underOneID(6, 2, 10, distinct)
	listed := groupAt(spec.Definition{Overused: []dedup.ID{dedup.AppendID(nil, []byte("unset"))}}, few.ends()...)
	atEnd := groupAt(spec.Definition{}, in.ends()...)
	first := time.UnixMilli(epoch).UTC()
	for _, c := range []struct {
		name           string
		in, out        topic
		group          groupState
		lost, repeated int64
		repair         *Repair
	}{
		{"only the first is kept", in, in.without(func(r record) bool { return r.payload > 0 }), atEnd, 199, 0, &Repair{first, true}},
		{"a run has found it", in, in.without(func(r record) bool { return r.payload > 0 && r.time <= epoch+500 }), atEnd, 49, 0, &Repair{first, true}},
		{"a later one is missing", in, in.without(func(r record) bool { return r.payload == 151 }), atEnd, 1, 0, &Repair{first.Add(time.Second), true}},
		{"all are kept", in, in, atEnd, 0, 0, nil},
		{"the retries are dropped", in, in.without(isRetry), atEnd, 0, 0, nil},
		{"one is delivered twice", in, twice.renumbered(), atEnd, 0, 1, nil},
		{"the group lists it", few, few, listed, 0, 0, nil},
		{"the group lists it, and has lost one", few, few.without(func(r record) bool { return r.payload == 3 }), listed, 1, 0, &Repair{first, false}},
	} {
		j := aMinute.job(t)
		j.MaxCopies = 50
		r := runVerification(t, &verification{job: j, group: c.group, input: c.in.source(false), output: c.out.source(false)})
		want := []OverusedID{{Records: r.InputRecords, Lost: c.lost, KnownToGroup: len(c.group.overused) > 0}}
		if r.Lost.Count != c.lost || r.Faults != c.lost+c.repeated || r.Late.Count > 0 || !r.Whole ||
			asJSON(r.Repair) != asJSON(c.repair) || asJSON(r.Overused.Listed) != asJSON(want) {
			t.Errorf("%s: want %d lost, %d repeated and the repair %v; got %s", c.name, c.lost, c.repeated, c.repair, asJSON(r))
		}
	}
}
