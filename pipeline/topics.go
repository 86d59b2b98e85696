package pipeline

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// internalBatchLimit is the size of batch that the internal topics must accept.
const internalBatchLimit = 512 << 10

func internalBatches(records [][]byte) []batch.Batch {
	return batch.OfValues(records, time.Now().UnixMilli(), internalBatchLimit)
}

// topic is a topic with its settings.
type topic struct {
	wire.Topic
	settings map[string]string
}

func (m *member) describe(ctx context.Context, name string) (t topic, err error) {
	if t.Topic, err = m.client.Topic(ctx, name); err == nil {
		t.settings, err = m.client.Settings(ctx, name)
	}
	return t, err
}

func (t topic) compacted() bool { return wire.Compacts(t.settings) }

func (t topic) batchLimit() int {
	const kafkaDefault = 1<<20 + 12
	if limit, err := strconv.Atoi(t.settings["max.message.bytes"]); err == nil {
		return limit
	}
	return kafkaDefault
}

// inherited returns those of the named settings that the topic has.
func (t topic) inherited(names ...string) map[string]string {
	settings := map[string]string{}
	for _, name := range names {
		if value := t.settings[name]; value != "" {
			settings[name] = value
		}
	}
	return settings
}

func outputSettings(input topic) map[string]string {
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
func sideSettings(input topic) map[string]string {
	const headerRoom = 4 << 10
	settings := outputSettings(input)
	settings["cleanup.policy"], settings["max.message.bytes"] = "delete", strconv.Itoa(min(input.batchLimit()+headerRoom, math.MaxInt32))
	return settings
}

// internalSettings are for a topic that keeps its records for retention. Space is freed by whole segments.
func internalSettings(input topic, retention, segment time.Duration) map[string]string {
	settings := input.inherited("min.insync.replicas")
	settings["cleanup.policy"], settings["retention.bytes"] = "delete", "-1"
	settings["retention.ms"] = strconv.FormatInt(retention.Milliseconds(), 10)
	settings["segment.ms"], settings["segment.bytes"] = strconv.FormatInt(segment.Milliseconds(), 10), strconv.Itoa(128<<20)
	settings["max.message.bytes"] = strconv.Itoa(2 * internalBatchLimit)
	settings["message.timestamp.type"] = "LogAppendTime" // or Kafka 4 refuses a member whose clock is an hour ahead
	return settings
}

// provideTopics creates the topics that are missing, once those that exist have proved fit.
func (m *member) provideTopics(ctx context.Context, input topic) error {
	const unlimited = -time.Millisecond
	lanes := m.wanted.Lanes
	if m.definition != nil {
		lanes = m.definition.Lanes
	}
	type plan struct {
		name       string
		partitions *int32
		settings   map[string]string
		check      func(topic) error
	}
	plans := []plan{
		{m.config.Output, &input.Partitions, outputSettings(input), m.checkOutput},
		{m.config.logTopic(), &lanes, internalSettings(input, unlimited, min(max(m.config.Window/4, time.Minute), 24*time.Hour)),
			func(t topic) error { return m.checkLog(t, &lanes) }},
		{m.config.inboxTopic(), &lanes, internalSettings(input, 10*time.Minute, 5*time.Minute),
			func(t topic) error { return m.checkInternal(t, lanes) }},
	}
	for _, name := range []string{m.config.Duplicates, m.config.DeadLetter} {
		if name != "" {
			plans = append(plans, plan{name, &input.Partitions, sideSettings(input), m.checkSide})
		}
	}
	for _, create := range []bool{false, true} {
		for _, plan := range plans {
			t, err := m.describe(ctx, plan.name)
			if errors.Is(err, wire.ErrNoTopic) && !create {
				continue
			} else if errors.Is(err, wire.ErrNoTopic) {
				wanted := wire.Topic{Name: plan.name, Partitions: *plan.partitions, Replication: input.Replication}
				if _, err = m.client.CreateTopic(ctx, wanted, plan.settings); err == nil {
					m.log.Info("created topic", "topic", plan.name, "partitions", wanted.Partitions)
					t, err = m.describe(ctx, plan.name)
				}
			}
			if err == nil {
				err = plan.check(t)
			}
			if err != nil {
				return err
			}
		}
	}
	m.wanted.Lanes = lanes
	return nil
}

func (m *member) checkOutput(output topic) error {
	m.wanted.Output = lane.Topic{Name: output.Name, ID: output.ID}
	if output.settings["message.timestamp.type"] == "LogAppendTime" {
		return m.wrongSetting(output, "has LogAppendTime, which would replace the records' timestamps", "message.timestamp.type=CreateTime")
	}
	return nil
}

func (m *member) checkSide(side topic) error {
	if side.compacted() {
		return m.wrongSetting(side, "is compacted, which would remove records that share a key", "cleanup.policy=delete")
	}
	return nil
}

// checkLog also lets a log that was made beforehand set the lane count of a new group.
func (m *member) checkLog(log topic, lanes *int32) error {
	if m.definition == nil && m.config.Lanes == 0 {
		*lanes = min(log.Partitions, maxLanes)
	}
	if log.settings["retention.ms"] != "-1" || (log.settings["retention.bytes"] != "-1" && log.settings["retention.bytes"] != "") {
		return m.wrongSetting(log, "has a retention limit, which would expire ids that are still needed", "cleanup.policy=delete,retention.ms=-1,retention.bytes=-1")
	}
	return m.checkInternal(log, *lanes)
}

func (m *member) checkInternal(t topic, lanes int32) error {
	switch {
	case t.compacted():
		return m.wrongSetting(t, "is compacted, which would remove the group's state", "cleanup.policy=delete")
	case t.batchLimit() < internalBatchLimit:
		return m.wrongSetting(t, "does not take batches as big as the group writes", fmt.Sprintf("max.message.bytes=%d", 2*internalBatchLimit))
	case t.Partitions < lanes:
		return m.tooFewPartitions(t.Topic, lanes)
	}
	return nil
}

// explainClock is for an internal topic that was made with a limit on its timestamps.
func (m *member) explainClock(err error) error {
	var rejected *wire.RejectedError
	if !errors.As(err, &rejected) || !rejected.Mistimed() {
		return err
	}
	if name := rejected.Partition.Topic; name == m.config.logTopic() || name == m.config.inboxTopic() {
		fault := fmt.Sprintf("refuses this machine's time, %s, as too far from the broker's", time.Now().UTC().Format(time.RFC3339))
		return m.wrongSetting(topic{Topic: wire.Topic{Name: name}}, fault, "message.timestamp.type=LogAppendTime")
	}
	return err
}

func (m *member) wrongSetting(t topic, fault, fix string) error {
	return fmt.Errorf("topic %q %s\nchange that with: kafka-configs.sh --bootstrap-server %s --alter --topic %s --add-config %s",
		t.Name, fault, m.config.Brokers[0], t.Name, fix)
}

func (m *member) tooFewPartitions(t wire.Topic, needed int32) error {
	return fmt.Errorf("topic %q has %d partitions, and needs %d\nadd them with: kafka-topics.sh --bootstrap-server %s --alter --topic %s --partitions %d",
		t.Name, t.Partitions, needed, m.config.Brokers[0], t.Name, needed)
}

// growOutput adds to the output the partitions that were added to the input, and so lets the member copy them.
func (m *member) growOutput(ctx context.Context, input wire.Topic) error {
	output, err := m.client.Topic(ctx, m.config.Output)
	if err != nil {
		return err
	}
	if output.Partitions < input.Partitions {
		if _, err := m.client.GrowTopic(ctx, output.Name, input.Partitions); err != nil {
			return fmt.Errorf("the input has grown, and the output cannot follow: %w\n%w", err, m.tooFewPartitions(output, input.Partitions))
		}
		m.log.Info("added partitions to the output, as the input has grown", "partitions", input.Partitions)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.partitions = max(m.partitions, input.Partitions)
	return nil
}
