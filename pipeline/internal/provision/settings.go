package provision

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// uncleanElections is the setting that lets a replica lead although it lacks records that were acknowledged.
const uncleanElections = "unclean.leader.election.enable"

// Topic is a topic with its settings.
type Topic struct {
	wire.Topic
	Settings map[string]string
}

// Describe returns a topic as it is now, or [wire.ErrNoTopic].
func (s Site) Describe(ctx context.Context, name string) (Topic, error) {
	topics, err := s.describeAll(ctx, name)
	return topics[name], err
}

// describeAll is Describe for several topics, in two requests. It passes over empty names.
func (s Site) describeAll(ctx context.Context, names ...string) (map[string]Topic, error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	listed, err := s.Client.Topics(ctx, names...)
	if err != nil {
		return nil, err
	}
	settings, err := s.Client.SettingsOf(ctx, names...)
	topics := map[string]Topic{}
	for _, topic := range listed {
		topics[topic.Name] = Topic{topic, settings[topic.Name]}
	}
	return topics, err
}

// destinations names the job's by fate.
func (s Site) destinations() []string {
	return []string{spec.Keep: s.Job.Output, spec.Drop: s.Job.Duplicates, spec.DeadLetter: s.Job.DeadLetter}
}

// Limits returns what the job's destinations accept now.
func (s Site) Limits(ctx context.Context) (spec.Limits, error) {
	topics, err := s.describeAll(ctx, s.destinations()...)
	if err != nil {
		return spec.Limits{}, err
	}
	return s.limitsOf(topics), nil
}

func (s Site) limitsOf(topics map[string]Topic) (limits spec.Limits) {
	for fate, name := range s.destinations() {
		if t, used := topics[name]; used {
			limits[fate] = spec.Destination{
				Topic: t.identity(), Partitions: t.Partitions, BatchBytes: t.batchLimit(), Compression: t.Settings["compression.type"],
				NeedsKeys: t.Compacted(), Before: t.timeLimit("before"), After: t.timeLimit("after"), Retention: t.retention(),
			}
		}
	}
	return limits
}

// Compacted reports whether Kafka keeps only each key's last record.
func (t Topic) Compacted() bool { return wire.Compacts(t.Settings) }

func (t Topic) identity() spec.Topic { return spec.Topic{Name: t.Name, ID: t.ID} }

// number returns a setting, or otherwise if the broker does not have it.
func (t Topic) number(name string, otherwise int64) int64 {
	if value, err := strconv.ParseInt(t.Settings[name], 10, 64); err == nil {
		return value
	}
	return otherwise
}

func (t Topic) batchLimit() int {
	const kafkaDefault = 1<<20 + 12
	return int(t.number("max.message.bytes", kafkaDefault))
}

// timeLimit does as Kafka 3.6 to 3.9 do, which have both kinds of setting: the older holds where the newer is unlimited.
func (t Topic) timeLimit(side string) int64 {
	if limit := t.number("message.timestamp."+side+".max.ms", math.MaxInt64); limit != math.MaxInt64 {
		return limit
	}
	return t.number("message.timestamp.difference.max.ms", math.MaxInt64)
}

// retention is for [spec.Destination.Retention].
func (t Topic) retention() int64 {
	millis := t.number("retention.ms", -1)
	if millis < 0 || !strings.Contains(t.Settings["cleanup.policy"], "delete") {
		return 0
	}
	return max(millis, 1)
}

// neverCleaned reports an empty cleanup.policy, under which Kafka keeps all records whatever the retention says.
func (t Topic) neverCleaned() bool {
	policy, given := t.Settings["cleanup.policy"]
	return given && strings.TrimSpace(policy) == ""
}

// tiered reports whether old segments move to remote storage, so that the retention may be far beyond the brokers' disks.
func (t Topic) tiered() bool {
	return t.Settings["remote.storage.enable"] == "true" && t.Settings["remote.log.copy.disable"] != "true"
}

func (t Topic) stampsRecords() bool { return t.Settings["message.timestamp.type"] == "LogAppendTime" }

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
	settings[uncleanElections] = "false"
	if input.neverCleaned() { // said in the way that every release of Kafka takes
		settings["cleanup.policy"], settings["retention.ms"], settings["retention.bytes"] = "delete", "-1", "-1"
	}
	if input.tiered() {
		maps.Copy(settings, input.inherited("remote.storage.enable", "local.retention.ms", "local.retention.bytes"))
	}
	// Kafka refuses a name that it does not know, so only those that it shows are set.
	for name := range input.inherited(
		"message.timestamp.before.max.ms", "message.timestamp.after.max.ms", "message.timestamp.difference.max.ms") {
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
	settings[uncleanElections] = "false"
	settings["retention.bytes"] = "-1"
	settings["retention.ms"] = strconv.FormatInt(retention.Milliseconds(), 10)
	settings["segment.ms"] = strconv.FormatInt(segment.Milliseconds(), 10)
	settings["segment.bytes"] = strconv.Itoa(128 << 20)
	settings["max.message.bytes"] = strconv.Itoa(2 * spec.InternalBatchLimit)
	settings["message.timestamp.type"] = "LogAppendTime" // or Kafka 4 refuses a member whose clock is an hour ahead
	return settings
}
