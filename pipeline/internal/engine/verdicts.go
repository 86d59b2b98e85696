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
	boundary spec.Position // where the plan ended when the attempt began
	// start is where it reads from, in its era.
	start, era int64
	skipped    spec.Spans

	timeline *timeline
	reign    claim.Reign // of the last stretch that was admitted
	// truncation, once it is set, follows the queue.
	truncation *truncation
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
	// reign is for the lanes. newLeader says that it begins with this stretch.
	reign     claim.Reign
	newLeader bool
	// overused lists the offsets whose ids the lanes have found to be so.
	overused []int64
	// blocked says that it has records whose setting aside has not counted yet. An account assumes that every attempt
	// asks the same about an offset, so no claim may pass over those before every successor is bound to do the same.
	blocked bool
}

func newVerdicts(config *Config, step *step, commits *committer, p sourcePlan, attempt int64) *verdicts {
	from, start := p.Planned(), p.Resumption()
	v := &verdicts{
		config: config, step: step, commits: commits, plan: p,
		attempt: attempt, boundary: from, start: start, era: spec.Era(start),
		skipped:  config.Job.Skipped(p.source).InEra(spec.Era(start)).Within(spec.Span{From: start, To: plan.Everything.To}),
		timeline: newTimeline(config.Definition.Window, p.source, from), reign: claim.Reign{Leader: from.Leader, Since: from.Next},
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
	if v.plan.Contradicts(st.Leader, st.From) && !st.Empty() {
		v.truncate(spec.InKafka(st.From))
		v.step.ask(Release{Source: v.plan.source, Stretch: st, Unused: true})
		return nil
	}
	v.followLeader(u)
	if runs := newlyAside(v.plan.Progress, st, v.skipped); len(runs) > 0 {
		v.plan.book.SetAside(v.plan.source, runs)
		u.blocked = true
		v.commits.after(func() { u.blocked = false })
	}
	aside := v.plan.AsideIn(st.Span)
	obey(aside, st)
	u.freed = plan.Offsets(aside, (*plan.Run).Frees).Within(st.Span)
	u.end = v.timeline.advance(st, v.step, v.commits.clocks)
	u.end.Leader = v.reign.Leader
	v.queue = append(v.queue, u)
	// What a repair reads again lies before the delivered tombstones, and must find its own delivered copy there.
	return v.tombstones.mark(st, v.config.Definition.RepairUntil(v.plan.source))
}

// request is what a stretch needs of a lane.
func (u *unplanned) request(lane int32) claim.Request {
	return claim.Request{Events: u.Events[lane], Payloads: u.Stretch, Freed: u.freed, Reign: u.reign, To: u.To, NewLeader: u.newLeader}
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
				v.post(asker.Ask(u.request(int32(index)), v.delivered()), false)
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
	if v.claimed == 0 {
		return nil
	}
	if slices.ContainsFunc(v.askers, func(a *claim.Asker) bool { return a != nil && a.Contradicted(v.queue[0].To) }) {
		v.retreat()
		return nil
	}
	if v.silentLane() >= 0 {
		return nil
	}
	return v.queue[0].Stretch
}

// settle completes the ready stretch with the verdicts of the source's own lane, and returns the position after it.
// It is not settled if that lane shows the source to be truncated.
func (v *verdicts) settle() (end spec.Position, settled bool, err error) {
	u := v.queue[0]
	// What the own lane has forgotten includes tombstones, and with them all that lay before.
	ownLateBefore := v.commits.lane.LateBefore()
	own, err := v.askOwnLane(u)
	if err != nil {
		return end, false, err
	}
	if own.Contradicted {
		v.retreat()
		return end, false, nil
	}
	v.queue[0] = nil
	v.queue, v.claimed = v.queue[1:], v.claimed-1
	v.resetSilence()
	v.judge(u, u.Events[v.config.Lane], own.Drops, ownLateBefore)
	for index, asker := range v.askers {
		if asker != nil {
			drops, lateBefore := asker.Take(u.To)
			v.judge(u, u.Events[index], drops, max(lateBefore, ownLateBefore))
		}
	}
	v.treatOverused(u)
	err = v.tombstones.store(u.Stretch, u.end.Latest)
	return u.end, err == nil, err
}

func (v *verdicts) askOwnLane(u *unplanned) (claim.Answer, error) {
	r := u.request(v.config.Lane)
	if !r.Needed() {
		return claim.Answer{}, nil
	}
	question := claim.Question{Lane: v.config.Lane, Source: v.plan.source, Attempt: v.attempt, Span: u.Span}
	own := claim.Claim{
		Question: question, First: true, Delivered: v.delivered(), Events: r.Events, Payloads: r.Payloads, Freed: r.Freed, Reign: r.Reign,
	}
	answer, err := decide(v.config, v.step, v.commits, own)
	if answer == nil {
		return claim.Answer{}, cmp.Or(err, errors.New("a lane's account of its own source is ahead of that source"))
	}
	return *answer, err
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
	v.timeline.countLate(u.Stretch, events, lateBefore)
}

// abandon gives back the stretches of an attempt that has ended.
func (v *verdicts) abandon() {
	for _, u := range v.queue {
		v.step.ask(Release{Source: v.plan.source, Stretch: u.Stretch})
	}
}
