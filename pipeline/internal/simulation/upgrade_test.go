package simulation

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/varint"
)

// transaction is one of version 1. A nil one stands for none.
type transaction struct {
	logs             [mostLanes][][]byte
	output           [][]copied // by partition
	positions        map[int32]spec.Position
	ended, committed bool
}

func (t *transaction) open() bool    { return t != nil && !t.ended }
func (t *transaction) visible() bool { return t == nil || t.committed }

// oldMember is a group of version 1, which knows nothing of barriers. Only a fence stops it.
type oldMember struct {
	chance *chance
	kafka  *kafka
	// script is the transactions that it has yet to begin.
	script  []*transaction
	current *transaction
}

func oldRecord(kind byte, body []byte) []byte { return append([]byte{'k', 'l', 1, kind}, body...) }

// startOldMember commits some transactions at once, and goes on with the rest while the new owners start.
func startOldMember(c *chance, k *kafka, script []*transaction) *oldMember {
	m := &oldMember{chance: c, kafka: k, script: script}
	for range 1 + c.IntN(len(script)) {
		if c.oneIn(4) {
			aborted := *m.script[0]
			m.begin(&aborted)
			m.end(false)
		}
		m.begin(m.script[0])
		m.end(true)
		m.script = m.script[1:]
	}
	if c.oneIn(2) {
		m.step()
	} else {
		c.after(c.upTo(time.Second), m.step)
	}
	return m
}

func (m *oldMember) step() {
	c := m.chance
	switch {
	case m.current != nil:
		m.end(true)
	case len(m.script) > 0:
		m.begin(m.script[0])
		m.script = m.script[1:]
	default:
		return
	}
	c.after(c.upTo(pick(c, 10*ms, 5*time.Second)), m.step)
}

func (m *oldMember) fence() {
	m.chance.reachIf(len(m.script) > 0, oldZombieFenced)
	m.script = nil
	if m.current != nil {
		m.chance.reach(openTransactionAborted)
		m.end(false)
	}
}

func (m *oldMember) begin(t *transaction) {
	m.current = t
	for index, values := range t.logs {
		for _, value := range values {
			m.kafka.logs[index].records = append(m.kafka.logs[index].records, logRecord{value: value, transaction: t})
		}
	}
	for partition, records := range t.output {
		m.write(int32(partition), records, len(records))
	}
}

func (m *oldMember) write(partition int32, records []copied, offsets int) {
	if offsets > 0 {
		to, seen := m.kafka.output(partition), spec.Seen{Span: spec.Span{To: int64(offsets)}}
		to.append(&stored{Seen: seen, records: records, transaction: m.current})
		to.replicated = len(to.batches)
	}
}

func (m *oldMember) end(commit bool) {
	t := m.current
	t.ended, t.committed = true, commit
	m.chance.logf("version 1 ends a transaction; committed: %v; positions %v", commit, t.positions)
	for index, values := range t.logs {
		if len(values) > 0 {
			m.kafka.logs[index].records = append(m.kafka.logs[index].records, logRecord{})
		}
	}
	for partition, records := range t.output {
		m.write(int32(partition), nil, min(len(records), 1)) // the marker
	}
	for partition, at := range t.positions {
		if commit {
			m.kafka.offsets[partition] = at
		}
	}
	m.current = nil
}

// oldScript works out the transactions of version 1. Tombstones, and other lanes' verdicts, are logged ahead
// of the positions.
type oldScript struct {
	chance     *chance
	definition *spec.Definition
	input      *input

	stores   []*dedup.Store
	accounts [][]claim.Account // by lane and partition
	// decided and delivered count each partition's records.
	decided, delivered []int
	dropped            map[*record]bool
	positions          map[int32]spec.Position
}

func writeOldScript(m *members) []*transaction {
	d, partitions := m.definition, m.kafka.partitions()
	s := &oldScript{
		chance: m.chance, definition: d, input: m.kafka.input, dropped: map[*record]bool{}, positions: map[int32]spec.Position{},
		decided: make([]int, partitions), delivered: make([]int, partitions),
	}
	founding := new(transaction)
	for index := range d.Lanes {
		store, err := dedup.Open(m.newDisk(), dedup.Options{Window: d.Window, PerPartition: d.PerPartition, Journal: true, Buffer: m.buffer})
		check(err)
		defer func() { check(store.Close()) }()
		s.stores, s.accounts = append(s.stores, store), append(s.accounts, make([]claim.Account, partitions))
		founding.logs[index] = [][]byte{oldRecord('B', nil), s.snapshot(0, nil)}
	}
	script := []*transaction{founding}
	for range 6 {
		script = append(script, s.next())
	}
	return script
}

