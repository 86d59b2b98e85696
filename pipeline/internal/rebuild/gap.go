package rebuild

import (
	"fmt"
	"time"

	"github.com/kdedup/kdedup/dedup"
)

// checkGap refuses a rebuild that would forget ids which are needed, unless the group has forgotten them already.
func (r *rebuild) checkGap(p *rebuildPlan) error {
	const partial = "the window is not covered, so copies of the events that are gone will pass, and count as late"
	switch h := p.inheritance; {
	case p.gap == "":
		return nil
	case p.definition.Repair != nil:
		return r.checkRepairGap(p)
	case h != nil:
		if h.ReadsOutput && h.Missed > p.needed {
			r.env.Log.Warn(partial, "cause", "neither the log nor the output has all events up to "+formatTime(h.Missed))
		}
		return nil
	case !r.options.AcceptPartial:
		return fmt.Errorf("topic %q no longer covers the window of %s: %s\nnothing was changed; to rebuild all the same, "+
			"and let through copies of the events that are gone, pass --accept-partial",
			r.from.Name, dedup.FormatWindow(p.definition.Window), p.gap)
	}
	r.env.Log.Warn(partial, "cause", p.gap)
	return nil
}

func (r *rebuild) checkRepairGap(p *rebuildPlan) error {
	d, h := p.definition, p.inheritance
	if h == nil {
		return fmt.Errorf("topic %q does not reach back a window before the start of the repair: %s\n%s",
			r.from.Name, p.gap, repairAdvice(d.Window, p.reached, p.missed))
	}
	// Only the output can show that a record with no id was delivered.
	for source, until := range d.Repair.Until {
		if lost := p.lost[source]; d.Start[source] < until && lost > p.reached {
			return fmt.Errorf("topic %q does not reach back to the start of the repair: the records of partition %d up to %s are deleted\n"+
				"delivered events would be repeated; choose a later --repair-from", r.from.Name, source, formatTime(lost))
		}
	}
	if h.Missed > p.needed {
		missed := min(h.Missed, p.missed)
		return fmt.Errorf("neither topic %q nor the group's log reaches back a window before the start of the repair: "+
			"events up to %s may be gone\n%s", r.from.Name, formatTime(missed), repairAdvice(d.Window, p.reached, missed))
	}
	if unchecked := h.Unchecked(); len(unchecked) > 0 {
		r.env.Log.Warn("in partitions with tombstones the repair goes by the log, so it will not deliver records that the output "+
			"itself has lost: run kdedup verify once the group has caught up", "partitions", fmt.Sprint(unchecked))
	}
	return nil
}

// repairAdvice says what would let a repair go on that begins at one time, when events up to another are gone.
func repairAdvice(window time.Duration, start, missed int64) string {
	advice := "delivered events would be repeated; choose a later --repair-from"
	if covered := time.UnixMilli(missed).Add(window).Add(time.Second); window != dedup.Forever && covered.Before(time.Now()) {
		advice += fmt.Sprintf(" (%s or after)", formatTime(covered.UnixMilli()))
	}
	if longest := roundDown(time.Duration(start-missed) * time.Millisecond); longest > 0 {
		advice += fmt.Sprintf(", or pass --window %s, under which copies that are further apart are delivered too",
			dedup.FormatWindow(longest))
	}
	return advice
}

// roundDown also leaves some room for the records that are deleted before the command is run again.
func roundDown(d time.Duration) time.Duration {
	for _, unit := range []time.Duration{time.Hour, time.Minute} {
		if d >= 2*unit {
			return d.Truncate(unit)
		}
	}
	return d.Truncate(time.Second)
}

func formatTime(millis int64) string { return time.UnixMilli(millis).UTC().Format(time.RFC3339) }
