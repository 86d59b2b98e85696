package engine

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/overuse"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// How long a source waits for an answer before it asks again, at first and at most.
const (
	firstSilence   = time.Second
	longestSilence = 4 * time.Second
)

// verdicts gives the records of one attempt their fates, from reading until they are planned.
type verdicts struct {
	config  *Config
	step    *step
	commits *committer
	plan    sourcePlan

	attempt  int64
	boundary int64 // where the plan ended when the attempt began
	skipped  spec.Spans

	timeline   *timeline
	leader     int32 // the epoch of the last stretch that was admitted
	tombstones tombstones

	queue   []*unplanned
	claimed int            // how many of the queue's first are
	askers  []*claim.Asker // by lane; nil for the source's own

	heard, askAgain time.Time
	silence         time.Duration
}

// unplanned is a stretch that is waiting for its verdicts.
type unplanned struct {
	*decode.Stretch
	end   spec.Position
	freed spec.Spans
	// overused lists the offsets whose ids the lanes have found to be so.
	overused []int64
	// blocked says that it has records whose setting aside has not counted yet. An account assumes that every attempt
	// asks the same about an offset, so no claim may pass over those before every successor is bound to do the same.
	blocked bool
}

func newVerdicts(config *Config, step *step, commits *committer, p sourcePlan, attempt int64) *verdicts {
	from := p.Planned()
	v := &verdicts{
		config: config, step: step, commits: commits, plan: p,
		attempt: attempt, boundary: from.Next, skipped: config.Job.Skipped(p.source),
		timeline: newTimeline(config.Definition.Window, p.source, from), leader: from.LeaderEpoch,
		tombstones: tombstones{lane: commits.lane, source: p.source, read: map[string]int64{}},
	}
	if config.Definition.PerPartition {
		return v
	}
	v.askers = make([]*claim.Asker, config.Definition.Lanes)
	for index := range config.Definition.Lanes {
		if index != config.Lane {
			v.askers[index] = claim.NewAsker(index, p.source, attempt, from.Next)
		}
	}
	return v
}

// admit takes the next stretch.
func (v *verdicts) admit(st *decode.Stretch) error {
	u := &unplanned{Stretch: st}
	if runs := newlyAside(v.plan.Progress, st, v.skipped); len(runs) > 0 {
		v.plan.book.SetAside(v.plan.source, runs)
		u.blocked = true
		v.commits.after(func() { u.blocked = false })
	}
	aside := v.plan.AsideIn(st.Span)
	obey(aside, st)
	u.freed = plan.Offsets(aside, (*plan.Run).Frees).Within(st.Span)
	u.end = v.timeline.advance(st, v.step, v.commits.clocks)
	v.leader = cmp.Or(st.LeaderEpoch, v.leader)
	u.end.LeaderEpoch = v.leader
	v.queue = append(v.queue, u)
	// What a repair reads again lies before the delivered tombstones, and must find its own delivered copy there.
	return v.tombstones.mark(st, v.config.Definition.RepairUntil(v.plan.source))
}

// delivered is below every offset that any owner will ask about again.
func (v *verdicts) delivered() int64 { return v.commits.positions[v.plan.source].Next }

// claim asks the other lanes about the stretches that are new, and again about those that they are silent on.
func (v *verdicts) claim() {
	if v.claimed == 0 {
		v.resetSilence()
	}
	for ; v.claimed < len(v.queue) && !v.queue[v.claimed].blocked; v.claimed++ {
		u := v.queue[v.claimed]
		for index, asker := range v.askers {
			if asker != nil {
				v.post(asker.Ask(u.Events[index], u.freed, u.To, v.delivered()), false)
			}
		}
	}
	if v.claimed == 0 || v.step.now.Before(v.askAgain) {
		return
	}
	if silent := v.silentLane(); silent >= 0 {
		v.step.ask(Waiting{Lane: int32(silent), For: v.step.now.Sub(v.heard)})
		v.commits.wantWrite() // lanes ignore an attempt once they have heard from a newer owner's, whose barrier this finds
	}
	for _, asker := range v.askers { // a member that has lost one lane's claims has probably lost its others' too
		if asker != nil {
			v.post(asker.Open(v.delivered()), true)
		}
	}
	v.silence = min(2*v.silence, longestSilence)
	v.askAgain = v.step.now.Add(v.silence)
}

