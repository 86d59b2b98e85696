package rebuild

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Logs is one attempt's hold on all of a group's logs, and puts a rebuild's writes in order:
// [Take], Settle, Inherit, Begin, then Open for each lane, Carry among any number of Commits, and Finish.
//
// An attempt may end at any write, and the next completes the rebuild. After [lane.ErrLost] or [plan.ErrOvertaken],
// begin another.
// Only Commit may be called concurrently, for different lanes.
type Logs struct {
	cluster Cluster
	surveys map[int32]*lane.Survey
	held    map[int32]spec.Span // what the surveys have read
	writers []*lane.Writer

	// inheritance is nil unless the new incarnation takes ids from the logs.
	inheritance *Inheritance

	// From Begin on:
	begun      []int64 // by log, where the new incarnation begins
	definition *spec.Definition
	holdings   []dedup.Holding
}

// Take shuts out the earlier owners of so many logs, and reads what they have committed.
func Take(cluster Cluster, count int32) (*Logs, error) {
	held, open, err := cluster.Held(count)
	if err != nil {
		return nil, err
	}
	l := &Logs{cluster: cluster, surveys: map[int32]*lane.Survey{}, held: held}
	for index := range count {
		l.surveys[index] = new(lane.Survey)
	}
	if err := l.survey(held); err != nil {
		return nil, err
	}
	// Whoever fences or appends a barrier last wins, so a member that the group has dropped must do neither.
	if err := cluster.Confirm(); err != nil {
		return nil, err
	}
	if open || slices.ContainsFunc(slices.Collect(maps.Values(l.surveys)), (*lane.Survey).Transactional) {
		if err := cluster.Fence(count); err != nil {
			return nil, err
		}
		if err := cluster.Confirm(); err != nil {
			return nil, err
		}
	}
	rest := map[int32]spec.Span{}
	for index := range count {
		writer := lane.NewWriter()
		if err := writer.Flush(cluster.Log(index)); err != nil {
			return nil, err
		}
		l.writers = append(l.writers, writer)
		rest[index] = spec.Span{From: held[index].To, To: writer.Span().To}
	}
	return l, l.survey(rest)
}

func (l *Logs) survey(spans map[int32]spec.Span) error {
	return l.cluster.Scan(spans, func(index int32, record lane.Record) error { return l.surveys[index].Read(record) })
}

// Settle returns what the logs say, with no plan left unfinished: each source stands at its first record that has not
// arrived. It writes nothing, so an attempt that ends before Begin leaves the plans for a member to finish.
func (l *Logs) Settle(log *slog.Logger) (group.Logged, error) {
	logged := group.Sum(l.surveys, l.held)
	if err := l.settlePlans(logged.Sources, log); err != nil {
		return logged, err
	}
	if ahead := l.decidedAhead(logged); len(ahead) > 0 {
		log.Warn("the group stopped with records that were judged and not delivered, and those will be judged anew; a copy in "+
			"another partition that was dropped for one of them stays dropped: run kdedup verify once the group has caught up",
			"partitions", fmt.Sprint(ahead))
	}
	return logged, nil
}

// decidedAhead lists the sources with undelivered records for which another source's copies may have been dropped.
func (l *Logs) decidedAhead(logged group.Logged) []int32 {
	if logged.Definition == nil || logged.Definition.PerPartition {
		return nil
	}
	undecided := map[int32]int64{}
	for _, survey := range l.surveys {
		for source, offset := range survey.Undecided() {
			undecided[source] = max(undecided[source], offset)
		}
	}
	if len(undecided) < 2 {
		return nil
	}
	maps.DeleteFunc(undecided, func(source int32, offset int64) bool {
		p := logged.Sources[source]
		return p != nil && offset <= p.Reached.Next
	})
	return slices.Sorted(maps.Keys(undecided))
}

func (l *Logs) settlePlans(sources plan.Table, log *slog.Logger) error {
	book := plan.Book{Table: sources}
	unfinished := slices.DeleteFunc(slices.Sorted(maps.Keys(book.Table)), func(source int32) bool {
		return len(book.Table[source].Steps) == 0
	})
	if len(unfinished) == 0 {
		return nil
	}
	log.Info("a member stopped while it was delivering; waiting until nothing that it sent can still arrive",
		"partitions", fmt.Sprint(unfinished), "wait", plan.Quiet.String())
	if err := l.cluster.Sleep(plan.Quiet); err != nil {
		return err
	}
	for _, source := range unfinished {
		for stream := range book.Table[source].Streams {
			if err := l.look(&book, source, stream, log); err != nil {
				return err
			}
		}
		book.Amend(source)
	}
	return nil
}

// look notes what has arrived of a stream.
func (l *Logs) look(book *plan.Book, source int32, stream int, log *slog.Logger) error {
	progress := book.Table[source]
	if progress.Undelivered(stream) == 0 {
		return nil
	}
	s := progress.Streams[stream]
	sight, err := l.cluster.Look(s.Target, s.Offset)
	if err != nil {
		return err
	}
	found, err := progress.Find(stream, sight)
	if err != nil {
		return err
	}
	if found.Unsure > 0 {
		log.Warn("a destination has deleted offsets where records may have arrived; they will be sent again, and may be repeats",
			"topic", s.Topic.Name, "partition", s.Partition, "unsure", found.Unsure)
	}
	book.Note(source, found.Note)
	return nil
}

