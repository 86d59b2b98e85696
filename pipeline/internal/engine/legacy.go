package engine

import "time"

// Legacy is what an engine leaves to the next one that the same process starts on its lane.
// Without it each rebalance would begin the wait for quiet again, although the lane has had no other owner.
type Legacy struct {
	end   int64 // of the log
	quiet map[int32]time.Time
}

// Legacy is for an engine that has stopped, and whose requests in flight have been given up. It may be nil.
func (e *Engine) Legacy(now time.Time) *Legacy {
	if e.takeover != nil {
		return nil
	}
	legacy := &Legacy{end: e.commits.end(), quiet: map[int32]time.Time{}}
	for _, s := range e.sources {
		for _, stream := range s.delivery.streams {
			if !stream.sent.IsZero() {
				s.delivery.doubt(stream.sent, now)
			}
		}
		legacy.quiet[s.plan.source] = s.delivery.quiet
	}
	return legacy
}

// quietOf returns when it is quiet for a source, if nothing lies between the last engine's writes and a barrier.
func (l *Legacy) quietOf(source int32, barrier int64) (quiet time.Time, known bool) {
	if l == nil || l.end != barrier {
		return quiet, false
	}
	quiet, known = l.quiet[source]
	return quiet, known
}