func (v *verdicts) post(claims []claim.Claim, repeat bool) {
	for _, c := range claims {
		v.step.ask(Ask{c, repeat})
	}
}

func (v *verdicts) resetSilence() {
	v.heard, v.silence, v.askAgain = v.step.now, firstSilence, v.step.now.Add(firstSilence)
}

func (v *verdicts) hear(answer claim.Answer) {
	if int(answer.Lane) < len(v.askers) && v.askers[answer.Lane] != nil {
		v.askers[answer.Lane].Hear(answer)
	}
}

// silentLane returns a lane that the first stretch is waiting for, or -1.
func (v *verdicts) silentLane() int {
	for index, asker := range v.askers {
		if asker != nil && !asker.Knows(v.queue[0].To) {
			return index
		}
	}
	return -1
}

// ready returns the first stretch, if the other lanes have committed their verdicts on it.
func (v *verdicts) ready() *decode.Stretch {
	if v.claimed == 0 || v.silentLane() >= 0 {
		return nil
	}
	return v.queue[0].Stretch
}

// settle completes the ready stretch with the verdicts of the source's own lane, and returns the position after it.
func (v *verdicts) settle() (spec.Position, error) {
	u := v.queue[0]
	v.queue[0] = nil
	v.queue, v.claimed = v.queue[1:], v.claimed-1
	v.resetSilence()
	// What the own lane has forgotten includes tombstones, and with them all that lay before.
	ownLateBefore := v.commits.lane.LateBefore()
	for index, asker := range v.askers {
		if asker != nil {
			drops, lateBefore := asker.Take(u.To)
			v.judge(u, u.Events[index], drops, max(lateBefore, ownLateBefore))
		}
	}
	if events := u.Events[v.config.Lane]; len(events) > 0 || len(u.freed) > 0 {
		question := claim.Question{Lane: v.config.Lane, Source: v.plan.source, Attempt: v.attempt, Span: u.Span}
		own := claim.Claim{Question: question, First: true, Delivered: v.delivered(), Events: events, Freed: u.freed}
		answer, err := decide(v.config, v.step, v.commits, own)
		if answer == nil {
			return u.end, cmp.Or(err, errors.New("a lane's account of its own source is ahead of that source"))
		}
		v.judge(u, events, answer.Drops, ownLateBefore)
	}
	v.treatOverused(u)
	return u.end, v.tombstones.store(u.Stretch, u.end.Latest)
}

// judge marks a lane's drops among the records, and counts the lane's kept events that are late.
func (v *verdicts) judge(u *unplanned, events []dedup.Event, drops []claim.Drop, lateBefore int64) {
	for _, drop := range drops {
		r := u.At(drop.Offset)
		if r == nil || r.Lane == decode.NoLane {
			continue
		}
		r.Fate, r.Reason, r.Original = spec.Drop, "", drop.Original
		if drop.Original == overuse.NoOriginal {
			u.overused = append(u.overused, drop.Offset)
		}
	}
	v.timeline.countLate(u.Stretch, events, lateBefore, v.step.now)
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
		u.Cut(first)
		return
	}
	for _, offset := range u.overused {
		r := u.At(offset)
		r.Fate, r.Reason, r.Original = fate, reason, dedup.Origin{}
		u.Counts.CountNoID(dedup.NoIDOverused)
	}
}

// abandon gives back the stretches of an attempt that has ended.
func (v *verdicts) abandon() {
	for _, u := range v.queue {
		v.step.ask(Release{Source: v.plan.source, Stretch: u.Stretch})
	}
}