func (s *oldScript) snapshot(generation uint64, begin []byte) []byte {
	text, err := json.Marshal(struct {
		Definition *spec.Definition `json:"definition"`
		Generation uint64           `json:"generation"`
		Begin      []byte           `json:"begin,omitempty"`
	}{s.definition, generation, begin})
	check(err)
	return oldRecord('S', text)
}

func (s *oldScript) next() *transaction {
	t := &transaction{output: make([][]copied, len(s.decided)), positions: map[int32]spec.Position{}}
	for partition, records := range s.input.partitions {
		ahead := min(s.decided[partition]+s.chance.IntN(8), len(records))
		for _, r := range records[s.decided[partition]:ahead] {
			s.noteTombstone(r)
			s.decide(r, false)
		}
		done := s.delivered[partition] + s.chance.IntN(ahead-s.delivered[partition]+1)
		for _, r := range records[s.delivered[partition]:done] {
			s.decide(r, true)
			if !s.dropped[r] {
				t.output[partition] = append(t.output[partition], copied{record: r})
			}
			s.positions[r.Partition] = spec.Position{Next: r.Offset + 1, Latest: s.latest(r)}
			t.positions[r.Partition] = s.positions[r.Partition]
		}
		s.decided[partition], s.delivered[partition] = ahead, done
	}
	for index := range s.definition.Lanes {
		t.logs[index] = s.commit(index)
	}
	return t
}

// latest is the highest time in a record's partition up to there.
func (s *oldScript) latest(upTo *record) (latest int64) {
	for _, r := range s.input.partitions[upTo.Partition] {
		if r.Offset <= upTo.Offset {
			latest = max(latest, min(r.time, dawn.Add(dedup.MaxAhead).UnixMilli()))
		}
	}
	return latest
}

func (s *oldScript) noteTombstone(r *record) {
	if r.tombstone {
		s.stores[s.definition.Home(r.Partition)].Tombstone([]byte(r.key), r.Origin, s.latest(r))
	}
}

// decide decides a record if its partition's own lane has the id, or else if another has.
func (s *oldScript) decide(r *record, atHome bool) {
	event, home := r.read(s.definition).Event, s.definition.Home(r.Partition)
	if event.ID == nil || (s.definition.Owner(r.Partition, event.ID) == home) != atHome {
		return
	}
	var err error
	if r.key != "" {
		event.Since, err = s.stores[home].Since([]byte(r.key), r.Origin)
		check(err)
	}
	index, verdicts := s.definition.Owner(r.Partition, event.ID), make([]dedup.Verdict, 1)
	check(s.stores[index].Decide([]dedup.Event{event}, verdicts))
	account := &s.accounts[index][r.Partition]
	account.Raise(s.positions[r.Partition].Next)
	account.Undecided = r.Offset + 1
	if verdicts[0].Duplicate {
		s.dropped[r] = true
		account.Drops = append(account.Drops, claim.Drop{Offset: r.Offset, Original: verdicts[0].Original})
	}
}

// commit returns a lane's records, in version 1's format.
func (s *oldScript) commit(index int32) (values [][]byte) {
	store := s.stores[index]
	change, err := store.Prepare(dedup.Clocks{})
	check(err)
	check(store.Commit())
	for _, entry := range change.IDs {
		values = append(values, oldRecord('J', slices.Clone(entry)))
	}
	if change.Begin != nil {
		values = append(values, s.snapshot(store.Stats().Newest, change.Begin))
	}
	var positions, accounts []byte
	for partition := range int32(len(s.decided)) {
		if at, moved := s.positions[partition]; moved && s.definition.Home(partition) == index {
			positions = varint.Append(positions, int64(partition), at.Next, at.Clock, at.Latest-at.Clock)
		}
		a := s.accounts[index][partition]
		accounts = claim.AppendDrops(varint.Append(accounts, int64(partition), a.Floor, a.Undecided-a.Floor), 0, a.Drops)
		s.chance.reachIf(a.Undecided > s.positions[partition].Next, oldAccountAhead)
	}
	return append(values, oldRecord('P', positions), oldRecord('A', accounts))
}
