package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// need is a topic that a group must have.
type need struct {
	name       string
	partitions *int32 // if it has to be made; a pointer, since the log's check may change the count of lanes
	settings   map[string]string
	check      func(Topic) error
}

// needs lists the topics besides the input. Their checks set wanted.Output and wanted.Lanes.
// If found is not nil, its count of lanes holds.
func (s Site) needs(input Topic, wanted, found *spec.Definition) []need {
	job := s.Job
	if found != nil {
		wanted.Lanes = found.Lanes
	}
	needs := []need{
		{job.Output, &input.Partitions, outputSettings(input), func(output Topic) error {
			wanted.Output = output.identity()
			return s.checkOutput(output)
		}},
		{job.LogTopic(), &wanted.Lanes, logSettings(input, job.Window), func(log Topic) error {
			if found == nil && job.Lanes == 0 { // a log that was made beforehand sets the count
				wanted.Lanes = min(log.Partitions, spec.MaxLanes)
			}
			return s.checkLog(log, wanted.Lanes)
		}},
		{job.InboxTopic(), &wanted.Lanes, inboxSettings(input), func(inbox Topic) error {
			return s.checkInternal(inbox, wanted.Lanes)
		}},
	}
	for _, name := range []string{job.Duplicates, job.DeadLetter} {
		if name != "" {
			needs = append(needs, need{name, &input.Partitions, sideSettings(input), s.checkSide})
		}
	}
	return needs
}

// ProvideTopics creates the topics that are missing, once those that exist have proved fit.
// It sets wanted.Output and wanted.Lanes. If found is not nil, its count of lanes holds.
func (s Site) ProvideTopics(ctx context.Context, input Topic, wanted, found *spec.Definition) error {
	needs := s.needs(input, wanted, found)
	complete := true
	for _, n := range needs {
		err := s.check(ctx, n)
		if errors.Is(err, wire.ErrNoTopic) {
			complete = false
		} else if err != nil {
			return err
		}
	}
	if complete {
		return nil
	}
	// All are checked again, since another member may make the log meanwhile, with another count of lanes.
	for _, n := range needs {
		err := s.check(ctx, n)
		if errors.Is(err, wire.ErrNoTopic) {
			err = s.create(ctx, n, input.Replication)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s Site) check(ctx context.Context, n need) error {
	topic, err := s.Describe(ctx, n.name)
	if err != nil {
		return err
	}
	if err := n.check(topic); err != nil || !slices.Contains(s.destinations(), n.name) {
		return err
	}
	return s.Client.CheckRead(ctx, n.name) // a right that would otherwise be missed only at the look after a crash
}

func (s Site) create(ctx context.Context, n need, replication int16) error {
	topic := wire.Topic{Name: n.name, Partitions: *n.partitions, Replication: replication}
	if _, err := s.Client.CreateTopic(ctx, topic, n.settings); err != nil {
		return err
	}
	s.Log.Info("created topic", "topic", n.name, "partitions", topic.Partitions)
	return s.check(ctx, n)
}

func (s Site) checkOutput(output Topic) error {
	if output.stampsRecords() {
		return s.StampingOutput()
	}
	return nil
}

func (s Site) checkSide(side Topic) error {
	if side.Compacted() {
		return s.wrongSetting(side.Name, "is compacted, which would remove records that share a key", "cleanup.policy=delete")
	}
	return nil
}

func (s Site) checkLog(log Topic, lanes int32) error {
	bytes := log.Settings["retention.bytes"]
	if log.Settings["retention.ms"] != "-1" || (bytes != "-1" && bytes != "") {
		return s.wrongSetting(log.Name, "has a retention limit, which would expire ids that are still needed",
			"cleanup.policy=delete,retention.ms=-1,retention.bytes=-1")
	}
	return s.checkInternal(log, lanes)
}

func (s Site) checkInternal(t Topic, lanes int32) error {
	switch {
	case t.Compacted():
		return s.wrongSetting(t.Name, "is compacted, which would remove the group's state", "cleanup.policy=delete")
	case t.batchLimit() < spec.InternalBatchLimit:
		return s.wrongSetting(t.Name, "does not take batches as big as the group writes",
			fmt.Sprintf("max.message.bytes=%d", 2*spec.InternalBatchLimit))
	case t.Partitions < lanes:
		return s.tooFewPartitions(t.Topic, lanes)
	}
	return nil
}

// GrowOutput adds to the output the partitions that were added to the input.
func (s Site) GrowOutput(ctx context.Context, input wire.Topic) error {
	output, err := s.Client.Topic(ctx, s.Job.Output)
	if err != nil || output.Partitions >= input.Partitions {
		return err
	}
	if _, err := s.Client.GrowTopic(ctx, output.Name, input.Partitions); err != nil {
		return fmt.Errorf("the input has grown, and the output cannot follow: %w\n%w",
			err, s.tooFewPartitions(output, input.Partitions))
	}
	s.Log.Info("added partitions to the output, as the input has grown", "partitions", input.Partitions)
	return nil
}
