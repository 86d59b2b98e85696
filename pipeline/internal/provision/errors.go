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

func (s Site) wrongSetting(topic, fault, fix string) error {
	return fmt.Errorf("topic %q %s\nchange that with: kafka-configs.sh --bootstrap-server %s --alter --topic %s --add-config %s",
		topic, fault, s.Job.Brokers[0], topic, fix)
}

func (s Site) tooFewPartitions(t wire.Topic, needed int32) error {
	return fmt.Errorf("topic %q has %d partitions, and needs %d\n"+
		"add them with: kafka-topics.sh --bootstrap-server %s --alter --topic %s --partitions %d",
		t.Name, t.Partitions, needed, s.Job.Brokers[0], t.Name, needed)
}
