package provision

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// Topic is a topic with its settings.
type Topic struct {
	wire.Topic
	Settings map[string]string
}

// Describe returns a topic as it is now, or [wire.ErrNoTopic].
func (s Site) Describe(ctx context.Context, name string) (Topic, error) {
	topic, err := s.Client.Topic(ctx, name)
	if err != nil {
		return Topic{}, err
	}
	settings, err := s.Client.Settings(ctx, name)
	return Topic{topic, settings}, err
}

// Limits returns what the job's destinations accept now.
func (s Site) Limits(ctx context.Context) (limits spec.Limits, err error) {
	names := [spec.Destinations]string{spec.Keep: s.Job.Output, spec.Drop: s.Job.Duplicates, spec.DeadLetter: s.Job.DeadLetter}
	for fate, name := range names {
		if name == "" {
			continue
		}
		t, err := s.Describe(ctx, name)
		if err != nil {
			return spec.Limits{}, err
		}
		limits[fate] = spec.Destination{
			Topic: t.identity(), Partitions: t.Partitions, BatchBytes: t.batchLimit(), Compression: t.Settings["compression.type"],
			NeedsKeys: t.Compacted(), Before: t.timeLimit("before"), After: t.timeLimit("after"),
		}
	}
	return limits, nil
}

// Compacted reports whether Kafka keeps only each key's last record.
func (t Topic) Compacted() bool { return wire.Compacts(t.Settings) }

func (t Topic) identity() spec.Topic { return spec.Topic{Name: t.Name, ID: t.ID} }

func (t Topic) batchLimit() int {
	const kafkaDefault = 1<<20 + 12
	if limit, err := strconv.Atoi(t.Settings["max.message.bytes"]); err == nil {
		return limit
	}
	return kafkaDefault
}

func (t Topic) timeLimit(side string) int64 {
	setting := cmp.Or(t.Settings["message.timestamp."+side+".max.ms"], t.Settings["message.timestamp.difference.max.ms"])
	if limit, err := strconv.ParseInt(setting, 10, 64); err == nil {
		return limit
	}
	return math.MaxInt64
}

// inherited returns those of the named settings that the topic has.
func (t Topic) inherited(names ...string) map[string]string {
	settings := map[string]string{}
	for _, name := range names {
		if value := t.Settings[name]; value != "" {
			settings[name] = value
		}
	}
	return settings
}

func outputSettings(input Topic) map[string]string {
	settings := input.inherited("cleanup.policy", "retention.ms", "retention.bytes", "max.message.bytes",
		"min.insync.replicas", "delete.retention.ms", "min.compaction.lag.ms")
	settings["message.timestamp.type"] = "CreateTime"
	limits := input.inherited("message.timestamp.before.max.ms", "message.timestamp.after.max.ms")
	if len(limits) == 0 { // before Kafka 3.6
		limits = input.inherited("message.timestamp.difference.max.ms")
	}
	for name := range limits {
		settings[name] = strconv.FormatInt(math.MaxInt64, 10)
	}
	return settings
}

// sideSettings are for a topic of duplicates or dead letters, which must keep every record, and take it with more headers.
func sideSettings(input Topic) map[string]string {
	const headerRoom = 4 << 10
	settings := outputSettings(input)
	settings["cleanup.policy"] = "delete"
	settings["max.message.bytes"] = strconv.Itoa(min(input.batchLimit()+headerRoom, math.MaxInt32))
	return settings
}

func logSettings(input Topic, window time.Duration) map[string]string {
	const unlimited = -time.Millisecond
	return internalSettings(input, unlimited, min(max(window/4, time.Minute), 24*time.Hour))
}

func inboxSettings(input Topic) map[string]string {
	return internalSettings(input, 10*time.Minute, 5*time.Minute)
}

// internalSettings are for a topic that keeps its records for retention. Space is freed by whole segments.
func internalSettings(input Topic, retention, segment time.Duration) map[string]string {
	settings := input.inherited("min.insync.replicas")
	settings["cleanup.policy"] = "delete"
	settings["retention.bytes"] = "-1"
	settings["retention.ms"] = strconv.FormatInt(retention.Milliseconds(), 10)
	settings["segment.ms"] = strconv.FormatInt(segment.Milliseconds(), 10)
	settings["segment.bytes"] = strconv.Itoa(128 << 20)
	settings["max.message.bytes"] = strconv.Itoa(2 * spec.InternalBatchLimit)
	settings["message.timestamp.type"] = "LogAppendTime" // or Kafka 4 refuses a member whose clock is an hour ahead
	return settings
}
