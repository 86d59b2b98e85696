package provision

import (
	"errors"
	"fmt"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// ExplainClock explains the refusal of an internal topic that was made with a limit on its timestamps.
// It returns any other error as it is.
func (s Site) ExplainClock(err error) error {
	var rejected *wire.RejectedError
	if !errors.As(err, &rejected) || !rejected.Mistimed() {
		return err
	}
	name := rejected.Partition.Topic
	if name != s.Job.LogTopic() && name != s.Job.InboxTopic() {
		return err
	}
	fault := fmt.Sprintf("refuses this machine's time, %s, as too far from the broker's", time.Now().UTC().Format(time.RFC3339))
	return s.wrongSetting(name, fault, "message.timestamp.type=LogAppendTime")
}

// LostLog is the error for a lane's log that begins at start, past records that are still needed.
func (s Site) LostLog(lane int32, start int64) error {
	return fmt.Errorf("%v begins at offset %d and lacks ids that the group should remember: "+
		"its records were deleted by someone else\nto make the state again from the output, stop the group and run: %s",
		wire.Partition{Topic: s.Job.LogTopic(), Index: lane}, start, s.Job.Command("rebuild"))
}

// ExplainGone gives the error for one of the job's topics that was deleted its consequence and its next step.
// It returns any other error as it is.
func (s Site) ExplainGone(err error) error {
	var gone *wire.GoneError
	if !errors.As(err, &gone) {
		return err
	}
	job, was := s.Job, fmt.Sprintf("topic %q was %s", gone.Topic, gone.Fate())
	const restart = "start this member again, which makes the topic if it is missing"
	switch gone.Topic {
	case job.Input:
		if !gone.Remade {
			return s.noInput()
		}
		return s.cannotGoOn("the input " + was + ", so the group's positions are of other records")
	case job.Output:
		return s.cannotGoOn("the output " + was + ", so the events that the group remembers are no longer delivered")
	case job.LogTopic():
		return s.cannotGoOn("the log " + was + ", so the group's state is lost")
	case job.InboxTopic():
		return fmt.Errorf("the inbox %s, and held no state\n%s", was, restart)
	case job.DeadLetter:
		return fmt.Errorf("the --dead-letter %s, and the dead letters that it held are lost\n%s", was, restart)
	case job.Duplicates:
		return fmt.Errorf("the --duplicates %s, and the duplicates that it held are lost\n%s", was, restart)
	}
	return err
}

func (s Site) cannotGoOn(why string) error {
	return fmt.Errorf("group %q cannot go on: %s\nto go on from what the output holds now, run: %s\nto start afresh: %s",
		s.Job.Group, why, s.Job.Command("rebuild"), s.Job.Command("delete"))
}

func (s Site) noInput() error {
	return fmt.Errorf("the input topic %q does not exist: check --input and --brokers, or create it", s.Job.Input)
}

func (s Site) compactedInput() error {
	return fmt.Errorf("the input topic %q is compacted, so a kept copy in another partition could vanish before it is delivered",
		s.Job.Input)
}

// StampingOutput is the error for an output that has LogAppendTime.
func (s Site) StampingOutput() error {
	return s.wrongSetting(s.Job.Output, "has LogAppendTime, which would replace the records' timestamps",
		"message.timestamp.type=CreateTime")
}

func (s Site) wrongSetting(topic, fault, fix string) error {
	return fmt.Errorf("topic %q %s\nchange that with: %s", topic, fault, s.alter(topic, fix))
}

// alter returns the command that gives a topic some settings.
func (s Site) alter(topic, settings string) string {
	return fmt.Sprintf("kafka-configs.sh --bootstrap-server %s --alter --topic %s --add-config %s", s.Job.Brokers[0], topic, settings)
}

func (s Site) tooFewPartitions(t wire.Topic, needed int32) error {
	return fmt.Errorf("topic %q has %d partitions, and needs %d\n"+
		"add them with: kafka-topics.sh --bootstrap-server %s --alter --topic %s --partitions %d",
		t.Name, t.Partitions, needed, s.Job.Brokers[0], t.Name, needed)
}
