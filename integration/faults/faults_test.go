package main

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/workload"
	"github.com/kdedup/kdedup/integration/overlay"
	"github.com/kdedup/kdedup/internal/fakekafka"
)

func dealt(t *testing.T, o options) (names []string) {
	t.Helper()
	schedule, err := o.schedule()
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range slices.Concat(schedule...) {
		names = append(names, kind.name)
	}
	return names
}

var (
	topicMode     = mode{Scope: workload.TopicScope, Tombstones: true, SideTopics: true}
	compactedMode = mode{Scope: workload.PartitionScope, Tombstones: true, SideTopics: true, Compacted: true, Backfill: true}
)

func distinct(names []string) int { return len(slices.Compact(slices.Sorted(slices.Values(names)))) }

func TestEveryKindIsDealtBeforeAnyIsDealtAgain(t *testing.T) {
	count := len(dealt(t, options{mode: topicMode}))
	o := options{Seed: 7, mode: topicMode, Faults: 2*count + 3}
	names := dealt(t, o)
	if len(names) != o.Faults {
		t.Errorf("dealt %d faults, want %d", len(names), o.Faults)
	}
	for deck := range slices.Chunk(names, count) {
		if distinct(deck) != len(deck) {
			t.Errorf("%d faults in a row are of %d kinds", len(deck), distinct(deck))
		}
	}
	if !slices.Equal(names, dealt(t, o)) {
		t.Error("one seed gave two schedules")
	}
	o.Seed++
	if slices.Equal(names, dealt(t, o)) {
		t.Error("two seeds gave one schedule")
	}
}

func TestTwoModesDealEveryKind(t *testing.T) {
	names := slices.Concat(dealt(t, options{mode: topicMode}), dealt(t, options{mode: compactedMode}))
	if got, want := distinct(names), len(allKinds()); got != want {
		t.Errorf("they deal %d kinds of %d", got, want)
	}
}

func TestOnlyCompatibleKindsArePaired(t *testing.T) {
	for seed := range uint64(20) {
		schedule, err := (&options{Seed: seed, mode: topicMode}).schedule()
		if err != nil {
			t.Fatal(err)
		}
		unpaired := 0
		for _, ro := range schedule {
			first, last := ro[0], ro[len(ro)-1]
			switch {
			case len(ro) == 1 && first.reach != everything:
				unpaired++
			case len(ro) == 1:
			case first.reach != oneMember, last.reach == everything, first.needsBroker && last.reach == oneBroker:
				t.Errorf("seed %d deals %v", seed, ro)
			case last.needsFlow && !first.needsFlow:
				t.Errorf("in %v of seed %d, the first can hold up the second", ro, seed)
			}
		}
		if unpaired > 2 {
			t.Errorf("seed %d leaves %d faults without the partner that they could have", seed, unpaired)
		}
	}
	schedule, err := (&options{mode: topicMode, Singly: true, Faults: 50}).schedule()
	if err != nil || len(schedule) != 50 {
		t.Errorf("50 faults, dealt singly, make %d rounds; error %v", len(schedule), err)
	}
}

func TestKindsAreChosenByName(t *testing.T) {
	got := dealt(t, options{Kinds: []string{"delay-*-log-*", "kill"}, Except: []string{"*-past-kill-*"}})
	slices.Sort(got)
	if want := []string{"delay-Produce-log-request", "delay-Produce-log-response", "kill"}; !slices.Equal(got, want) {
		t.Errorf("dealt %v, want %v", got, want)
	}
	for _, m := range []mode{topicMode, compactedMode} {
		if got := dealt(t, options{mode: m, Short: true}); len(got) != len(m.shortKinds()) {
			t.Errorf("the short schedule is %v, want %v", got, m.shortKinds())
		}
	}
	for _, o := range []options{{Kinds: []string{"kil"}}, {Except: []string{"["}}, {Kinds: []string{"*-inbox-*"}, mode: compactedMode}} {
		if _, err := o.schedule(); err == nil {
			t.Errorf("%+v deals nothing that was meant, but is accepted", o)
		}
	}
}

// CI makes few of the scratch builds, so it would not notice that the source has moved from under the others.
func TestScratchEditsStillApply(t *testing.T) {
	t.Chdir("../..")
	for _, edits := range append(slices.Collect(maps.Values(broken)), skewedClock.edits, spilling.edits, dyingCheckpoint.edits) {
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
	hear := func(partition int32, offset int64, seq int, after time.Duration) {
		headers := []kgo.RecordHeader{{Key: workload.SequenceHeader, Value: []byte(strconv.Itoa(seq))}}
		w.hear([]*kgo.Record{{Partition: partition, Offset: offset, Headers: headers}}, ended.Add(after))
	}
	w.measure(ended, cluster.Offsets{2: 100})
	hear(2, 99, 500, time.Second)
	for partition := range int32(partitions) {
		if partition != 2 {
			hear(partition, 0, 400, 3*time.Second)
		}
	}
	if got := w.longestSilence(ended.Add(4 * time.Second)); got != 4*time.Second {
		t.Errorf("with only a record from before the fault's end, the longest silence is %v, want 4s", got)
	}
	hear(2, 100, 501, 5*time.Second)
	hear(2, 101, 502, 7*time.Second)
	if got := w.longestSilence(ended.Add(7 * time.Second)); got != 5*time.Second {
		t.Errorf("the longest silence is %v, want 5s", got)
	}
	if behind := w.behind(501); len(behind) != partitions-1 || slices.Contains(behind, 2) {
		t.Errorf("partitions %v are behind, want all but 2", behind)
	}
}

func TestReadersDisagreeOverAMarker(t *testing.T) {
	fake, err := fakekafka.Start(kfake.NumBrokers(1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fake.Close)
	kafka := cluster.Connect(t, fake.ListenAddrs())
	kafka.CreateTopic(output, 1, nil)
	compare := func() error { return compareReaders(t.Context(), fake.ListenAddrs(), output, kafka.Ends(output)) }

	tombstone := &kgo.Record{Key: []byte("k"), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}}}
	kafka.Produce(output, kgo.StringRecord("a"), tombstone)
	if err := compare(); err != nil {
		t.Errorf("with plain records: %v", err)
	}
	kafka.Begin(output, kgo.StringRecord("b"))(kgo.TryCommit)
	if err := compare(); err == nil || !strings.Contains(err.Error(), "gets 4 records") {
		t.Errorf("with 3 records and a marker: %v", err)
	}
}

func TestFlippingAgainDamagesOnlyNewPages(t *testing.T) {
	path, flipped := filepath.Join(t.TempDir(), "pages"), flips{}
	if err := os.WriteFile(path, make([]byte, 1024), 0o600); err != nil {
		t.Fatal(err)
	}
	err := errors.Join(flipped.everyPage(path), os.Truncate(path, 2048), flipped.everyPage(path))
	content, readErr := os.ReadFile(path)
	if err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	for page := range slices.Chunk(content, 512) {
		if slices.Max(page) == 0 {
			t.Error("a page is sound")
		}
	}
}
