package engine

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// planAhead is how many bytes of a source's stretches may be planned and not delivered.
// It is enough to keep a stream busy during a commit, and bounds what a stop or a takeover has to finish.
const planAhead = 8 << 20

// source takes one partition of the input from reading to delivery. It works in attempts: an amendment ends one,
// and the next begins as after a takeover.
type source struct {
	config  *Config
	step    *step
	commits *committer
	plan    sourcePlan

	attempt  int64
	verdicts *verdicts // nil until the attempt reads
	delivery *delivery
	// amended says that the amendment is made, and has not counted yet.
	amended bool
	// fault stops the run once all before it is delivered.
	fault   error
	stopped bool
}

// sourcePlan is one source's part of its lane's plans.
type sourcePlan struct {
	*plan.Progress
	book   *plan.Book
	source int32
}

func newSource(config *Config, step *step, commits *committer, number int32, barrier time.Time) *source {
	book := commits.lane.Plans()
	s := &source{config: config, step: step, commits: commits, plan: sourcePlan{book.Table.Of(number), book, number}}
	quiet, known := config.Legacy.quietOf(number, commits.log.writer.Span().From)
	if !known && (len(s.plan.Steps) > 0 || s.plan.Unquiet) { // otherwise no earlier owner has anything on its way
		quiet = barrier.Add(plan.Quiet)
	}
	s.begin(quiet)
	if until := config.Definition.RepairUntil(number); s.plan.Reached.Next < until {
		attrs := []slog.Attr{partition(number), slog.Int64("from", s.plan.Reached.Next), slog.Int64("until", until)}
		step.ask(Notice{Text: "repairing: reading old input again, to append what the output lacks", Attrs: attrs})
	}
	return s
}

// begin starts an attempt. The log's end numbers it, since that has grown with every barrier and every amendment.
func (s *source) begin(quiet time.Time) {
	s.attempt, s.verdicts, s.amended = s.commits.end(), nil, false
	s.delivery = newDelivery(s.config, s.step, s.commits, s.plan, quiet)
}

func (s *source) handle(event Event) error {
	switch e := event.(type) {
	case Decoded:
		return s.admit(e)
	case Truncated:
		if e.Attempt == s.attempt && s.verdicts != nil {
			s.verdicts.truncate(e.At)
		}
	case Answered:
		if s.verdicts != nil {
			s.verdicts.hear(e.Answer)
		}
	case Opened:
		if !s.amended {
			s.delivery.opened(e)
		}
	case Packed:
		e.Parcel.unpin(s.step)
	case Sent:
		s.delivery.sent(e)
	case Looked:
		return s.delivery.looked(e)
	}
	return nil
}

func (s *source) admit(e Decoded) error {
	st := e.Stretch
	if e.Attempt != s.attempt || s.verdicts == nil || s.verdicts.truncation != nil {
		s.step.ask(Release{Source: e.Source, Stretch: st, Unused: true})
		return nil
	}
	if err := s.config.Job.CheckOffset(e.Source, st.To); err != nil {
		return err
	}
	st.MoveToEra(s.verdicts.era)
	if st.From >= s.verdicts.boundary.Next {
		return s.verdicts.admit(st)
	}
	if replaced(st, s.verdicts.boundary) {
		s.delivery.amend(&amendment{reason: plannedAreLost})
		s.verdicts.truncate(spec.InKafka(st.From)) // so that no later stretch puts its leader on record
	}
	s.delivery.resume(st)
	return nil
}

// advance does all that the source can do now.
func (s *source) advance(draining bool) error {
	if s.amended {
		return nil
	}
	s.delivery.logQuiet()
	if s.delivery.amendment != nil {
		s.amend()
		return nil
	}
	if s.verdicts == nil && s.fault == nil && s.delivery.known() {
		if err := s.read(); err != nil {
			return err
		}
	}
	if s.verdicts != nil && !draining {
		if err := s.planAll(); err != nil {
			return err
		}
	}
	s.delivery.advance()
	if s.fault != nil && len(s.plan.Steps) == 0 {
		s.stop()
	}
	if s.followTruncation() {
		s.amend()
	}
	return nil
}

func (s *source) stop() {
	if !s.stopped {
		s.stopped = true
		s.step.ask(Stop{s.fault})
	}
}

