package main

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/workload"
	"github.com/kdedup/kdedup/integration/overlay"
)

func dealt(t *testing.T, o options) (names []string) {
	t.Helper()
	schedule, err := o.schedule()
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range schedule {
		names = append(names, kind.name)
	}
	return names
}

func TestEveryKindIsDealtBeforeAnyIsDealtAgain(t *testing.T) {
	count := len(allKinds())
	o := options{Seed: 7, Scope: workload.TopicScope, Faults: 2 * count}
	names := dealt(t, o)
	for round := range slices.Chunk(names, count) {
		if distinct := len(slices.Compact(slices.Sorted(slices.Values(round)))); distinct != count {
			t.Errorf("a round has %d of the %d kinds", distinct, count)
		}
	}
	if !slices.Equal(names, dealt(t, o)) {
		t.Error("one seed gave two schedules")
	}
	if o.Seed++; slices.Equal(names, dealt(t, o)) {
		t.Error("two seeds gave one schedule")
	}
}

func TestKindsAreChosenByName(t *testing.T) {
	got := dealt(t, options{Kinds: []string{"delay-*", "kill"}, Except: []string{"*-past-kill"}})
	slices.Sort(got)
	if want := []string{"delay-EndTxn", "delay-Fetch", "delay-Produce", "kill"}; !slices.Equal(got, want) {
		t.Errorf("dealt %v, want %v", got, want)
	}
	if got := dealt(t, options{Short: true}); len(got) != len(shortKinds) {
		t.Errorf("the short schedule is %v, want %v", got, shortKinds)
	}
	for _, o := range []options{{Kinds: []string{"kil"}}, {Except: []string{"["}}, {Kinds: []string{"drop-claim-*"}, Scope: workload.PartitionScope}} {
		if _, err := o.schedule(); err == nil {
			t.Errorf("%+v deals nothing that was meant, but is accepted", o)
		}
	}
}

// CI makes few of the scratch builds, so it would not notice that the source has moved from under the others.
func TestScratchEditsStillApply(t *testing.T) {
	t.Chdir("../..")
	for _, edits := range append(slices.Collect(maps.Values(broken)), skewedClock.edits, dyingCheckpoint.edits) {
		if _, err := overlay.Write(t.TempDir(), edits...); err != nil {
			t.Error(err)
		}
	}
	if _, err := overlay.Write(t.TempDir(), prepend(checkpointSource, "text that has gone", "")); err == nil {
		t.Error("an edit that cannot apply is accepted")
	}
}

func TestTheGuaranteeNamesEveryKind(t *testing.T) {
	text, err := os.ReadFile("../../docs/guarantee.md")
	if err != nil {
		t.Fatal(err)
	}
	quoted := regexp.MustCompile("`([a-z][\\w*-]+)`").FindAllSubmatch(text, -1)
	for _, kind := range allKinds() {
		if !slices.ContainsFunc(quoted, func(pattern [][]byte) bool { return kind.matches(string(pattern[1])) }) {
			t.Errorf("docs/guarantee.md does not name %s", kind.name)
		}
	}
}

func TestSilenceEndsOnlyWithRecordsWrittenAfterTheFault(t *testing.T) {
	w, ended := new(watcher), time.Now()
	hear := func(offset int64, seq int, after time.Duration) {
		headers := []kgo.RecordHeader{{Key: workload.SequenceHeader, Value: []byte(strconv.Itoa(seq))}}
		w.hear([]*kgo.Record{{Partition: 2, Offset: offset, Headers: headers}}, ended.Add(after))
	}
	w.measure(ended, cluster.Offsets{2: 100})
	hear(99, 500, time.Second)
	if !slices.Contains(w.behind(0), 2) {
		t.Error("a record from before the fault's end counts as flow")
	}
	hear(100, 501, 5*time.Second)
	hear(101, 502, 7*time.Second)
	if got := w.longestSilence(); got != 5*time.Second {
		t.Errorf("the longest silence is %v, want 5s", got)
	}
	if behind := w.behind(502); len(behind) != partitions-1 || slices.Contains(behind, 2) {
		t.Errorf("partitions %v are behind, want all but 2", behind)
	}
}
