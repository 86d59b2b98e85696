package audit

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline"
)

func (r rules) scan(t *testing.T, in topic) *ScanReport {
	t.Helper()
	report, err := r.job(t).scan(t.Context(), in.source(false), 1)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// byArrival interleaves the partitions by the latest time that each has reached.
func (t topic) byArrival() []record {
	arrivals := map[Position]int64{}
	for _, records := range t {
		var latest int64
		for _, r := range records {
			latest = max(latest, r.time)
			arrivals[r.Position] = latest
		}
	}
	order := slices.Concat(t...)
	slices.SortStableFunc(order, func(a, b record) int { return cmp.Compare(arrivals[a.Position], arrivals[b.Position]) })
	return order
}

func TestScanCountsWhatANaiveRunDrops(t *testing.T) {
	eachWorld(t, 80, func(t *testing.T, w *world) {
		order := w.in.byArrival()
		var noID, tombstones int64
		for _, r := range order {
			if r.tombstone {
				tombstones++
			} else if r.id == "" {
				noID++
			}
		}
		_, duplicates := w.run(w.in, order)
		_, copies := rules{dedup.Forever, w.scope}.run(w.in, order)
		r := w.scan(t, w.in)
		got := [...]int64{r.Records, r.Duplicates, r.NoID, r.Tombstones, r.Gaps.Copies}
		if want := [...]int64{int64(len(order)), duplicates, noID, tombstones, copies}; got != want {
			t.Fatalf("records, duplicates, no id, tombstones and copies are %v, want %v", got, want)
		}
		all, err := dedup.ParseWindow(r.Gaps.WindowAll)
		if _, caught := (rules{all, w.scope}).run(w.in, order); err != nil || caught != copies {
			t.Fatalf("the window %q catches %d of %d copies (%v)", r.Gaps.WindowAll, caught, copies, err)
		}
	})
}

func TestScanDescribesTheCopies(t *testing.T) {
	in := make(topic, 2)
	for i := range 200 {
		event := record{time: epoch + int64(i)*1000, id: fmt.Sprint(i)}
		again := event
		again.time += 500
		in[0] = append(in[0], event, again)
	}
	in[1] = []record{{time: epoch + 207_500, id: "7", payload: 1}}
	r := rules{time.Hour, pipeline.ScopeTopic}.scan(t, in.renumbered())
	got := fmt.Sprint(r.Duplicates, r.CrossPartition, r.OtherPayload, r.Gaps, r.MostRepeated)
	if want := "201 1 1 {201 [{1s 200} {3s 0} {10s 0} {30s 0} {1m0s 0} {3m0s 0} {10m0s 1}] 501ms 4m0s} [{[] 3 0:14}]"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if n := r.Needs; !n.Extrapolated || n.IDs < 4400 || n.IDs > 4600 {
		t.Errorf("an id a second for 75 minutes needs %+v", n)
	}
	if n := (rules{40 * time.Second, pipeline.ScopeTopic}).scan(t, in.renumbered()).Needs; n.Extrapolated || n.IDs < 49 || n.IDs > 52 {
		t.Errorf("an id a second for 50 seconds needs %+v", n)
	}
}

func TestOneHotID(t *testing.T) {
	const count, perWindow = 8 * slotsHeld, 2
	in, out := topic{make([]record, count)}, topic{nil}
	for i := range in[0] {
		if in[0][i] = (record{time: epoch + int64(i), id: "hot"}); i%perWindow == 0 {
			out[0] = append(out[0], in[0][i])
		}
	}
	rules := rules{perWindow * time.Millisecond, pipeline.ScopeTopic}
	if r := rules.scan(t, in.renumbered()); r.Duplicates != count-count/perWindow || r.MostRepeated[0].Records != count {
		t.Errorf("the scan finds %d duplicates and %v", r.Duplicates, r.MostRepeated)
	}
	wantRight(t, rules.verify(t, in.renumbered(), out.renumbered(), VerifyConfig{Complete: true}))
}
