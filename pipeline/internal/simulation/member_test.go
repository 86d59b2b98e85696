package simulation

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
)

// member does with its lanes what the pipeline's sessions and committer do.
type member struct {
	*world
	generation int
	disk       string
	own        []int32
	lanes      map[int32]*lane.Lane
	workers    []*worker

	open     []delivery
	prepared *transaction
	spoilt   bool
}

type transaction struct {
	deliveries []delivery
	changes    []lane.Change
}

func newMember(w *world, own []int32, disk string) *member {
	m := &member{world: w, generation: w.generation, disk: disk, own: own, lanes: map[int32]*lane.Lane{}}
	for _, index := range own {
		dir := fmt.Sprintf("%s/%d", disk, index)
		l, err := lane.Open(dir, index, w.definition, w.buffer)
		check(err)
		if at := l.Stats().Offset; at > 0 && at < w.logs[index].start {
			check(errors.Join(l.Close(), os.RemoveAll(dir)))
			l, err = lane.Open(dir, index, w.definition, w.buffer)
			check(err)
		} else if at > 0 {
			w.note("restart from a checkpoint")
		}
		m.lanes[index] = l
	}
	m.restore()
	return m
}

func (m *member) restore() {
	for _, index := range m.own {
		l := m.lanes[index]
		if l.Rollback(); l.Stats().Offset == 0 && m.logs[index].start > 0 {
			m.note("replay of a trimmed log")
		}
		for _, r := range m.logs[index].records {
			if r.offset >= m.logs[index].start {
				_, err := l.Replay(r.offset, r.value)
				check(err)
			}
		}
		if l.Pass(m.logs[index].end); !l.Whole() {
			check(fmt.Errorf("lane %d is not whole after a replay", index))
		}
	}
	m.open, m.prepared, m.spoilt, m.workers = nil, nil, false, nil
	for partition := range int32(len(m.input)) {
		if home := m.lanes[m.definition.Home(partition)]; home != nil {
			m.workers = append(m.workers, newWorker(m, partition, home))
		}
	}
}

func (m *member) someWorker(do func(*worker)) {
	if len(m.workers) > 0 {
		do(pick(m.random, m.workers...))
	}
}

func (m *member) receive(l letter) {
	if m.lanes[l.lane] == nil {
		return
	}
	message, err := claim.Parse(l.value, nil)
	check(err)
	if message.Claim != nil {
		check(m.lanes[l.lane].Receive(*message.Claim))
		return
	}
	for _, w := range m.workers {
		if asker := w.askers[message.Answer.Lane]; w.partition == message.Answer.Partition && asker != nil {
			asker.Hear(*message.Answer)
		}
	}
}

// advanceTransaction closes the open transaction or, if one is closed, ends it. Work goes on between the two.
func (m *member) advanceTransaction(succeeds bool) {
	t := m.prepared
	if t == nil {
		m.prepared, m.open = &transaction{deliveries: m.open}, nil
		for _, index := range m.own {
			change, err := m.lanes[index].Prepare(m.clocks())
			check(err)
			m.prepared.changes = append(m.prepared.changes, change)
		}
		return
	}
	m.prepared = nil
	writes := slices.ContainsFunc(t.changes, func(c lane.Change) bool { return len(c.Records) > 0 })
	switch zombie := m.generation != m.world.generation; {
	case m.spoilt && !zombie:
		check(errors.New("a lane told the rightful owner of a partition that it is a zombie"))
	case zombie && (writes || m.spoilt):
		m.note("a zombie's commit refused")
		m.kill(m)
	case succeeds || zombie:
		m.learnOfCommit(t, m.commit(t))
	case m.random.IntN(2) == 0:
		m.note("a commit whose answer was lost")
		m.commit(t)
		m.restore()
	default:
		m.note("an abort")
		m.restore()
	}
}

// commit is Kafka's side. It returns where each lane's records went.
func (m *member) commit(t *transaction) (offsets [][]int64) {
	for _, d := range t.deliveries {
		m.output[d.origin.Partition] = append(m.output[d.origin.Partition], d)
	}
	offsets = make([][]int64, len(m.own))
	for i, change := range t.changes {
		if len(change.Records) > 0 {
			offsets[i] = m.logs[m.own[i]].append(change.Records)
		}
		for partition, at := range change.Moved {
			m.positions[partition] = at
		}
	}
	return offsets
}

func (m *member) learnOfCommit(t *transaction, offsets [][]int64) {
	moved := map[int32]lane.Position{}
	for i, index := range m.own {
		answers, err := m.lanes[index].Commit(offsets[i])
		check(err)
		m.answers = append(m.answers, answers...)
		for _, a := range answers {
			m.letters = append(m.letters, letter{m.definition.Home(a.Partition), a.Encode(m.definition.Epoch)})
		}
		maps.Copy(moved, t.changes[i].Moved)
	}
	for _, w := range m.workers {
		w.committed = max(w.committed, moved[w.partition].Next)
	}
}

func (m *member) checkpoint() {
	for _, index := range m.own {
		check(m.lanes[index].Checkpoint())
	}
}

func (m *member) trim() {
	for _, index := range m.own {
		m.logs[index].start = max(m.logs[index].start, m.lanes[index].Stats().Needed)
	}
}
