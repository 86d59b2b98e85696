package dedup_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/kdedup/kdedup/dedup"
)

// naive is the contract's window and tombstone rules with a map that forgets nothing.
type naive struct {
	options dedup.Options
	history []step
	kept    map[string][]step
	deleted map[string]int64 // by partition and key
}

// step is a kept event, or a tombstone if it has no id.
type step struct {
	id, key string
	time    int64
	origin  dedup.Origin
}

func (n *naive) remember(s step) {
	n.history = append(n.history, s)
	if s.id == "" {
		n.deleted[fmt.Sprint(s.origin.Partition, s.key)] = s.origin.Offset
	} else {
		n.kept[s.id] = append(n.kept[s.id], s)
	}
}

func (n *naive) rewind(length int) {
	history := n.history[:length]
	n.history, n.kept, n.deleted = nil, map[string][]step{}, map[string]int64{}
	for _, s := range history {
		n.remember(s)
	}
}

func (n *naive) originals(s step) (origins []dedup.Origin) {
	since := n.deleted[fmt.Sprint(s.origin.Partition, s.key)]
	for _, kept := range n.kept[s.id] {
		samePartition := kept.origin.Partition == s.origin.Partition
		near := n.options.Window == dedup.Forever || max(kept.time-s.time, s.time-kept.time) < n.options.Window.Milliseconds()
		if near && (samePartition || !n.options.PerPartition) && (!samePartition || kept.origin.Offset >= since) {
			origins = append(origins, kept.origin)
		}
	}
	return origins
}

// trial drives a store and its naive twin through one seeded history.
type trial struct {
	*testing.T
	random *rand.Rand
	dir    string
	store  *dedup.Store
	twin   naive

	now, spread int64
	ids         int
	strayOdds   int
	offsets     [3]int64
	latest      [3]int64
	lowest      int64 // the highest Clocks.Lowest that was committed

	journal   [][]byte
	begins    map[uint64]int // where each generation begins in it
	committed int            // the twin's history at the last commit
	pending   *pending
	seen      *coverage
}

type pending struct {
	change     dedup.Change
	generation uint64
	history    int
	lowest     int64
}

type coverage struct{ duplicates, late, expired, swept, fromCheckpoint, fromCutJournal int }

