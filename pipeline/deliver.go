package pipeline

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// deliver decides a stretch in this member's lanes, and adds the kept records and the position to one transaction.
// The other members' answers must be in. It returns the stretch's fault, if it has one.
func (w *worker) deliver(ctx context.Context, st *stretch) error {
	size := st.size()
	t, err := w.committer.join(ctx, func() error { return w.settle(st) })
	if err != nil {
		return err
	}
	st.tally(w.repairUntil)
	t.add(w, st)
	w.committer.leave(t)
	w.logSkips(st.Span)
	if st.From < w.repairUntil && w.repairUntil <= st.To {
		w.log.Info("the repair has read this partition's old input", "partition", w.partition)
	}
	fault := st.fault
	st.recycle()
	w.stretches.Give(size)
	return fault
}

func (w *worker) settle(st *stretch) error {
	lateAfter := int64(math.MaxInt64)
	if w.config.Window != dedup.Forever {
		lateAfter = time.Now().Add(dedup.MaxAhead).UnixMilli()
	}
	// What the home lane has forgotten includes tombstones, and with them all that lay before.
	homeLateBefore := w.home.LateBefore()
	for index, events := range st.events {
		if len(events) == 0 {
			continue
		}
		var lateBefore int64
		if l := w.lanes[index]; l != nil {
			var current bool
			var err error
			if w.drops, current, err = l.Settle(w.partition, st.From, st.To, events, w.drops[:0]); err != nil {
				return err
			} else if !current {
				return doubtError{errors.New("another member has taken over this one's partition")}
			}
			lateBefore = l.LateBefore()
		} else {
			w.drops, lateBefore = w.takeAnswer(index, st.To, w.drops[:0])
		}
		if lateBefore = max(lateBefore, homeLateBefore); lateBefore == 0 {
			lateBefore = math.MinInt64
		}
		st.judge(events, w.drops, lateBefore, lateAfter)
	}
	w.home.Advance(w.partition, st.position)
	return nil
}

func (w *worker) logSkips(passed wire.Span) {
	for _, skip := range w.skips {
		if passed.From <= skip.To && skip.To < passed.To {
			w.log.Warn("skipped input, as --skip asks", "partition", skip.Partition, "from", skip.From, "to", skip.To)
		}
	}
}