func (s *source) read() error {
	number, from := s.plan.source, s.plan.Resumption()
	era, planned := spec.Era(from), s.plan.Planned()
	boundary := spec.Position{Next: spec.InKafka(max(from, planned.Next)), Leader: planned.Leader}
	withFate := func(fate spec.Fate) spec.Spans {
		return plan.Offsets(s.plan.Aside, func(r *plan.Run) bool { return r.Fate == fate }).InKafka(era)
	}
	skipped := spec.Union(append(withFate(spec.Pass), s.config.Job.Skipped(number)...)...)
	letters := withFate(spec.DeadLetter)
	s.fault = s.checkDeadLetters(letters, skipped, boundary.Next)
	if s.fault != nil {
		s.stop()
		return nil //nolint:nilerr // the fault stops this source, and the lane's others still finish their plans
	}
	s.verdicts = newVerdicts(s.config, s.step, s.commits, s.plan, s.attempt)
	s.step.ask(Read{
		Source: decode.Source{
			Number: number, Skipped: skipped, Done: withFate(spec.Done), Letters: letters,
			RepairUntil: max(spec.InEra(-era, s.config.Definition.RepairUntil(number)), 0),
		},
		Attempt: s.attempt, From: spec.Position{Next: spec.InKafka(from), Leader: s.plan.Reached.Leader},
		Boundary: boundary,
	})
	if rest := (spec.Span{From: s.plan.Reached.Next, To: from}); !rest.Empty() { // of the last era
		return s.verdicts.admit(decode.NewGap(rest, s.config.Definition.Lanes))
	}
	return nil
}

// checkDeadLetters refuses to go on if records are set aside as dead letters, and this member has no topic for those.
func (s *source) checkDeadLetters(letters, skipped spec.Spans, planned int64) error {
	if s.config.Limits[spec.DeadLetter].Used() {
		return nil
	}
	for _, span := range letters.Within(spec.Span{From: planned, To: plan.Everything.To}) {
		if left := skipped.Lacks(span); len(left) > 0 {
			return fmt.Errorf("an earlier run has set offset %d of %s aside as a dead letter, and has not written it\n"+
				"pass its --dead-letter TOPIC; or, to go on without the record, pass --skip %v",
				left[0].From, s.config.Job.Source(s.plan.source), spec.SkipOf(s.plan.source, left[0]))
		}
	}
	return nil
}

// planAll plans the stretches whose answers are in. The verdicts of the source's own lane go into the same commit
// as the plan, so that no id there is in use without a plan that says by which record.
func (s *source) planAll() error {
	s.verdicts.claim()
	for st := s.verdicts.ready(); st != nil && s.fault == nil; st = s.verdicts.ready() {
		if s.delivery.heldBytes >= planAhead || !s.delivery.openFor(st) {
			return nil
		}
		end, settled, err := s.verdicts.settle()
		if !settled {
			return err
		}
		s.fault = st.Fault
		s.announce(st.Span)
		s.delivery.add(st, end)
	}
	return nil
}

func (s *source) announce(planned spec.Span) {
	number := s.plan.source
	for _, skip := range s.config.Job.Skip {
		last := spec.InEra(s.verdicts.era, skip.To)
		if skip.Partition == number && max(planned.From, s.verdicts.start) <= last && last < planned.To {
			s.step.warn("skipped input, as --skip asks", partition(number), slog.Int64("from", skip.From), slog.Int64("to", skip.To))
		}
	}
	if until := s.config.Definition.RepairUntil(number); planned.From < until && until <= planned.To {
		s.step.ask(Notice{Text: "the repair has read this partition's old input", Attrs: []slog.Attr{partition(number)}})
	}
}

// amend takes the undelivered records out of the plan, once it is certain which those are.
// The next attempt reads them again, sets aside those that cannot be delivered, and so frees their ids.
func (s *source) amend() {
	if !s.delivery.settle() {
		return
	}
	number, cause := s.plan.source, s.delivery.amendment
	s.delivery.noteImplied()
	refused := cause.refusal != nil && s.delivery.isPending(cause.offset)
	s.plan.book.Amend(number)
	s.fault = nil
	switch {
	case refused && cause.topic == s.config.Job.Output && s.config.Limits[spec.DeadLetter].Used():
		at := spec.Span{From: cause.offset, To: cause.offset + 1}
		s.plan.book.SetAside(number, []plan.Run{{Span: at, Fate: spec.DeadLetter, Reason: "refused_by_broker"}})
	case refused:
		s.fault = s.config.Job.Refused(cause.topic, number, cause.offset, cause.refusal)
	}
	if cause.truncation != nil {
		s.beginEra(cause.truncation.at)
	} else {
		s.step.warnOften("planning the undelivered records again; nothing is lost", partition(number), slog.String("cause", cause.reason))
	}
	s.delivery.abandon()
	if s.verdicts != nil {
		s.verdicts.abandon()
	}
	s.amended, s.verdicts = true, nil
	s.commits.after(func() { s.begin(time.Time{}) })
}

// idle reports whether the source has nothing to finish, or could only wait.
func (s *source) idle() bool { return s.stopped || len(s.plan.Steps) == 0 || s.delivery.awaitsQuiet() }
