package sample

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/varint"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
	"github.com/kdedup/kdedup/pipeline/security"
)

const someTime = 1_798_000_000_000

// rig is a sample of one compacted partition, with a window of an hour.
type rig struct {
	*Sample
	t    *testing.T
	next int64
}

func newRig(t *testing.T, parts string) *rig {
	rule, err := identity.ParseRule(strings.Fields(parts), security.Registry{}, slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	job := &spec.Job{Input: "in", Window: time.Hour}
	subject := Subject{Job: job, Rule: rule, Topic: wire.Topic{Name: "in", Partitions: 1}, PerPartition: true, FindStates: true}
	return &rig{Sample: newSample(t.Context(), subject), t: t}
}

// write takes an empty value for a tombstone.
func (r *rig) write(timestamp int64, key, value string) {
	body := varint.AppendBytes(nil, []byte(key))
	if value == "" {
		body = varint.Append(body, -1)
	} else {
		body = varint.AppendBytes(body, []byte(value))
	}
	var builder batch.Builder
	builder.Add(timestamp, varint.Append(body, 0), batch.None) // with no headers
	b := builder.Finish(1 << 20)
	b.Sign(batch.Producer{}, 0)
	err := b.Each(0, func(record *batch.Record) error {
		record.Offset = r.next
		return r.add(0, record)
	})
	if err != nil {
		r.t.Fatal(err)
	}
	r.next++
}

// play writes each key's values of the field x, which are separated by spaces. A bar begins the next key, and - is a
// tombstone. With {x} and {n} in it, the template says what else a value holds: the same, or the record's offset.
func (r *rig) play(template, script string) {
	for k, values := range strings.Split(script, "|") {
		key := fmt.Sprint("d", k)
		for x := range strings.FieldsSeq(values) {
			value := fmt.Sprintf(`{"x":%q,"device":%q%s}`, x, key, template)
			value = strings.NewReplacer("{x}", x, "{n}", fmt.Sprint(r.next)).Replace(value)
			if x == "-" {
				value = ""
			}
			r.write(someTime, key, value)
		}
	}
}

func (r *rig) report() string {
	var text strings.Builder
	r.Report(slog.New(slog.NewTextHandler(&text, nil)))
	return text.String()
}

func TestStatesAreToldFromEvents(t *testing.T) {
	const bare, same, fresh = ``, `,"body":"of {x}"`, `,"sent":{n}`
	for _, c := range []struct {
		name, template, script string
		state                  bool
	}{
		{"a word that returns", bare, "open shut open | open shut open | open shut open", true},
		{"a word that returns in one key", fresh, "open shut open | open | shut", true},
		{"a word that has not returned yet", same, "open shut | open shut", true},
		{"words after compaction", bare, "open | shut | open | open", true},
		{"a switch", bare, "true false | false true", true},
		{"a bit", bare, "0 1 0 1 | 0 1 | 0", true},
		{"codes that return", fresh, "1 2 1 | 1 2 1 | 1 2", true},
		{"codes in a circle", same, "1 2 3 1 2 3 1 2 3 1 2 3 1 2 3 1 2 3 1 | 1 2 3 1 2 3 1 2 3 1 2 3 1 2 3 1 2 3 1", true},
		{"a level", fresh, "20.5 19 21 -3 | 21 20.5 19 | 19 -3", true},
		{"numbered words", bare, "gear2 gear1 gear3 | gear3 gear2", true},
		{"an owner", fresh, "7f3a9 b21c4 7f3a9 | b21c4 7f3a9 b21c4", true},

		{"events with stale retries", bare, "e1 e2 e1 | e3 e4 e3 | e5 e6 e5", false},
		{"events named by words", bare, "a b a | c d c", false},
		{"events of one key", bare, "a b a b", false},
		{"events that keys share", same, "e1 e2 e1 | e1 e2 e1", false},
		{"random numbers that keys share", bare, "91827364 55512345 10293847 | 91827364 55512345 10293847", false},
		{"sequence numbers", bare, "0 1 2 | 0 1 2 | 0 1", false},
		{"the first two sequence numbers", bare, "0 1 | 0 1 | 0", false},
		{"sequence numbers after compaction", bare, "1 | 1 | 2 | 1", false},
		{"sequence numbers with a retry", bare, "1 2 1 | 1 | 1", false},
		{"sequence numbers with retries that are identical", same, "1 2 1 | 1 2 1 | 1 2 1", false},
		{"sequence numbers with retries that are not", fresh, "1 2 3 1 4 | 1 2 1 3 | 1 2 3", false},
		{"sequence numbers sent twice over", fresh, "1 2 3 1 2 3 | 1 2 1 2", false},
		{"sequence numbers that begin again", bare, "1 2 - 1 | 1 2 - 1", false},
		{"versions", bare, "v9 v10 v11 | v9 v10 v11", false},
		{"numbers after a hyphen", bare, "rev-1 rev-2 rev-3 | rev-1 rev-2 rev-3", false},
		{"times out of order", bare, "08:02 08:01 08:00 | 08:02 08:01 08:00", false},
		{"no record", bare, "", false},
	} {
		for _, rule := range []string{"key json:x", "json:x json:device"} {
			r := newRig(t, rule)
			r.play(c.template, c.script)
			err := r.CheckStates()
			if (err != nil) != c.state || c.state && !strings.Contains(err.Error(), "--id json:x seems") {
				t.Errorf("%s, under %s: got %v", c.name, rule, err)
			}
		}
	}
}

func TestEveryPartCounts(t *testing.T) {
	for rule, state := range map[string]bool{
		"key json:x json:body": true, "key json:site json:x": true, "json:x": true, "key json:site": true,
		"key json:x json:sent": false, "json:site json:sent": false, "json:site": false, "json:device": false,
	} {
		r := newRig(t, rule)
		r.play(`,"body":"of {x}","site":"north","sent":{n}`, "open shut open | open shut open")
		if err := r.CheckStates(); (err != nil) != state {
			t.Errorf("under %s: got %v", rule, err)
		}
	}
}

func TestAKeyMayBeTheEventsID(t *testing.T) {
	r := newRig(t, "json:x json:device")
	r.play("", "web web | web | app | app")
	if err := r.CheckStates(); err != nil {
		t.Error(err)
	}
}

// Each key counts up, and up to a third of the records are followed by an earlier one that was sent again.
func TestBusyKeys(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		counters, levels := newRig(t, "key json:seq"), newRig(t, "key json:level")
		keys, retries := 2+random.IntN(100), random.Float64()/3
		next := map[string]int{}
		for n := range int64(1000) {
			key := fmt.Sprint("k", random.IntN(keys))
			next[key]++
			value := fmt.Sprintf(`{"seq":%d,"level":%d,"sent":%d}`, next[key], random.IntN(3+int(seed)), n)
			counters.write(someTime+n, key, value)
			levels.write(someTime+n, key, value)
			if random.Float64() < retries {
				counters.write(someTime+n, key, fmt.Sprintf(`{"seq":%d}`, 1+random.IntN(next[key])))
			}
		}
		if counted, level := counters.CheckStates(), levels.CheckStates(); counted != nil || level == nil {
			t.Errorf("seed %d: got %v for the counter, and %v for the level", seed, counted, level)
		}
	}
}

