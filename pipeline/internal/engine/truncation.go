package engine

import (
	"fmt"
	"log/slog"

	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// truncation says that a source has lost records that were read, and may have others at their offsets.
//
// Three things can show that. The broker says so of the position, or of how far the attempt has read. A plan that is
// being finished meets records of a later leader than its own. Or a new leader begins among offsets that an earlier
// attempt has claimed or set aside, which only the lanes and the plan know.
type truncation struct {
	at int64 // the first of Kafka's offsets that may have another record
}

const plannedAreLost = "planned records have left the input, which was truncated"

// replaced reports whether a stretch that lies within a plan has other records than those that were planned.
func replaced(st *decode.Stretch, planned spec.Position) bool {
	known := st.Leader != 0 && planned.Leader != 0
	return known && (st.Leader > planned.Leader || (st.Leader < planned.Leader && st.To == planned.Next))
}

// followLeader notes the leader of the next stretch. One that has no offset of this era keeps the last.
func (v *verdicts) followLeader(u *unplanned) {
	u.reign = v.reign
	if u.To <= max(u.From, v.start) {
		return
	}
	u.newLeader = u.Leader != v.reign.Leader || (u.From == v.start && v.start != v.boundary.Next)
	if u.newLeader {
		v.reign = claim.Reign{Leader: u.Leader, Since: u.From}
	}
	if u.Leader > v.plan.Leader {
		v.plan.book.SetLeader(v.plan.source, u.Leader)
	}
	u.reign = v.reign
}

// truncate takes no more stretches. Any that are queued are planned first.
func (v *verdicts) truncate(at int64) {
	if v.truncation == nil {
		v.truncation = &truncation{at}
	}
}

// retreat gives up the queue, since a lane has decided other records at the offsets of its first stretch.
func (v *verdicts) retreat() {
	v.truncation = &truncation{spec.InKafka(v.queue[0].From)}
	v.abandon()
	v.queue, v.claimed = nil, 0
}

// followTruncation reports whether it has begun an amendment. What was read before a truncation is delivered first,
// since those events may exist nowhere else now.
func (s *source) followTruncation() bool {
	v := s.verdicts
	switch {
	case v == nil || v.truncation == nil || s.fault != nil:
		return false
	case s.delivery.loaded < v.boundary.Next && len(s.plan.Steps) > 0:
		s.delivery.amend(&amendment{reason: plannedAreLost})
	case len(v.queue) == 0 && len(s.plan.Steps) == 0:
		s.delivery.amend(&amendment{truncation: v.truncation})
	default:
		return false
	}
	return true
}

func (s *source) beginEra(at int64) {
	number := s.plan.source
	if spec.Era(s.plan.Reached.Next) == spec.LastEra {
		s.fault = fmt.Errorf("%s has been truncated %d times\nto begin the count again, stop the group and run: %s",
			s.config.Job.Source(number), spec.LastEra, s.config.Job.Command("rebuild"))
		return
	}
	s.step.warn("the input has lost records that Kafka had acknowledged, as after an unclean leader election; going on from "+
		"where it has diverged, and judging its new records; those that were delivered stay in the output",
		partition(number), slog.Int64("diverged_at", at), slog.Int64("delivered_up_to", spec.InKafka(s.plan.Reached.Next)))
	s.commits.counts().Truncations++
	s.plan.book.BeginEra(number, at)
}
