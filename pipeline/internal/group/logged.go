package group

import (
	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/overuse"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Logged is what the logs say of a group's latest incarnation.
type Logged struct {
	// Definition is nil if no log has a snapshot.
	Definition *spec.Definition
	Rebuilding bool
	Sources    plan.Table
	Holdings   map[int32]dedup.Holding // by lane, if the ids were counted
	// Overused lists the ids that the lanes have found overused. In partition scope several lanes may list one.
	Overused []overuse.Tally
	// Complete says that no lane's log is missing, so that a source which is not in Sources has never been read.
	Complete bool
}

// Unfounded reports whether a lane of a new group has had no owner yet to write its first snapshot.
// held is the offsets of its log.
func Unfounded(d *spec.Definition, survey *lane.Survey, held spec.Span) bool {
	return survey.Definition == nil && held.From == 0 && !d.Rebuilt
}

// Sum adds up the surveys of a group's logs, from lane 0 on. held is the offsets that each has read.
func Sum(surveys map[int32]*lane.Survey, held map[int32]spec.Span) Logged {
	logged := Logged{Sources: plan.Table{}, Holdings: map[int32]dedup.Holding{}}
	// An incarnation is written to the lanes in order, so the first with a snapshot has the latest.
	for index := int32(0); logged.Definition == nil; index++ {
		if surveys[index] == nil {
			return logged
		}
		logged.Definition = surveys[index].Definition
	}
	d := logged.Definition
	has := func(survey *lane.Survey) bool {
		return survey != nil && survey.Definition != nil && survey.Definition.Incarnation == d.Incarnation
	}
	logged.Complete = true
	for index := range d.Lanes {
		switch survey := surveys[index]; {
		case has(survey):
			logged.addLane(index, survey)
		case has(surveys[0]) && holdsOthers(surveys[0]):
			logged.addSources(index, surveys[0].Sources())
		case has(surveys[0]) && survey != nil && Unfounded(d, survey, held[index]):
			logged.addSources(index, starts(d))
		default:
			logged.Complete = false
		}
	}
	return logged
}

func (l *Logged) addLane(index int32, survey *lane.Survey) {
	sources := survey.Sources()
	if survey.Transactional() && survey.Rebuilding() && l.Definition.Repair != nil {
		// Version 1 wound a repair's positions back only when its rebuild ended.
		sources = starts(l.Definition)
		for source, p := range survey.Sources() {
			sources.Of(source).Reached.Latest = p.Reached.Latest
		}
	}
	l.addSources(index, sources)
	l.Rebuilding = l.Rebuilding || survey.Rebuilding()
	l.Holdings[index] = survey.Holding()
	l.Overused = append(l.Overused, survey.Overused()...)
}

// addSources takes a lane's own sources from a table.
func (l *Logged) addSources(index int32, sources plan.Table) {
	for source, p := range sources {
		if l.Definition.Home(source) == index {
			l.Sources[source] = p.Clone()
		}
	}
}

// holdsOthers reports whether lane 0 still has the other lanes' sources, as it does until its rebuild ends.
func holdsOthers(first *lane.Survey) bool {
	for source := range first.Sources() {
		if first.Definition.Home(source) != 0 {
			return true
		}
	}
	return false
}

func starts(d *spec.Definition) plan.Table {
	sources := plan.Table{}
	for source, offset := range d.Start {
		sources.Of(source).Reached.Next = offset
	}
	return sources
}
