package provision

import (
	"context"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Review is what the settings of a group's topics mean to a running member.
type Review struct {
	Limits   spec.Limits
	Cautions []Caution
	// Compacted says that the input is, and Tombstones for how long it then keeps those.
	Compacted  bool
	Tombstones time.Duration
}

// Caution is a setting that is allowed, and can do harm.
type Caution struct {
	Text, Topic string
	Cure        string // a command
}

// Review reads the settings of all the group's topics, and refuses those that [Site.SetUp] would.
// It takes two requests.
func (s Site) Review(ctx context.Context, found *spec.Definition) (Review, error) {
	job := s.Job
	topics, err := s.describeAll(ctx, append(s.destinations(), job.Input, job.LogTopic(), job.InboxTopic())...)
	if err != nil {
		return Review{}, err
	}
	input := topics[job.Input]
	wanted, err := s.wantedFor(input)
	if err != nil {
		return Review{}, err
	}
	if err := s.checkRule(input); err != nil {
		return Review{}, err
	}
	if err := s.compareSettings(found, &wanted); err != nil {
		return Review{}, err
	}
	review := Review{Limits: s.limitsOf(topics), Compacted: input.Compacted(), Tombstones: input.tombstoneTime()}
	for _, n := range s.needs(input, &wanted, found) {
		if err := n.check(topics[n.name]); err != nil {
			return Review{}, err
		}
		review.Cautions = append(review.Cautions, s.cautions(topics[n.name])...)
	}
	return review, nil
}

// cautions is for a topic that the group writes to.
func (s Site) cautions(t Topic) (cautions []Caution) {
	add := func(text, cure string) { cautions = append(cautions, Caution{text, t.Name, s.alter(t.Name, cure)}) }
	if t.Settings[uncleanElections] == "true" {
		add("a topic allows unclean leader elections, in which Kafka may lose records that it has acknowledged",
			uncleanElections+"=false")
	}
	if t.stampsRecords() && (t.Name == s.Job.Duplicates || t.Name == s.Job.DeadLetter) {
		add("a topic for duplicates or dead letters has LogAppendTime, so its records lose their timestamps",
			"message.timestamp.type=CreateTime")
	}
	return cautions
}

func (t Topic) tombstoneTime() time.Duration {
	const kafkaDefault, longest = 24 * time.Hour, 100 * 365 * 24 * time.Hour
	millis := t.number("delete.retention.ms", kafkaDefault.Milliseconds())
	return time.Duration(min(millis, longest.Milliseconds())) * time.Millisecond
}
