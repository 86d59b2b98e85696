package sample

import (
	"fmt"
	"log/slog"
	"strings"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
)

// unit is how a timestamp is read.
type unit uint8

const (
	seconds unit = iota
	milliseconds
	microseconds
	nanoseconds
	noUnit // it is taken for milliseconds, but is then no time from 2001 to 2286
	noTime
)

var unitNames = [...]string{"seconds", "milliseconds", "microseconds", "nanoseconds"}

// unitOf tells the unit by what [decode.EventTime] makes of a timestamp.
func unitOf(timestamp int64) unit {
	const year2001, year2286 = 1e12, 1e13
	switch millis := decode.EventTime(timestamp); {
	case millis == batch.NoTime:
		return noTime
	case millis < year2001 || millis >= year2286:
		return noUnit
	case millis == timestamp:
		return milliseconds
	case millis > timestamp:
		return seconds
	case millis == timestamp/1e3:
		return microseconds
	}
	return nanoseconds
}

// times counts timestamps by their unit.
type times struct {
	counts   [noTime + 1]int
	unitless int64 // an example
}

func (t *times) add(timestamp int64) {
	u := unitOf(timestamp)
	t.counts[u]++
	if u == noUnit {
		t.unitless = timestamp
	}
}

// otherUnits lists the units that occur, unless milliseconds is the only one.
func (t *times) otherUnits() string {
	var names []string
	for u, name := range unitNames {
		if t.counts[u] > 0 {
			names = append(names, name)
		}
	}
	if len(names) == 1 && t.counts[milliseconds] > 0 {
		return ""
	}
	return strings.Join(names, ",")
}

// CheckTimes refuses a window that no timestamp can measure.
func (s *Sample) CheckTimes() error {
	window := s.subject.Job.Window
	if window == dedup.Forever || s.records == 0 || s.times.counts[noTime] < s.records {
		return nil
	}
	return fmt.Errorf("none of %d records sampled from topic %q has a timestamp (each has 0 or less), "+
		"so nothing says which copies are within --window %s\n"+
		"pass --window forever to drop every copy; or make the producer set timestamps, or set "+
		"message.timestamp.type=LogAppendTime on that topic, and start again once it has a new record",
		s.records, s.subject.Topic.Name, dedup.FormatWindow(window))
}

func (s *Sample) warnOfTimes(log *slog.Logger) {
	if s.subject.Job.Window == dedup.Forever {
		return
	}
	if count := s.times.counts[noTime]; count > 0 {
		log.Warn("sampled records have no timestamp, so the window counts from when they are read; "+
			"make their producer set one", "share", s.share(count))
	}
	if count := s.times.counts[noUnit]; count > 0 {
		log.Warn("sampled timestamps are no time from 2001 to 2286 in any unit, and are read as milliseconds; "+
			"if they are counters, --window measures no time: mend the producer, or pass --window forever",
			"share", s.share(count), "example", s.times.unitless)
	}
}
