package dedup_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/kdedup/kdedup/dedup"
)

// A retraction shows at once, goes with a rollback, and reaches a replica and a checkpoint with its commit.
func TestRetractionsAgreeWithABitSet(t *testing.T) {
	options := dedup.Options{Window: time.Hour, Journal: true, Buffer: 100}
	for seed := range uint64(30) {
		rng, dir := rand.New(rand.NewPCG(seed, 1)), t.TempDir()
		store, err := dedup.Open(dir, options)
		noError(t, err)
		replica := openStore(t, t.TempDir(), options)
		var current, prepared, committed [2]uint64 // by partition
		var change *dedup.Change
		want := func(what string, s *dedup.Store, sets [2]uint64) {
			for range 40 {
				partition, from, count := rng.Int32N(2), rng.Int64N(58), rng.Int64N(6)
				mask := uint64(1<<count-1) << from
				one, all := s.Retracted(dedup.Origin{Partition: partition, Offset: from}), s.RetractedAll(partition, from, from+count)
				if one != (sets[partition]>>from&1 == 1) || all != (sets[partition]&mask == mask) {
					t.Fatalf("seed %d: %s says %t of %d:%d, and %t of %d from there; want %b", seed, what, one, partition, from, all, count, sets)
				}
			}
		}
		for range 60 {
			switch dice := rng.IntN(10); {
			case dice < 5:
				partition, from, count := rng.Int32N(2), rng.Int64N(58), rng.Int64N(5)
				store.Retract(partition, from, from+count)
				current[partition] |= (1<<count - 1) << from
			case dice == 5:
				store.Rollback()
				current, change = committed, nil
			case change == nil:
				next, err := store.Prepare(dedup.Clocks{})
				noError(t, err)
				prepared, change = current, &next
			default:
				noError(t, store.Commit())
				if change.Expire != nil {
					noError(t, replica.Replay(change.Expire))
				}
				committed, change = prepared, nil
			}
			want("the store", store, current)
			want("the replica", replica, committed)
		}
		noError(t, store.Checkpoint(nil)())
		noError(t, store.Close())
		want("the checkpoint", openStore(t, dir, options), committed)
	}
}

// retractModel is a store beside a list of all that it has kept, for events of one id.
type retractModel struct {
	options dedup.Options
	store   *dedup.Store
	kept    []dedup.Event
	dropped map[int64]dedup.Origin // the originals, by offset
	events  []dedup.Event          // by offset, which the partitions share
}

func (m *retractModel) judge(t *testing.T, event dedup.Event, verdict dedup.Verdict) {
	t.Helper()
	repeats := func(kept dedup.Event) bool { return m.options.Repeats(event, kept) }
	isOriginal := func(kept dedup.Event) bool { return kept.Origin == verdict.Original && repeats(kept) }
	if verdict.Duplicate != slices.ContainsFunc(m.kept, repeats) || (verdict.Duplicate && !slices.ContainsFunc(m.kept, isOriginal)) {
		t.Fatalf("%+v has the verdict %+v, and these are kept: %+v", event, verdict, m.kept)
	}
	if verdict.Duplicate {
		m.dropped[event.Origin.Offset] = verdict.Original
		return
	}
	delete(m.dropped, event.Origin.Offset)
	m.kept = append(m.kept, event)
}

// retract takes back a kept event, and judges again, in order, its own partition's drops.
func (m *retractModel) retract(t *testing.T, index int) {
	gone := m.kept[index].Origin
	m.kept = slices.Delete(m.kept, index, index+1)
	m.store.Retract(gone.Partition, gone.Offset, gone.Offset+1)
	for _, event := range m.events {
		original, dropped := m.dropped[event.Origin.Offset]
		if dropped && original == gone && event.Origin.Partition == gone.Partition {
			verdict, err := m.store.Reconsider(event)
			noError(t, err)
			m.judge(t, event, verdict)
		}
	}
}

func TestReconsiderAgreesWithANaiveList(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 2))
			options := dedup.Options{
				Window: []time.Duration{20 * time.Millisecond, time.Hour, dedup.Forever}[rng.IntN(3)], PerPartition: rng.IntN(2) == 0,
				Buffer: []int{16, 1000}[rng.IntN(2)],
			}
			m := &retractModel{options: options, store: openStore(t, t.TempDir(), options), dropped: map[int64]dedup.Origin{}}
			var since [2]int64
			partitions := 1 + rng.Int32N(2)
			for offset := range int64(80) {
				partition := rng.Int32N(partitions)
				if rng.IntN(5) == 0 { // a tombstone
					since[partition] = offset
				}
				event := dedup.Event{
					ID: dedup.AppendID(nil, []byte("id")), Time: 1000 + offset + rng.Int64N(30),
					Origin: dedup.Origin{Partition: partition, Offset: offset}, Since: since[partition],
				}
				verdicts := make([]dedup.Verdict, 1)
				noError(t, m.store.Decide([]dedup.Event{event}, verdicts))
				m.events = append(m.events, event)
				m.judge(t, event, verdicts[0])
				if rng.IntN(4) == 0 && len(m.kept) > 0 {
					m.retract(t, rng.IntN(len(m.kept)))
				}
				if rng.IntN(10) == 0 {
					_, err := m.store.Prepare(dedup.Clocks{})
					noError(t, err)
					noError(t, m.store.Commit())
				}
			}
		})
	}
}

func TestAReconsideredEventDoesNotHideLaterOnes(t *testing.T) {
	store := openStore(t, t.TempDir(), dedup.Options{Window: time.Hour})
	at := func(offset, since int64) dedup.Event {
		return dedup.Event{ID: dedup.AppendID(nil, []byte("id")), Time: 1000, Origin: dedup.Origin{Offset: offset}, Since: since}
	}
	verdicts := make([]dedup.Verdict, 4)
	noError(t, store.Decide([]dedup.Event{at(0, 0), at(1, 0), at(3, 3)}, verdicts)) // a tombstone lies at offset 2
	store.Retract(0, 0, 1)
	again, err := store.Reconsider(at(1, 0))
	noError(t, err)
	noError(t, store.Decide([]dedup.Event{at(4, 3)}, verdicts[3:]))
	if got := fmt.Sprint(verdicts, again); got != "[{false {0 0}} {true {0 0}} {false {0 0}} {true {0 3}}] {false {0 0}}" {
		t.Errorf("the verdicts are %s", got)
	}
}