func TestARetryShowsByItsOldTimestamp(t *testing.T) {
	r := newRig(t, "key json:seq")
	for _, seq := range []int64{1, 2, 1} {
		for _, key := range []string{"a", "b"} {
			r.write(someTime+seq, key, fmt.Sprintf(`{"seq":%d}`, seq))
		}
	}
	if err := r.CheckStates(); err != nil {
		t.Error(err)
	}
}

func TestReport(t *testing.T) {
	for _, c := range []struct {
		name, rule, template, script string
		want                         string
		warnings                     int
	}{
		{"copies", "json:x", "", "a a b c", "would_drop=25.0%", 0},
		{"a tombstone resets its key", "json:x", "", "a - a - a a", "would_drop=25.0%", 0},
		{"another key's tombstone", "json:x", "", "a | - | a", "would_drop=50.0%", 0},
		{"one id on many events", "json:x", `,"n":{n}`, "a un un un un un un", "id=un values=5", 1},
		{"one event many times", "json:x", "", "a un un un un un un", "would_drop=71.4%", 0},
		{"a comma", "json:device,json:x", "", "a b", "write --id json:device --id json:x", 1},
		{"a lone key that goes back", "key json:x", "", "on off on off on off on", "returns=5", 1},
	} {
		r := newRig(t, c.rule)
		r.play(c.template, c.script)
		if got := r.report(); !strings.Contains(got, c.want) || strings.Count(got, "WARN") != c.warnings {
			t.Errorf("%s: want %q and %d warnings in\n%s", c.name, c.want, c.warnings, got)
		}
	}
}

