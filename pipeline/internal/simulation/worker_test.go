package simulation

import (
	"slices"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
)

// worker does with a partition what the pipeline's worker does.
type worker struct {
	*member
	partition int32
	home      *lane.Lane
	at        lane.Position // how far it has read
	committed int64
	askers    []*claim.Asker
	held      []stretch
}

type stretch struct {
	from    int64
	to      lane.Position
	records []record
	events  [][]dedup.Event
}

func newWorker(m *member, partition int32, home *lane.Lane) *worker {
	at, _ := home.Position(partition)
	w := &worker{member: m, partition: partition, home: home, at: at, committed: at.Next, askers: make([]*claim.Asker, m.definition.Lanes)}
	for index := range m.definition.Lanes {
		if m.lanes[index] == nil {
			w.askers[index] = claim.NewAsker(index, partition, at.Next)
		}
	}
	return w
}

func (w *worker) read() {
	const mostHeld = 4
	unread := slices.DeleteFunc(slices.Clone(w.input[w.partition]), func(r record) bool { return r.origin.Offset < w.at.Next })
	if len(unread) == 0 || len(w.held) == mostHeld {
		return
	}
	st := stretch{from: w.at.Next, records: unread[:min(1+w.random.IntN(6), len(unread))], events: make([][]dedup.Event, len(w.askers))}
	for _, r := range st.records {
		w.at = lane.Position{Next: r.origin.Offset + 1, Clock: r.time, Latest: max(w.at.Latest, r.time)}
		if r.id == "" {
			check(w.home.Tombstone([]byte(r.key), r.origin, w.at.Latest))
			continue
		}
		since, err := w.home.Since([]byte(r.key), r.origin)
		check(err)
		event := dedup.Event{ID: dedup.AppendID(nil, []byte(r.id)), Time: r.time, Origin: r.origin, Since: since}
		st.events[w.owner(r)] = append(st.events[w.owner(r)], event)
	}
	st.to = w.at
	w.held = append(w.held, st)
	w.send(func(index int, asker *claim.Asker) []claim.Claim {
		if len(st.events[index]) == 0 {
			w.note("a stretch with no ids for a lane")
		}
		return asker.Ask(st.events[index], w.at.Next)
	})
}

func (w *worker) askAgain() {
	w.send(func(_ int, asker *claim.Asker) []claim.Claim { return asker.Open() })
}

func (w *worker) send(claims func(int, *claim.Asker) []claim.Claim) {
	for index, asker := range w.askers {
		if asker != nil {
			asker.Commit(w.committed)
			for _, c := range claims(index, asker) {
				w.letters = append(w.letters, letter{c.Lane, c.Encode(w.definition.Epoch)})
			}
		}
	}
}

func (w *worker) deliver() {
	if len(w.held) == 0 || slices.ContainsFunc(w.askers, func(a *claim.Asker) bool { return a != nil && !a.Knows(w.held[0].to.Next) }) {
		return
	}
	st := w.held[0]
	w.held = w.held[1:]
	dropped, late := map[int64]bool{}, map[int64]bool{}
	for index, events := range st.events {
		if len(events) == 0 {
			continue
		}
		drops, lateBefore := w.verdicts(int32(index), st)
		for _, drop := range drops {
			dropped[drop.Offset] = true
		}
		for _, event := range events {
			late[event.Origin.Offset] = event.Time < max(lateBefore, w.home.LateBefore())
		}
	}
	for _, r := range st.records {
		if !dropped[r.origin.Offset] {
			w.open = append(w.open, delivery{r, late[r.origin.Offset]})
		}
	}
	w.home.Advance(w.partition, st.to)
}

func (w *worker) verdicts(index int32, st stretch) (drops []claim.Drop, lateBefore int64) {
	if asker := w.askers[index]; asker != nil {
		return asker.Take(st.to.Next)
	}
	drops, current, err := w.lanes[index].Settle(w.partition, st.from, st.to.Next, st.events[index], nil)
	check(err)
	w.spoilt = w.spoilt || !current
	return drops, w.lanes[index].LateBefore()
}
