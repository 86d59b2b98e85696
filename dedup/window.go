package dedup

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Forever is the window in which every copy is a duplicate, however far apart.
const Forever time.Duration = math.MaxInt64

const day = 24 * time.Hour

// ParseWindow reads "forever", a number of days such as "7d" or "1d12h", or a Go duration such as "90m".
func ParseWindow(text string) (time.Duration, error) {
	if text == "forever" {
		return Forever, nil
	}
	var window time.Duration
	var err error
	if days, rest, found := strings.Cut(text, "d"); !found {
		window, err = time.ParseDuration(text)
	} else if count, daysErr := strconv.ParseFloat(days, 64); daysErr != nil || !(count >= 0 && count <= 36500) {
		err = strconv.ErrSyntax
	} else if window = time.Duration(math.Round(count * float64(day))); rest != "" {
		var extra time.Duration
		extra, err = time.ParseDuration(rest)
		if window += extra; extra < 0 {
			err = strconv.ErrSyntax
		}
	}
	if err != nil || window < time.Millisecond {
		return 0, fmt.Errorf(`%q is not a window: give a positive duration such as 90s, 24h or 7d, or "forever"`, text)
	}
	return window.Truncate(time.Millisecond), nil
}

// FormatWindow is the inverse of [ParseWindow].
func FormatWindow(window time.Duration) string {
	switch {
	case window == Forever:
		return "forever"
	case window > day && window%day == 0:
		return fmt.Sprintf("%dd", window/day)
	case window%time.Hour == 0:
		return fmt.Sprintf("%dh", window/time.Hour)
	}
	return window.String()
}

// window is a length of time in milliseconds.
type window int64

const endless window = math.MaxInt64

func windowOf(d time.Duration) window {
	if d == Forever {
		return endless
	}
	return window(d.Milliseconds())
}

// joins reports whether two times are less than a window apart.
func (w window) joins(a, b int64) bool {
	return w == endless || uint64(max(a, b))-uint64(min(a, b)) < uint64(w)
}

// bucket numbers the window-long stretch that holds t. Times in one bucket join, and only neighbouring buckets can.
func (w window) bucket(t int64) int64 {
	switch {
	case w == endless:
		return 0
	case t < 0:
		return (t+1)/int64(w) - 1
	}
	return t / int64(w)
}

// after returns t plus the window, without overflow.
func (w window) after(t int64) int64 { return min(t, math.MaxInt64-int64(w)) + int64(w) }
