package simulation

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// maxCopies is never reached while an id has only a small value and a big one.
const maxCopies = 3

// operator chooses the owners' flags, and does what their errors say.
type operator struct {
	chance  *chance
	kafka   *kafka
	witness *witness
	flags   spec.Job
}

func newOperator(c *chance, k *kafka, w *witness) *operator {
	op := &operator{chance: c, kafka: k, witness: w}
	op.flags = spec.Job{Brokers: []string{"broker"}, Group: "group", Input: inputTopic.Name, Output: topics[spec.Keep].Name}
	op.flags.MaxCopies = maxCopies
	op.chooseSideTopics(&op.flags, c.weather[duplicates], c.weather[deadLetters])
	if c.weather[refusals] && !c.weather[upgrade] {
		k.tighten()
	}
	return op
}

func (op *operator) chooseSideTopics(job *spec.Job, forDuplicates, forDeadLetters bool) {
	c := op.chance
	job.Duplicates, job.DeadLetter, job.NoID = "", "", spec.NoIDForward
	if forDuplicates {
		job.Duplicates = topics[spec.Drop].Name
	}
	if forDeadLetters {
		job.DeadLetter, job.NoID = topics[spec.DeadLetter].Name, pick(c, spec.NoIDForward, spec.NoIDDeadLetter)
	}
	if c.strikes(skips, 2) {
		job.NoID = spec.NoIDFail
	}
}

// job returns the flags for a new owner.
func (op *operator) job() *spec.Job {
	c, job := op.chance, op.flags
	if c.strikes(mixedFlags, 1) {
		op.chooseSideTopics(&job, c.oneIn(2), c.oneIn(2))
	}
	job.Skip = slices.Clone(job.Skip)
	for source := range op.kafka.partitions() {
		if c.strikes(skips, 2) { // this owner's alone, and where the last one was at work
			from := op.kafka.offsets[source].Next + c.Int64N(5)
			job.Skip = append(job.Skip, spec.Skip{Partition: source, From: from, To: from + c.Int64N(3)})
		}
	}
	op.witness.noteFlags(&job)
	return &job
}

var skipHint = regexp.MustCompile(`pass --skip (\d+):(\d+)(?:-(\d+))?$`)

// obey takes one of the ways out that an error names.
func (op *operator) obey(fault error, fromZombie bool) {
	c, text := op.chance, fault.Error()
	hint := skipHint.FindStringSubmatch(text)
	if hint == nil {
		check(fmt.Errorf("a run stops, and names no --skip: %w", fault))
	}
	if !fromZombie && !c.weather.hasAny(refusals, skips, mixedFlags) {
		op.witness.accuse(falseAlarm, "a run stops: %v", fault)
	}
	switch {
	case strings.Contains(text, "--dead-letter TOPIC") && c.oneIn(3):
		op.flags.DeadLetter = topics[spec.DeadLetter].Name
	case strings.Contains(text, "change its max.message.bytes") && c.oneIn(2):
		c.reach(limitRaisedOnRequest)
		op.kafka.widen()
	default:
		c.reach(skippedOnRequest)
		partition, _ := strconv.Atoi(hint[1])
		from, _ := strconv.ParseInt(hint[2], 10, 64)
		to, _ := strconv.ParseInt(hint[3], 10, 64)
		op.flags.Skip = append(op.flags.Skip, spec.Skip{Partition: int32(partition), From: from, To: max(from, to)})
	}
}