// Begin ends the old incarnation, begins one that is yet to be rebuilt, and deletes the old one from the logs
// unless its ids are inherited.
// sources must have every source, since lane 0's snapshot is the deciding write.
func (l *Logs) Begin(d *spec.Definition, sources plan.Table) error {
	// This comes before the snapshot for the sake of [group.Group.Definition], and before all else for that of status.
	if err := l.cluster.Announce(d.Incarnation, l.writers[0].Span().To); err != nil {
		return err
	}
	// No lane of the old incarnation may deliver once its positions are handed on.
	for index := range l.count() {
		if err := l.retire(index); err != nil {
			return err
		}
	}
	// A lane that the new incarnation lacks gets a snapshot too, so that its old ids can be trimmed away,
	// and a member of the old one stops there even if the trim is lost.
	for index := range l.count() {
		if err := l.write(index, l.refounding(d, index, sources)); err != nil {
			return err
		}
		l.begun = append(l.begun, l.writers[index].Span().From)
	}
	l.definition, l.holdings = d, make([]dedup.Holding, l.count())
	if l.inheritance != nil {
		return nil
	}
	return l.trim()
}

func (l *Logs) refounding(d *spec.Definition, index int32, sources plan.Table) []byte {
	h := l.inheritance
	if h == nil {
		return lane.Refounding(d, index, sources, nil)
	}
	return append(lane.Refounding(d, index, sources, &h.estate.will), h.testament(index)...)
}

// trim deletes the earlier incarnations.
func (l *Logs) trim() error {
	for index, offset := range l.begun {
		if err := l.cluster.Trim(int32(index), offset); err != nil {
			return err
		}
	}
	return nil
}

func (l *Logs) retire(index int32) error {
	survey, old := l.surveys[index], l.surveys[0].Definition
	switch {
	case survey.Rebuilding():
		return nil
	case old != nil && index < old.Lanes && group.Unfounded(old, survey, l.held[index]):
		// A retirement in front of a lane's first snapshot would not keep a member from founding it.
		return l.write(index, append(lane.Founding(old, index), lane.Retirement()...))
	}
	return l.write(index, lane.Retirement())
}

func (l *Logs) count() int32 { return int32(len(l.writers)) }

func (l *Logs) write(index int32, entries []byte) error {
	return l.writers[index].Write(l.cluster.Log(index), entries)
}

// Open brings an empty lane of the new incarnation to the end of its log.
func (l *Logs) Open(empty *lane.Lane) error {
	span := l.writers[empty.Index()].Span()
	records, err := l.cluster.Log(empty.Index()).Read(span)
	if err != nil {
		return err
	}
	for _, record := range records {
		if _, err := empty.Replay(record); err != nil {
			return err
		}
	}
	empty.Pass(span.To)
	return nil
}

// Commit commits what a lane has been told, which may go on meanwhile. now is in milliseconds.
func (l *Logs) Commit(rebuilt *lane.Lane, now int64) error {
	index := rebuilt.Index()
	change, err := rebuilt.Prepare(dedup.Clocks{Wall: now})
	if err != nil {
		return err
	}
	l.holdings[index] = change.Holding
	if len(change.Entries) == 0 {
		return rebuilt.Commit(spec.Span{})
	}
	if err := l.write(index, change.Entries); err != nil {
		return err
	}
	return rebuilt.Commit(l.writers[index].Span())
}

// Finish lets the group run again. lanes are all of the new incarnation's, in order, and have been told of all that was
// delivered after missed. sources are those given to Begin, but for their Latest.
func (l *Logs) Finish(lanes []*lane.Lane, sources plan.Table, missed, now int64) error {
	// A member may run a lane as soon as that has ended its rebuild, and trim it. No lane may need the old ids by then.
	if l.inheritance != nil {
		for _, rebuilt := range lanes {
			if err := l.Commit(rebuilt, now); err != nil {
				return err
			}
		}
	}
	// Lane 0 comes last: until then it says that the rebuild is unfinished, and where every source goes on.
	for _, rebuilt := range slices.Backward(lanes) {
		book := rebuilt.Plans()
		for _, source := range slices.Sorted(maps.Keys(sources)) {
			if l.definition.Home(source) == rebuilt.Index() {
				book.Set(source, sources[source])
			} else if rebuilt.Index() == 0 {
				book.Remove(source)
			}
		}
		rebuilt.EndRebuild(missed)
		if err := l.Commit(rebuilt, now); err != nil {
			return err
		}
	}
	if l.inheritance != nil {
		if err := l.trim(); err != nil {
			return err
		}
	}
	ends := make([]End, l.count())
	for index, writer := range l.writers {
		ends[index] = End{Offset: writer.Span().To, Holding: l.holdings[index]}
	}
	return l.cluster.Publish(l.definition.Incarnation, sources.Positions(), ends)
}
