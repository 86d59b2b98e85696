package audit

import (
	"cmp"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/spill"
	"github.com/kdedup/kdedup/pipeline/internal/varint"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// record is a test's own idea of one. An empty key is null, and an empty id is none.
type record struct {
	Position
	time      int64
	key, id   string
	payload   int
	tombstone bool
}

func (r record) content() record {
	r.Offset = 0
	return r
}

func (r record) body() (body []byte) {
	value := fmt.Sprintf(`{"id":%q,"n":%d}`, r.id, r.payload)
	if r.tombstone {
		value = ""
	}
	for _, text := range []string{r.key, value} {
		body = append(varint.Append(body, int64(cmp.Or(len(text), -1))), text...)
	}
	return varint.Append(body, 0)
}

// topic is records by partition.
type topic [][]record

func (t topic) clone() topic {
	t = slices.Clone(t)
	for p := range t {
		t[p] = slices.Clone(t[p])
	}
	return t
}

// renumbered gives the records of an output their own offsets.
func (t topic) renumbered() topic {
	t = t.clone()
	for p := range t {
		for i := range t[p] {
			t[p][i].Position = Position{int32(p), int64(i)}
		}
	}
	return t
}

// source serves the topic in small batches. With compacted, it holds offset 0 on, and otherwise its first record's.
func (t topic) source(compacted bool) *source {
	s := &source{name: "topic", topic: wire.Topic{Replication: 3}, compacted: compacted, ranges: make([]Range, len(t))}
	var stretches []stretch
	for p, records := range t {
		if len(records) > 0 {
			if s.ranges[p].To = records[len(records)-1].Offset + 1; !compacted {
				s.ranges[p].From = records[0].Offset
			}
		}
		for from := s.ranges[p].From; len(records) > 0; {
			var builder batch.Builder
			base, next := records[0].Offset, records[0].Offset
			for ; len(records) > 0 && records[0].Offset == next && next < base+7; records, next = records[1:], next+1 {
				builder.Add(records[0].time, records[0].body(), batch.None)
			}
			b := builder.Finish(1 << 20)
			binary.BigEndian.PutUint64(b, uint64(base))
			b.Sign(batch.NoProducer, -1)
			stretches, from = append(stretches, stretch{partition: int32(p), Range: Range{from, next}, batches: []batch.Batch{b}}), next
		}
	}
	s.read = func(_ context.Context, handle func(stretch) error) (err error) {
		for i := 0; err == nil && i < len(stretches); i++ {
			st := stretches[i]
			if st.From = max(st.From, s.ranges[st.partition].From); st.From < st.To {
				err = handle(st)
			}
		}
		return err
	}
	return s
}

// rules are what a run is told.
type rules struct {
	window time.Duration
	scope  pipeline.Scope
}

func (r rules) job(t *testing.T) *job {
	t.Helper()
	config := Config{Input: "topic", ID: []string{"json:id"}, Window: r.window, Scope: r.scope, TempDir: t.TempDir()}
	j, err := newJob(t.Context(), config, spill.Limits{Block: 1024, Sort: 4096, FanIn: 3})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(j.space.Close)
	return j
}

// excuses is the contract: whether a record may be dropped for a kept one. Both have their input offsets.
func (r rules) excuses(in topic, kept, dropped record) bool {
	switch {
	case dropped.id == "" || kept.id != dropped.id || max(kept.time-dropped.time, dropped.time-kept.time) >= r.window.Milliseconds():
		return false
	case kept.Partition != dropped.Partition:
		return r.scope == pipeline.ScopeTopic
	}
	return kept.Offset < dropped.Offset && !slices.ContainsFunc(in[dropped.Partition][kept.Offset:dropped.Offset], func(between record) bool {
		return between.tombstone && between.key != "" && between.key == dropped.key
	})
}

// run is the naive deduplicator. The records that it keeps have their input offsets.
func (r rules) run(in topic, order []record) (kept topic, dropped int64) {
	kept = make(topic, len(in))
	byID := map[string][]record{}
	for _, next := range order {
		if slices.ContainsFunc(byID[next.id], func(k record) bool { return r.excuses(in, k, next) }) {
			dropped++
		} else if kept[next.Partition] = append(kept[next.Partition], next); next.id != "" {
			byID[next.id] = append(byID[next.id], next)
		}
	}
	return kept, dropped
}

// world is a random input, and a right output of it.
type world struct {
	rules
	rng      *rand.Rand
	in, kept topic
}

const (
	epoch = 1_700_000_000_000
	steps = 300 // of a world
)

// newWorld makes events with copies both identical and restamped, whole replays, a hot id, tombstones, records with
// no id and times out of order. Timestamps stay within jitter of the stream's, but for identical copies.
func newWorld(seed uint64, jitter int64) *world {
	rng := rand.New(rand.NewPCG(seed, 1))
	w := &world{rng: rng, in: make(topic, 1+rng.IntN(3)), rules: rules{
		window: []time.Duration{5 * time.Millisecond, 60 * time.Millisecond, time.Hour, dedup.Forever}[rng.IntN(4)],
		scope:  []pipeline.Scope{pipeline.ScopeTopic, pipeline.ScopePartition}[rng.IntN(2)],
	}}
	var order []record
	add := func(r record) {
		r.Offset = int64(len(w.in[r.Partition]))
		w.in[r.Partition], order = append(w.in[r.Partition], r), append(order, r)
	}
	deletes := rng.IntN(2) == 0
	for i := range steps {
		r := record{time: epoch + int64(2*i) + rng.Int64N(jitter+1), key: []string{"", "a", "b", "c"}[rng.IntN(4)], payload: i}
		r.Partition = rng.Int32N(int32(len(w.in)))
		switch dice := rng.IntN(100); {
		case dice < 55 || i < 10:
			r.id = fmt.Sprint("event ", i)
		case dice < 62:
			r.id = "hot"
		case dice < 72:
			r = order[len(order)-1-rng.IntN(10)]
		case dice < 87:
			earlier := order[rng.IntN(len(order))]
			r.key, r.id, r.payload = earlier.key, earlier.id, earlier.payload
		case dice < 93 && deletes:
			r.tombstone, r.payload = true, 0
		case dice == 99:
			for _, again := range order[rng.IntN(len(order)):] {
				if again.id != "" && r.time-again.time < w.window.Milliseconds() {
					add(again)
				}
			}
		}
		add(r)
	}
	w.kept, _ = w.run(w.in, order)
	return w
}

func eachWorld(t *testing.T, jitter int64, test func(t *testing.T, w *world)) {
	t.Parallel()
	for seed := range *worlds {
		if !t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, newWorld(seed, jitter)) }) {
			return
		}
	}
}

var worlds = flag.Uint64("worlds", 60, "how many random inputs each property is tried on")
