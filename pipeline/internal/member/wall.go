package member

import (
	"log/slog"
	"sync/atomic"
	"time"
)

// wallClock tells the time by the brokers' clock, which stamps every write to a lane's log. The member's own may be
// wrong, and it is the brokers' that refuses a timestamp. It is safe for concurrent use.
type wallClock struct {
	anchor atomic.Pointer[anchor]
	warned atomic.Bool
}

// anchor is one moment by both clocks. Time since then is monotonic, so setting the member's clock changes nothing.
type anchor struct {
	own    time.Time
	millis int64
}

// now is in milliseconds. It is the member's own time until a broker has given one.
func (c *wallClock) now() int64 { return c.at(time.Now()) }

func (c *wallClock) at(own time.Time) int64 {
	a := c.anchor.Load()
	if a == nil {
		return own.UnixMilli()
	}
	return a.millis + own.Sub(a.own).Milliseconds()
}

// hear takes the time that a broker gave a write, if it gave one. That lies between the write's issue and its answer,
// and the clock is moved no further than to agree, so a slow answer or a pause leaves it as it is.
func (c *wallClock) hear(stamped int64, issued, answered time.Time, log *slog.Logger) {
	const remarkable = time.Minute
	switch {
	case stamped <= 0:
		return
	case stamped < c.at(issued):
		c.anchor.Store(&anchor{issued, stamped})
	case stamped > c.at(answered):
		c.anchor.Store(&anchor{answered, stamped})
	default:
		return
	}
	ahead := answered.Sub(time.UnixMilli(c.at(answered)))
	if ahead.Abs() > remarkable && !c.warned.Swap(true) {
		log.Warn("this machine's clock differs from the brokers', so theirs is used", "ahead_by", ahead.Round(time.Second))
	}
}
