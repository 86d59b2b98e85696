package member

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"time"
)

func TestTheWallClockIsTheBrokers(t *testing.T) {
	issued := time.UnixMilli(1_798_000_000_000)
	for name, c := range map[string]struct {
		brokerAhead, took, want time.Duration
		warned                  bool
	}{
		"a member that is hours behind":       {3 * time.Hour, 0, 3 * time.Hour, true},
		"or ahead":                            {-3 * time.Hour, time.Second, -3 * time.Hour, true},
		"a small difference is no news":       {2 * time.Second, 0, 2 * time.Second, false},
		"a pause before the answer is not":    {0, 2 * time.Hour, 0, false},
		"nor is a write that was held up":     {time.Hour, 2 * time.Hour, 0, false},
		"a log that the broker does not date": {time.UnixMilli(-1).Sub(issued), 0, 0, false},
	} {
		var clock wallClock
		var logged bytes.Buffer
		clock.hear(issued.Add(c.brokerAhead).UnixMilli(), issued, issued.Add(c.took), slog.New(slog.NewTextHandler(&logged, nil)))
		later := issued.Add(5 * time.Hour)
		if got := time.UnixMilli(clock.at(later)).Sub(later); got != c.want || strings.Contains(logged.String(), "WARN") != c.warned {
			t.Errorf("%s: the clock is moved by %v, want %v; it logged %q", name, got, c.want, logged.String())
		}
	}
}