func TestARuleThatFindsOnlyTheNilUUIDIsRight(t *testing.T) {
	for rule, right := range map[string]bool{
		"json:x": true, "key json:x": true, "json:absent,json:x": true,
		"json:null": false, "json:x json:absent": false, "json:absent json:x": false,
	} {
		r := newRig(t, rule)
		r.play(`,"null":null`, "00000000-0000-0000-0000-000000000000")
		if err := r.CheckIDs(); (err == nil) != right || strings.Contains(r.report(), "nil UUID") != right {
			t.Errorf("under %s: got %v and\n%s", rule, err, r.report())
		}
	}
}

func TestTombstonesMayLieBetweenTheTwoReads(t *testing.T) {
	for script, want := range map[string]string{"a": "would_drop=50.0%", "a | -": "would_drop=0.0%"} {
		r := newRig(t, "json:x")
		r.play("", script)
		r.next += 1000
		r.drops.passOver(0, r.next)
		r.play("", "a")
		if got := r.report(); !strings.Contains(got, want) {
			t.Errorf("after %q: want %q in\n%s", script, want, got)
		}
	}
}

func TestTimes(t *testing.T) {
	for _, c := range []struct {
		timestamps []int64
		want       string
		warnings   int
		refused    bool
	}{
		{[]int64{someTime, someTime + 1}, "would_drop=50.0% no_id=0.0%\n", 0, false},
		{[]int64{someTime / 1e3, someTime/1e3 + 3600}, "would_drop=0.0% no_id=0.0% timestamps_in=seconds\n", 0, false},
		{[]int64{someTime * 1e3, (someTime + 60_000) * 1e3}, "would_drop=50.0% no_id=0.0% timestamps_in=microseconds\n", 0, false},
		{[]int64{someTime, someTime * 1e6}, "timestamps_in=milliseconds,nanoseconds\n", 0, false},
		{[]int64{16, 17}, "share=100.0% example=17", 1, false},
		{[]int64{someTime, someTime * 100}, "share=50.0% example=179800000000000", 1, false},
		{[]int64{someTime, -1}, "no timestamp", 1, false},
		{[]int64{-1, 0, -5}, "no timestamp", 1, true},
	} {
		r := newRig(t, "json:id")
		for _, timestamp := range c.timestamps {
			r.write(timestamp, "k", `{"id":1}`)
		}
		if got := r.report(); !strings.Contains(got, c.want) || strings.Count(got, "WARN") != c.warnings {
			t.Errorf("%v: want %q and %d warnings in\n%s", c.timestamps, c.want, c.warnings, got)
		}
		if err := r.CheckTimes(); (err != nil) != c.refused {
			t.Errorf("%v: got %v", c.timestamps, err)
		}
		r.subject.Job.Window = dedup.Forever
		if err, got := r.CheckTimes(), r.report(); err != nil || strings.Contains(got, "WARN") {
			t.Errorf("%v, with no window: got %v and\n%s", c.timestamps, err, got)
		}
	}
}