func TestStoreAgreesWithANaiveMap(t *testing.T) {
	var seen coverage
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { newTrial(t, seed, &seen).run() })
	}
	if min(seen.duplicates, seen.late, seen.expired, seen.swept, seen.fromCheckpoint, seen.fromCutJournal) == 0 {
		t.Errorf("the histories missed a case: %+v", seen)
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func newTrial(t *testing.T, seed uint64, seen *coverage) *trial {
	random := rand.New(rand.NewPCG(seed, 1))
	tr := &trial{
		T: t, random: random, dir: t.TempDir(), now: 1_000_000, begins: map[uint64]int{0: 0}, seen: seen,
		spread: pick[int64](random, 1, 50, 3000), ids: pick(random, 5, 300, 5000), strayOdds: pick(random, 0, 40, 400),
		twin: naive{options: dedup.Options{
			Window:       pick(random, time.Millisecond, 100*time.Millisecond, time.Second, time.Hour, dedup.Forever),
			PerPartition: random.IntN(2) == 0, Journal: true, Buffer: pick(random, 30, 200, 2000, 0),
		}},
	}
	tr.twin.rewind(0)
	tr.open()
	t.Cleanup(func() { tr.check(tr.store.Close()) })
	return tr
}

func (tr *trial) check(err error) {
	tr.Helper()
	if err != nil {
		tr.Fatal(err)
	}
}

func (tr *trial) open() {
	var err error
	tr.store, err = dedup.Open(tr.dir, tr.twin.options)
	tr.check(err)
}

func (tr *trial) run() {
	tombstones := pick(tr.random, 0, 0, 5, 100)
	for range 150 {
		switch roll := tr.random.IntN(100); {
		case roll < 50:
			tr.decide(pick(tr.random, 1, 7, 60, 300), tombstones)
		case roll < 91 && tr.pending == nil:
			tr.prepare()
		case roll < 91:
			tr.commit()
		case roll < 94:
			tr.store.Rollback()
			tr.forgetUncommitted()
		case roll < 97:
			tr.check(tr.store.Checkpoint(fmt.Append(nil, len(tr.journal)))())
		default:
			tr.restart()
		}
	}
}

func (tr *trial) decide(count, tombstoneOdds int) {
	var steps []step
	var events []dedup.Event
	for range count {
		partition := int32(tr.random.IntN(len(tr.offsets)))
		tr.offsets[partition] += pick[int64](tr.random, 1, 1, 1, 40)
		tr.now += tr.random.Int64N(3)
		number := tr.random.IntN(tr.ids)
		s := step{
			id: fmt.Sprintf("%0*d", 1+number%90, number), key: fmt.Sprint(number % 7),
			time: tr.now - tr.random.Int64N(tr.spread), origin: dedup.Origin{Partition: partition, Offset: tr.offsets[partition]},
		}
		if tr.strayOdds > 0 && tr.random.IntN(tr.strayOdds) == 0 {
			s.time += 2000 - s.time%1000 // so that strays have copies, and the stream comes up to them
		}
		tr.latest[partition] = max(tr.latest[partition], s.time)
		if tombstoneOdds > 0 && tr.random.IntN(tombstoneOdds) == 0 {
			s.id = ""
			tr.store.Tombstone([]byte(s.key), s.origin, tr.latest[partition])
		} else {
			since, err := tr.store.Since([]byte(s.key), s.origin)
			tr.check(err)
			events = append(events, dedup.Event{ID: dedup.AppendID(nil, []byte(s.id)), Time: s.time, Origin: s.origin, Since: since})
		}
		steps = append(steps, s)
	}
	verdicts := make([]dedup.Verdict, len(events))
	tr.check(tr.store.Decide(events, verdicts))
	for _, s := range steps {
		if s.id == "" {
			tr.twin.remember(s)
			continue
		}
		tr.judge(s, verdicts[0])
		verdicts = verdicts[1:]
	}
}

func (tr *trial) judge(s step, verdict dedup.Verdict) {
	originals := tr.twin.originals(s)
	switch late := s.time < tr.store.LateBefore(); {
	case verdict.Duplicate && !slices.Contains(originals, verdict.Original):
		tr.Fatalf("lost %+v as a duplicate of %v; its originals are %v", s, verdict.Original, originals)
	case verdict.Duplicate:
		tr.seen.duplicates++
		return
	case len(originals) > 0 && !late:
		tr.Fatalf("kept %+v, which is not late, although %v came before", s, originals)
	case late && s.time >= tr.lowest:
		tr.Fatalf("%+v counts as late, but the lowest clock is only %d", s, tr.lowest)
	case len(originals) > 0:
		tr.seen.late++
	}
	tr.twin.remember(s)
}

func (tr *trial) prepare() {
	clocks := dedup.Clocks{Lowest: tr.now - tr.random.Int64N(tr.spread), Highest: tr.now, Wall: tr.now}
	change, err := tr.store.Prepare(clocks)
	tr.check(err)
	tr.pending = &pending{change, tr.store.Stats().Newest, len(tr.twin.history), clocks.Lowest}
}

func (tr *trial) commit() {
	tr.check(tr.store.Commit())
	p := tr.pending
	tr.journal = append(tr.journal, p.change.IDs...)
	if p.change.Begin != nil {
		tr.begins[p.generation] = len(tr.journal)
		tr.journal = append(tr.journal, p.change.Begin)
	}
	if p.change.Expire != nil {
		tr.journal = append(tr.journal, p.change.Expire)
		tr.seen.expired++
		tr.seen.swept += bytes.Count(p.change.Expire, []byte(`"strays"`))
	}
	tr.pending, tr.committed, tr.lowest = nil, p.history, max(tr.lowest, p.lowest)
}

func (tr *trial) forgetUncommitted() {
	tr.pending = nil
	tr.twin.rewind(tr.committed)
}

// restart loses the process and, half the time, the disk and the expired part of the journal too.
func (tr *trial) restart() {
	tr.store.Rollback()
	before := tr.store.Stats()
	tr.check(tr.store.Close())
	tr.forgetUncommitted()
	if tr.random.IntN(2) == 0 {
		tr.dir = tr.TempDir()
	}
	tr.open()
	from := tr.begins[before.Oldest]
	if meta := tr.store.Meta(); meta != nil {
		_, err := fmt.Sscan(string(meta), &from)
		tr.check(err)
		tr.seen.fromCheckpoint++
	} else if from > 0 {
		tr.seen.fromCutJournal++
	}
	for _, entry := range tr.journal[from:] {
		tr.check(tr.store.Replay(entry))
	}
	if after := tr.store.Stats(); after != before || !tr.store.Whole() {
		tr.Fatalf("after a restart the store holds %+v (whole: %t), want %+v", after, tr.store.Whole(), before)
	}
	var reader dedup.JournalReader
	for _, entry := range tr.journal[tr.begins[before.Oldest]:] {
		tr.check(reader.Read(entry, nil))
	}
	if got := reader.Holding().IDs; got != before.Held {
		tr.Fatalf("the journal shows %d ids, want %d", got, before.Held)
	}
}
