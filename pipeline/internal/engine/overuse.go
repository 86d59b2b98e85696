package engine

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/overuse"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// beginCounting has a lane that is ready look out for overused ids, and reminds of those that it has found before.
func beginCounting(config *Config, step *step, commits *committer) {
	d, counter := config.Definition, commits.lane.Copies()
	policy := overuse.Policy{Lane: config.Lane, Limit: config.Job.MaxCopies, Window: d.Window, RepairUntil: d.RepairUntil}
	if d.PerPartition {
		policy.Board = config.Board
	}
	counter.Begin(policy)
	commits.want()
	if known := counter.Table().Overused(); len(known) > 0 {
		step.warnOften("an id is still overused, so its records are treated as having no id; kdedup status lists all such ids",
			describeTally(&known[0])...)
	}
	checkOverused(config, step, counter)
}

// reportOverused warns of the ids that a lane's last verdicts have made overused, once those have counted.
func reportOverused(config *Config, step *step, commits *committer) {
	const warnedOfSingly = 10
	counter := commits.lane.Copies()
	for _, found := range counter.Found() {
		commits.counts().OverusedIDs++
		notice := Notice{
			Level: slog.LevelWarn, Attrs: describeTally(&found), Recurs: counter.Overused() > warnedOfSingly,
			Text: fmt.Sprintf("an id is overused: about %d records with differing payloads were dropped for it, so it names no event; "+
				"its records are treated as having no id from now on; kdedup rebuild --repair-from delivers the dropped ones; "+
				"if they are duplicates, pass --max-copies unlimited", config.Job.MaxCopies),
		}
		commits.after(func() {
			step.ask(notice)
			checkOverused(config, step, counter)
		})
	}
}

func checkOverused(config *Config, step *step, counter *overuse.Counter) {
	if counter.Overused() < overuse.MostOverused {
		return
	}
	step.ask(Stop{fmt.Errorf("%d ids of lane %d are overused, so --id %s seems to name an entity and not an event\n"+
		"to correct it and deliver what it has dropped, run: %s --id RIGHT --repair-from earliest\n"+
		"or, to keep one record for each entity and window, pass --max-copies unlimited",
		counter.Overused(), config.Lane, strings.Join(config.Definition.ID, " --id "), config.Job.Command("rebuild"))})
}

func describeTally(t *overuse.Tally) []slog.Attr {
	return []slog.Attr{slog.String("id", strings.Join(t.ID.Parts(), "\t")), slog.String("first", spec.Place(t.First))}
}

// treatOverused gives the records whose ids are overused the fate of those with no id.
func (v *verdicts) treatOverused(u *unplanned) {
	if len(u.overused) == 0 {
		return
	}
	job := v.config.Job
	fate, reason, err := job.NoID.Fate(dedup.NoIDOverused)
	if err != nil {
		first := slices.Min(u.overused)
		u.Fault, u.end.Next = job.Stopped(v.plan.source, first, err), first
		v.recall(u.Cut(first))
		return
	}
	for _, offset := range u.overused {
		r := u.At(offset)
		r.Fate, r.Reason, r.Original = fate, reason, dedup.Origin{}
		u.Counts.CountNoID(dedup.NoIDOverused)
	}
}

// recall notes records that are judged and will not be planned, so that their ids are freed if they vanish.
func (v *verdicts) recall(records []decode.Record) {
	var kept spec.Spans
	for _, r := range records {
		if r.Fate == spec.Keep && r.Lane != decode.NoLane {
			kept = kept.Add(spec.Span{From: r.Offset, To: r.Offset + 1})
		}
	}
	for _, span := range kept {
		v.plan.book.Recall(v.plan.source, span)
	}
}
