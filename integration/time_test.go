package integration

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/statedir"
)

// timeUnits gives, for a time, the one whose milliseconds are its timestamp in another unit.
var timeUnits = map[string]func(time.Time) time.Time{
	"seconds":      func(at time.Time) time.Time { return time.UnixMilli(at.Unix()) },
	"microseconds": func(at time.Time) time.Time { return time.UnixMilli(at.UnixMicro()) },
	"nanoseconds":  func(at time.Time) time.Time { return time.UnixMilli(at.UnixNano()) },
}

var noTimestamp = time.UnixMilli(-1)

func eventAt(partition int32, id string, at time.Time) *kgo.Record {
	return ids{partition: id}.eventsAt(at)[0]
}

// series returns events that are a step apart, each with an id of its own, and take the partitions in turn.
func series(name string, count int, partitions int32, from time.Time, step time.Duration) (records []*kgo.Record) {
	for i := range count {
		records = append(records, eventAt(int32(i)%partitions, fmt.Sprint(name, i), from.Add(time.Duration(i)*step)))
	}
	return records
}

// feed sends one batch to each partition that has records, and waits until the group has delivered those.
func (j *job) feed(records ...*kgo.Record) {
	j.t.Helper()
	j.kafka.ProduceAnyTime(j.input, records...)
	j.awaitCaughtUp()
}

// letExpiryRun gives a member time to read the clocks, which it does once a second, and to act on the second reading.
func letExpiryRun() { time.Sleep(3500 * time.Millisecond) }

func (j *job) awaitHeldAtMost(most int) {
	j.t.Helper()
	j.await("ids to expire", func() error {
		if held := j.status().IDsHeld; held > most {
			return fmt.Errorf("%d are held, want at most %d", held, most)
		}
		return nil
	})
}

func untimedCount(member *process.Process) int {
	return process.Result[struct{ Untimed int }](member).Untimed
}

func TestTimestampsInOtherUnits(t *testing.T) {
	t.Parallel()
	for name, in := range timeUnits {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, first := newJob(t), time.Now().Add(-50*time.Minute).Truncate(time.Second)
			at := func(id string, seconds int) *kgo.Record {
				return eventAt(0, id, in(first.Add(time.Duration(seconds)*time.Second)))
			}
			j.createInputForAnyTime(1)
			j.kafka.ProduceAnyTime(j.input, at("before", 0), at("a", 10), at("a", 12), at("b", 600), at("a", 610))
			member := j.runToEnd("--window", "1m", "--start", first.Add(5*time.Second).Format(time.RFC3339))
			j.wantOutput(ids{0: "a b a"})
			if late := member.Summary().Late; late != 0 {
				t.Errorf("%d records are late", late)
			}
			if got, want := j.read(j.output)[0].Timestamp, j.kafka.Read(j.input)[1].Timestamp; !got.Equal(want) {
				t.Errorf("the output has the timestamp %v, and the input %v", got, want)
			}

			j.kafka.ProduceAnyTime(j.input, at("b", 620), at("c", 630))
			if age := time.Duration(j.status().LagSeconds) * time.Second; (age - 40*time.Minute).Abs() > 5*time.Minute {
				t.Errorf("the lag is %v, want about 40m", age)
			}
			j.startRebuild("--window", "2m").WantSuccess()
			j.runToEnd("--window", "2m")
			j.wantOutput(ids{0: "a b a c"})
		})
	}
}

func TestStartAmongMixedTimestamps(t *testing.T) {
	t.Parallel()
	j, start := newJob(t), time.Now().Add(-20*time.Minute).Truncate(time.Second)
	early, late := start.Add(-time.Minute), start.Add(time.Minute)
	seconds, micros := timeUnits["seconds"], timeUnits["microseconds"]
	j.createInputForAnyTime(4)
	j.kafka.ProduceAnyTime(j.input, slices.Concat(
		series("old", 4*150, 4, early, 0),
		[]*kgo.Record{eventAt(0, "old", seconds(early)), eventAt(0, "a", seconds(late)), eventAt(0, "b", late)},
		[]*kgo.Record{eventAt(1, "old", micros(early)), eventAt(1, "old", early), eventAt(1, "c", late)},
		[]*kgo.Record{eventAt(2, "old", noTimestamp), eventAt(2, "old", early), eventAt(2, "d", noTimestamp), eventAt(2, "e", late)},
	)...)
	j.runToEnd("--start", start.Format(time.RFC3339))
	j.wantOutput(ids{0: "a b", 1: "c", 2: "d e"})
}

