package rebuild

import (
	"log/slog"
	"maps"
	"slices"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Reach says how far back the group's output goes.
type Reach struct {
	// From has the first offset that would be read of each partition.
	From map[int32]int64
	// Missed is the time up to which that leaves out delivered events, or zero. Lost has the same for each partition,
	// of the events that are gone.
	Missed int64
	Lost   map[int32]int64
	// Short says that some of those are needed.
	Short bool
}

// witness is where the ids of one partition come from.
//
// A tombstone cancels the ids at lower offsets, but the log knows a record by its offset in the input, and the output
// by its own. So a partition with tombstones has only one of them for its witness.
type witness uint8

const (
	both witness = iota
	logOnly
	outputOnly
)

// Inheritance says which ids a new incarnation takes from the logs, and which from the output.
// A nil one takes all from the output.
type Inheritance struct {
	// Missed is the time up to which both may lack delivered events, or zero.
	Missed int64
	// ReadsOutput is false if the logs alone will do.
	ReadsOutput bool

	estate    *estate
	heir      *spec.Definition
	output    Reach
	witnesses map[int32]witness
}

// Inherit decides whether a new incarnation takes ids from the logs, and returns nil if not. It comes between [Succeed],
// whose sources it may change, and Begin. leavesOut says that the rebuild is to forget some ids.
//
// The logs are trusted by a rebuild that is there to change something. One that changes nothing is the cure for a log
// that is wrong, and a repair may be the cure for an output that has lost records, so those go by the output.
func (l *Logs) Inherit(
	old group.Logged, d *spec.Definition, sources plan.Table, output Reach, leavesOut bool, log *slog.Logger,
) (*Inheritance, error) {
	will, pending := l.lastWill(old)
	if will == nil || !sameEvents(&will.Definition, d) {
		return nil, nil
	}
	was := &will.Definition
	changed := was.Lanes != d.Lanes || was.Window != d.Window || was.PerPartition != d.PerPartition
	wanted := changed || leavesOut || pending || (output.Short && l.justInherited(old.Definition))
	if d.Repair != nil {
		wanted = output.Short
	}
	if !wanted {
		return nil, nil
	}
	e, flaw, err := l.appraise(will)
	if err != nil {
		return nil, err
	}
	if flaw == "" && d.Repair != nil && truncated(old.Sources) {
		flaw = "the input was truncated, so the offsets in the log are not those that a repair reads"
	}
	if flaw != "" {
		log.Warn("the ids in the group's log cannot be used, so only the output's are", "cause", flaw)
		return nil, nil
	}
	for source, p := range sources {
		if before := old.Sources[source]; before != nil {
			keepEra(p, before)
		}
	}
	l.inheritance = divide(e, d, output)
	return l.inheritance, nil
}

func sameEvents(a, b *spec.Definition) bool {
	return a.Input == b.Input && a.Output == b.Output && slices.Equal(a.ID, b.ID)
}

func truncated(sources plan.Table) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(sources)), func(p *plan.Progress) bool { return len(p.Eras) > 0 })
}

// keepEra puts a source back into the era that it had reached, so that new records lie after all inherited ids.
func keepEra(heir, before *plan.Progress) {
	era := spec.Era(before.Resumption())
	heir.Eras = slices.Clone(before.Eras)
	heir.Reached.Next = spec.InEra(era, heir.Reached.Next)
	if heir.Sent > 0 {
		heir.Sent = spec.InEra(era, heir.Sent)
	}
	for i, run := range heir.Aside {
		heir.Aside[i].Span = spec.Span{From: spec.InEra(era, run.From), To: spec.InEra(era, run.To)}
	}
}

func divide(e *estate, d *spec.Definition, output Reach) *Inheritance {
	h := &Inheritance{Missed: e.forgotten, estate: e, heir: d, output: output, witnesses: map[int32]witness{}}
	widens := d.Window > e.will.Definition.Window && e.forgotten > 0
	h.ReadsOutput = widens || d.Repair != nil
	sole := logOnly
	if widens && output.Missed < e.forgotten {
		h.Missed, sole = output.Missed, outputOnly
	}
	for source := range e.will.Delivered {
		if e.hasTombstones(source) {
			h.witnesses[source] = sole
		}
	}
	return h
}

// Unchecked lists the partitions in which a repair takes the log's word for what the output holds.
func (h *Inheritance) Unchecked() (sources []int32) {
	for source, w := range h.witnesses {
		if w == logOnly && h.heir.Start[source] < h.heir.RepairUntil(source) {
			sources = append(sources, source)
		}
	}
	slices.Sort(sources)
	return sources
}

// Adopts reports whether an id or a tombstone of the output is to be remembered.
func (h *Inheritance) Adopts(partition int32, time int64, tombstone bool) bool {
	switch {
	case h == nil:
		return true
	case h.witnesses[partition] != both:
		return h.witnesses[partition] == outputOnly
	}
	return tombstone || h.heir.Repair != nil || time <= h.estate.forgotten // the logs have all the later ones
}

// carries reports whether an item of the logs is to be remembered.
func (h *Inheritance) carries(item *lane.Item) bool {
	source := item.Origin.Partition
	switch w := h.witnesses[source]; {
	case w == outputOnly, !h.estate.wasDelivered(item):
		return false
	case w == logOnly, h.heir.Repair == nil, item.Time <= h.output.Lost[source]:
		return true
	}
	// What a repair reads again, and the output should still hold, counts as delivered only if it is found there.
	at, adopted := spec.Delivered(item.Origin)
	if adopted {
		return at.Offset < h.output.From[source]
	}
	return at.Offset < h.heir.Start[source]
}

// testament returns what a lane's first commit has beside its snapshot: all that the logs had forgotten.
func (h *Inheritance) testament(index int32) []byte {
	tombstones := map[int32]int64{}
	for _, inventory := range h.estate.inventories {
		maps.Copy(tombstones, inventory.ForgottenTombstones())
	}
	maps.DeleteFunc(tombstones, func(source int32, _ int64) bool {
		return h.heir.Home(source) != index || h.witnesses[source] == outputOnly
	})
	return lane.Journal(dedup.Forgetting(h.Missed, tombstones))
}
