package spec

import (
	"fmt"
	"time"

	"github.com/kdedup/kdedup/dedup"
)

// MaxLanes is the most that a group can have.
const MaxLanes = 256

// MaxStandbys is the most that a lane can have.
const MaxStandbys = 8

// Job is what a member was asked to do: the public configuration, checked and with its defaults filled in.
type Job struct {
	Brokers                               []string
	Group                                 string
	Input, Output, Duplicates, DeadLetter string

	Window            time.Duration
	Scope             string // "topic", "partition", or empty for the input's default
	NoID              NoIDPolicy
	MaxCopies         int64 // zero if there is no limit
	AllowKeyOrValueID bool

	Lanes    int // zero for the default
	Standbys int // for each lane
	Start    Start
	Append   bool
	Skip     []Skip
	UntilEnd bool

	StateDir           string
	CheckpointInterval time.Duration
	SessionTimeout     time.Duration
	Memory             int
}

// NoIDPolicy is what becomes of a record with no id. The zero value forwards it.
type NoIDPolicy string

// The policies, as users spell them.
const (
	NoIDForward    NoIDPolicy = "forward"
	NoIDDeadLetter NoIDPolicy = "dead-letter"
	NoIDFail       NoIDPolicy = "fail"
)

// Fate returns that of a record with no id, and the reason if it is a dead letter. The error says that it stops the run.
func (p NoIDPolicy) Fate(why dedup.NoID) (fate Fate, reason string, err error) {
	switch p {
	case NoIDFail:
		return Keep, "", fmt.Errorf("it has no id (%v), and --no-id is fail", why)
	case NoIDDeadLetter:
		return DeadLetter, "no_id_" + why.String(), nil
	default:
		return Keep, "", nil
	}
}

// Start is a place in each partition of the input.
type Start struct {
	Kind  StartKind
	Time  int64  // for StartAt, in milliseconds
	Group string // for StartAfter
}

// StartKind says how a [Start] is given.
type StartKind uint8

// StartUnset stands for the first record, like StartEarliest, but says that the user did not choose.
const (
	StartUnset StartKind = iota
	StartEarliest
	StartLatest
	StartAt
	StartAfter
)

// Given reports whether the user chose the start.
func (s Start) Given() bool { return s.Kind != StartUnset }

// LogTopic names the topic that holds a group's state.
func LogTopic(group string) string { return group + ".kdedup-log" }

// InboxTopic names the topic that carries a group's claims and answers.
func InboxTopic(group string) string { return group + ".kdedup-inbox" }

// InternalBatchLimit is the size of batch that those two topics must accept.
const InternalBatchLimit = 512 << 10

// LogTopic is that of the job's group.
func (j *Job) LogTopic() string { return LogTopic(j.Group) }

// InboxTopic is that of the job's group.
func (j *Job) InboxTopic() string { return InboxTopic(j.Group) }

// Skipped returns the offsets of a source that Skip names.
func (j *Job) Skipped(source int32) Spans {
	var spans []Span
	for _, s := range j.Skip {
		if s.Partition == source {
			spans = append(spans, Span{s.From, s.To + 1})
		}
	}
	return Union(spans...)
}

// Command returns the line that runs another of kdedup's commands on the job's group.
func (j *Job) Command(verb string) string {
	return fmt.Sprintf("kdedup %s --brokers %s --group %s", verb, j.Brokers[0], j.Group)
}

// Source names a source in a message.
func (j *Job) Source(source int32) string {
	return fmt.Sprintf("topic %q partition %d", j.Input, source)
}

// Stopped is the error for a record that the run cannot go on from.
func (j *Job) Stopped(source int32, offset int64, cause error) error {
	at := SkipOf(source, Span{offset, offset + 1})
	return fmt.Errorf("stopped at offset %d of %s: %w\nto go on without this record, pass --skip %v", at.From, j.Source(source), cause, at)
}

// Refused is the error for a record that a destination does not take.
func (j *Job) Refused(topic string, source int32, offset int64, cause error) error {
	offset = InKafka(offset)
	hint := "or pass --dead-letter TOPIC to set such records aside; "
	if topic != j.Output {
		hint = ""
	}
	return fmt.Errorf("topic %q refuses the record at offset %d of %s: %w\n"+
		"change its max.message.bytes, timestamp limits or cleanup.policy so that it takes the record; "+
		"%sor, to go on without it, pass --skip %v", topic, offset, j.Source(source), cause, hint, Skip{source, offset, offset})
}