func TestStraysDoNotMoveExpiry(t *testing.T) {
	t.Parallel()
	year2100 := time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		partitions, withEvents int32
		// flood counts strays that follow the single ones, in one batch.
		flood int
	}{
		"on one partition of four":           {4, 4, 2000},
		"on a partition with nothing else":   {4, 3, 2000},
		"on the only partition of its topic": {1, 1, 200},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, last := newJob(t), c.partitions-1
			events := series("e", 3000, c.withEvents, time.Now().Add(-72*time.Hour), time.Second)
			j.createInputForAnyTime(int(c.partitions))
			j.kafka.ProduceAnyTime(j.input, events...)
			member := j.start()
			j.awaitCaughtUp()
			for _, at := range []time.Time{year2100, time.Now()} {
				for i := range 5 {
					j.kafka.ProduceAnyTime(j.input, eventAt(last, fmt.Sprint("stray", at.Year(), "-", i), at))
				}
			}
			flood := series("flood", c.flood, 1, time.Now(), 0)
			for _, record := range flood {
				record.Partition = last
			}
			j.feed(flood...)
			letExpiryRun()
			j.feed(events...)
			if got := member.Stop().Summary(); got.Dropped != len(events) || got.Late != 5 {
				t.Errorf("the summary is %+v, want %d copies dropped, and only those of 2100 late", got, len(events))
			}
		})
	}
}

func TestAStrayDoesNotPinAReplay(t *testing.T) {
	const days, perDay = 30, 1000
	inBothScopes(t, func(t *testing.T, j *job) {
		stray := eventAt(0, "stray", time.Now())
		events := series("e", days*perDay, 2, time.Now().AddDate(0, 0, -days-2), 24*time.Hour/perDay)
		for i := 5; j.scope == scopes[1] && i < len(events); i += 25 {
			events[i].Value = nil
		}
		events = slices.Insert(events, 100, stray)
		j.createInputForAnyTime(2)
		j.kafka.ProduceAnyTime(j.input, events[:10]...)
		member := j.start()
		for some := range slices.Chunk(events[10:], 5*perDay) {
			j.feed(some...)
		}
		// Generations are sealed by the clock of the moment, so the end of a fast replay lingers until the stream goes on.
		next := events[len(events)-1].Timestamp
		letExpiryRun()
		j.feed(series("more", 3*perDay/2+500, 2, next, 24*time.Hour/perDay)...)
		j.awaitHeldAtMost(4 * perDay)
		j.await("the logs to be trimmed", func() error {
			if starts := j.kafka.Starts(j.log); starts[0] == 0 || starts[1] == 0 {
				return fmt.Errorf("they start at %v", starts)
			}
			return nil
		})
		member.Stop()

		statedir.Lose(t, j.stateDir)
		j.kafka.ProduceAnyTime(j.input, stray)
		want := process.Summary{Dropped: 1}
		if j.scope == scopes[1] { // all that lies before a forgotten tombstone is disregarded
			want = process.Summary{Late: 1}
			member.WantLogged("WARN", "dated far ahead")
		}
		if got := j.runToEnd().Summary(); got.Dropped != want.Dropped || got.Late != want.Late {
			t.Errorf("after a copy of the stray the summary is %+v, want %+v", got, want)
		}
	})
}

func TestAPartitionThatLosesItsTimestamps(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInputForAnyTime(1)
	j.kafka.ProduceAnyTime(j.input, eventAt(0, "a", time.Now()))
	j.runToEnd("--window", "2s")
	letExpiryRun()
	j.kafka.ProduceAnyTime(j.input, eventAt(0, "a", noTimestamp), eventAt(0, "a", time.UnixMilli(0)))
	member := j.start("--window", "2s")
	j.awaitCaughtUp()
	j.wantOutput(ids{0: "a a"})
	member.WantLogged("WARN", "no timestamp", "partition=0", "offset=1")

	sent := 2
	j.await("ids to expire", func() error {
		j.feed(series(fmt.Sprint("e", sent, "-"), 600, 1, noTimestamp, 0)...)
		sent += 600
		if held := j.status().IDsHeld; held > sent-600 {
			return fmt.Errorf("%d of %d are held", held, sent)
		}
		return nil
	})
	if got := untimedCount(member.Stop()); got != sent {
		t.Errorf("%d records are counted as untimed, want %d", got, sent)
	}
}

func TestLostTimestampsDoNotMakeABacklogForget(t *testing.T) {
	t.Parallel()
	for _, partitions := range []int32{1, 4} {
		t.Run(fmt.Sprint(partitions, " partitions"), func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			events := series("e", 3000, partitions, time.Now().Add(-72*time.Hour), time.Second)
			j.createInputForAnyTime(int(partitions))
			j.kafka.ProduceAnyTime(j.input, events...)
			member := j.start()
			j.awaitCaughtUp()
			j.feed(append(series("untimed", 2000, 1, noTimestamp, 0), eventAt(0, "e0", noTimestamp))...)
			letExpiryRun()
			j.feed(events...)
			if got := member.Stop().Summary(); got.Dropped != len(events)+1 || got.Late != 0 {
				t.Errorf("the summary is %+v, want %d copies dropped", got, len(events)+1)
			}
		})
	}
}
