package overuse

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/kdedup/kdedup/dedup"
)

// rig is a lane: a counter, the table that its changes add up to, and a store that keeps each id's first record for ever.
type rig struct {
	t       *testing.T
	policy  Policy
	counter *Counter
	table   Table
	kept    map[string]dedup.Origin
	offset  int64
	time    int64
}

func newRig(t *testing.T, policy Policy) *rig {
	policy.Window = time.Hour
	if policy.RepairUntil == nil {
		policy.RepairUntil = func(int32) int64 { return 0 }
	}
	r := &rig{t: t, policy: policy, table: Table{}, kept: map[string]dedup.Origin{}}
	r.restart()
	return r
}

// restart commits, and goes on from a snapshot of the table.
func (r *rig) restart() {
	r.t.Helper()
	if r.counter != nil {
		if err := r.table.Apply(r.counter.Take()); err != nil || !reflect.DeepEqual(r.table, r.counter.Table()) {
			r.t.Fatalf("the changes add up to %v, want %v; error %v", r.table, r.counter.Table(), err)
		}
	}
	var saved Table
	if text, err := json.Marshal(r.table); err != nil || json.Unmarshal(text, &saved) != nil {
		r.t.Fatalf("cannot save %v", r.table)
	}
	r.counter = NewCounter(saved)
	r.counter.Begin(r.policy)
}

type digests func() uint16

func (next digests) Digest(int64) uint16 { return next() }

// dropped decides one record.
func (r *rig) dropped(id string, payload int) bool {
	r.offset++
	e := dedup.Event{
		ID: dedup.AppendID(nil, []byte(id)), Time: r.time, Origin: dedup.Origin{Partition: r.policy.Lane, Offset: r.offset},
	}
	original, seen := r.kept[id]
	if !seen {
		r.kept[id] = e.Origin
	}
	verdicts := []dedup.Verdict{{Duplicate: seen, Original: original}}
	r.counter.Review([]dedup.Event{e}, verdicts, digests(func() uint16 { return Digest(fmt.Append(nil, payload)) }))
	return verdicts[0].Duplicate && verdicts[0].Original != NoOriginal
}

// drops decides so many records, and counts those that are dropped.
func (r *rig) drops(id string, count int, payload func(n int) int) (dropped int) {
	for n := range count {
		if r.dropped(id, payload(n)) {
			dropped++
		}
	}
	return dropped
}

func distinct(n int) int { return n }

func TestOnlyPayloadsThatKeepDifferingCount(t *testing.T) {
	for kinds, want := range map[int]int{1: 4999, 2: 4999, variants: 4999, variants + 1: 100, 5000: 100} {
		r := newRig(t, Policy{Limit: 100})
		if got := r.drops("unset", 5000, func(n int) int { return n % kinds }); got != want {
			t.Errorf("with %d payloads in turn, %d records are dropped, want %d", kinds, got, want)
		}
	}
}

func TestTheCountAndTheDecisionSurviveRestarts(t *testing.T) {
	r, dropped := newRig(t, Policy{Limit: 100}), 0
	for run := range 30 {
		dropped += r.drops("unset", 10, func(n int) int { return 10*run + n })
		r.restart()
	}
	tally := r.table.Overused()[0]
	if dropped != 100 || tally.First.Offset != 1 || tally.Frees(dedup.Origin{Offset: 101}) || !tally.Frees(dedup.Origin{Offset: 102}) {
		t.Errorf("%d records are dropped, and the tally is %+v", dropped, tally)
	}
	r.time += 1000 * time.Hour.Milliseconds()
	if r.dropped("unset", 0) {
		t.Error("the decision has expired")
	}
	r.policy.Limit = 0
	r.restart()
	if got := r.drops("unset", 500, distinct); got != 500 {
		t.Errorf("with no limit, %d of 500 are dropped", got)
	}
	if r.restart(); len(r.table) > 0 {
		t.Errorf("the tallies %v are left", r.table)
	}
}

func TestARestartCountsNoPayloadAgain(t *testing.T) {
	r := newRig(t, Policy{Limit: 5})
	for range 20 {
		r.drops("retried", 4, func(n int) int { return n % 2 })
		r.restart()
	}
	if tally := r.table.Select(0)[0]; tally.Count != 2 {
		t.Errorf("the tally is %+v", tally)
	}
}

func TestTheCountBeginsAgainWithEachWindow(t *testing.T) {
	r := newRig(t, Policy{Limit: 100})
	for range 10 {
		r.drops("heartbeat", 90, distinct)
		r.time += time.Hour.Milliseconds()
	}
	if found := r.counter.Found(); found != nil {
		t.Errorf("found %+v", found)
	}
}

func TestARareIDIsFoundAmongManyDuplicates(t *testing.T) {
	const limit, between = 40, 20_000
	r, dice, dropped := newRig(t, Policy{Limit: limit}), rand.New(rand.NewPCG(1, 2)), 0
	noise, verdicts := make([]dedup.Event, between), make([]dedup.Verdict, between)
	for n := range 3 * limit {
		for i := range noise { // one in a hundred is a second retry, with another payload
			r.offset++
			original := r.offset - int64(max(i%100-98, 0))
			noise[i] = dedup.Event{ID: fmt.Append(nil, original), Origin: dedup.Origin{Offset: r.offset}}
			verdicts[i] = dedup.Verdict{Duplicate: true, Original: dedup.Origin{Partition: 1, Offset: original}}
		}
		r.counter.Review(noise, verdicts, digests(func() uint16 { return uint16(dice.Uint32()) }))
		if r.dropped("unset", n) {
			dropped++
		}
	}
	r.restart()
	if dropped > 2*limit || len(r.table.Overused()) != 1 || len(r.table) > mostSuspects+1 {
		t.Errorf("%d records are dropped; of %d tallies, %d are overused", dropped, len(r.table), len(r.table.Overused()))
	}
}

func TestLanesCountTogetherOnABoard(t *testing.T) {
	board, dropped, found := new(Board), 0, 0
	var lanes []*rig
	for index := range int32(4) {
		lanes = append(lanes, newRig(t, Policy{Lane: index, Limit: 100, Board: board}))
	}
	remote := []Tally{{ID: dedup.AppendID(nil, []byte("unset")), Count: 70}}
	board.Replace(9, nil, remote)
	board.Replace(9, remote, []Tally{{ID: remote[0].ID, Count: 20}})
	for n := range 400 {
		r := lanes[n%len(lanes)]
		dropped += r.drops("unset", 1, func(int) int { return n })
		found += len(r.counter.Found())
	}
	if dropped < 80 || dropped >= 80+len(lanes) || found != 1 {
		t.Errorf("%d records are dropped, and the id is reported %d times", dropped, found)
	}
}

func TestARepairIsCountedAndKeepsItsVerdicts(t *testing.T) {
	r := newRig(t, Policy{Limit: 100, RepairUntil: func(int32) int64 { return 301 }})
	if got := r.drops("unset", 400, distinct); got != 299 {
		t.Errorf("%d records are dropped, want all 299 copies below the repair's end", got)
	}
}
