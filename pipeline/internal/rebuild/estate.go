package rebuild

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// estate is the ids that the logs hold: those of the last incarnation that had all of its own.
type estate struct {
	will lane.Will
	// spans and inventories are by lane.
	spans       map[int32]spec.Span
	inventories []*lane.Inventory
	// forgotten is the time up to which some lane may lack ids, or zero.
	forgotten int64
}

// lastWill returns the will for the ids that the logs hold, or nil if they hold none that could be trusted.
// pending says that it is that of a rebuild which was killed before it had logged them again.
func (l *Logs) lastWill(old group.Logged) (will *lane.Will, pending bool) {
	d := old.Definition
	if d == nil || !old.Complete {
		return nil, false
	}
	var filled int32
	for index := range d.Lanes {
		survey := l.surveyOf(d, index)
		unfounded := survey == nil && !d.Rebuilt
		if unfounded || (survey != nil && survey.Filled()) {
			filled++
		}
	}
	earlier := l.loggedWill(d)
	switch {
	case earlier != nil && filled == 0:
		return earlier, true
	case earlier == nil && filled < d.Lanes: // with a will, all lanes have their ids before any ends its rebuild
		return nil, false
	}
	will = &lane.Will{Definition: *d, Delivered: map[int32]spec.Spans{}}
	for source, p := range old.Sources {
		will.Delivered[source] = delivered(p)
	}
	return will, false
}

// surveyOf returns a lane's survey if that is of an incarnation, and otherwise nil.
func (l *Logs) surveyOf(d *spec.Definition, index int32) *lane.Survey {
	survey := l.surveys[index]
	if survey == nil || survey.Definition == nil || survey.Definition.Incarnation != d.Incarnation {
		return nil
	}
	return survey
}

// loggedWill returns the will with which an incarnation began, or nil.
func (l *Logs) loggedWill(d *spec.Definition) *lane.Will {
	if survey := l.surveyOf(d, 0); survey != nil {
		return survey.Will()
	}
	return nil
}

// justInherited reports whether an incarnation has taken its ids from the logs, and no member has run it since.
func (l *Logs) justInherited(d *spec.Definition) bool {
	return l.loggedWill(d) != nil && !slices.ContainsFunc(slices.Collect(maps.Values(l.surveys)), (*lane.Survey).Worked)
}

// delivered returns the offsets of a settled source whose kept records have reached the output. Lanes may have decided
// others, but the next incarnation judges those anew, and must not find them to be copies of themselves.
func delivered(p *plan.Progress) spec.Spans {
	set := spec.Spans{}.Add(spec.Span{To: p.Reached.Next})
	ahead := spec.Span{From: p.Reached.Next, To: p.Sent}
	for _, run := range p.AsideIn(ahead) {
		if run.Fate == spec.Done {
			set = set.Add(run.Within(ahead))
		}
	}
	return set
}

// appraise reads the logs for the ids that a will names. flaw says why they cannot be used, or is empty.
func (l *Logs) appraise(will *lane.Will) (e *estate, flaw string, err error) {
	d := &will.Definition
	if d.Lanes > l.count() {
		return nil, "it has fewer partitions than the group had lanes", nil
	}
	e = &estate{will: *will, spans: map[int32]spec.Span{}}
	for index := range d.Lanes {
		e.spans[index] = spec.Span{From: l.held[index].From, To: l.writers[index].Span().To}
		e.inventories = append(e.inventories, lane.NewInventory(d.Incarnation))
	}
	faults := make([]string, d.Lanes)
	err = l.cluster.Scan(e.spans, func(index int32, record lane.Record) error {
		if fault := e.inventories[index].Read(record); fault != nil {
			faults[index] = cmp.Or(faults[index], fault.Error())
		}
		return nil
	})
	if err != nil {
		return nil, "", err
	}
	for index, inventory := range e.inventories {
		unfounded := !inventory.Begun() && !d.Rebuilt && e.spans[int32(index)].From == 0
		switch {
		case faults[index] != "":
			return nil, fmt.Sprintf("the ids of lane %d cannot be read: %v", index, faults[index]), nil
		case !inventory.Whole() && !unfounded:
			return nil, fmt.Sprintf("records of lane %d are deleted", index), nil
		}
		e.forgotten = max(e.forgotten, inventory.Forgotten())
	}
	return e, "", nil
}

// wasDelivered reports whether an item's record has reached the output.
func (e *estate) wasDelivered(item *lane.Item) bool {
	at := item.Origin
	return item.Rebuilt || at.Offset < 0 || e.will.Delivered[at.Partition].Has(at.Offset)
}

// hasTombstones reports whether the logs know of any in a source.
func (e *estate) hasTombstones(source int32) bool {
	return e.inventories[e.will.Definition.Home(source)].HasTombstones(source)
}
