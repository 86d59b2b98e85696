package integration

import "testing"

// recreate deletes a topic and makes an empty one of the same name.
func (j *job) recreate(topic string) {
	j.t.Helper()
	partitions := len(j.kafka.Ends(topic))
	j.kafka.DeleteTopics(topic)
	j.kafka.CreateTopic(topic, partitions, keepForever)
}

// The new input grows past the group's position, so resuming there would silently skip its first records.
func TestRecreatedInputIsRefused(t *testing.T) {
	inBothScopes(t, func(_ *testing.T, j *job) {
		j.createInput(1, ids{0: "a b"})
		j.runToEnd()
		j.recreate(j.input)
		j.send(ids{0: "c d e"})
		j.start().WantFailure(j.input)
		j.start("--state-dir", newStateDir(j.t)).WantFailure(j.input)
		j.wantOutput(ids{0: "a b"})
	})
}

func TestInputRecreatedUnderAMemberStopsIt(t *testing.T) {
	inBothScopes(t, func(_ *testing.T, j *job) {
		j.createInput(1, ids{0: "a b"})
		member := j.start()
		j.awaitCaughtUp()
		member.Pause() // it never sees the topic missing or short
		j.recreate(j.input)
		j.send(ids{0: "c d"})
		j.send(ids{0: "e"})
		member.Resume()
		member.WantFailure(j.input)
		j.wantOutput(ids{0: "a b"})
	})
}

// Copies of events that only the old output had would be dropped from the new one.
func TestRecreatedOutputIsRefused(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a b"})
	j.runToEnd()
	j.recreate(j.output)
	j.send(ids{0: "a c"})
	j.start().WantFailure(j.output)
	j.wantNothingWritten()
}

// Without its log the group is new, and its old checkpoint must not say otherwise.
func TestRecreatedLogIsNotResumedFrom(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a b"})
	j.runToEnd()
	j.recreate(j.log)
	j.send(ids{0: "a c"})
	j.start().WantFailure(j.output, "--append")
	j.wantOutput(ids{0: "a b"})
}

func TestStateOfDeletedTopicsDropsNothing(t *testing.T) {
	inBothScopes(t, func(_ *testing.T, j *job) {
		j.createInput(1, ids{0: "a b"})
		j.runToEnd()
		j.kafka.DeleteTopics(j.input, j.output, j.log, j.inbox)
		j.kafka.DeleteGroup(j.group)

		// Another directory takes the new log past the offset of the old checkpoint.
		j.createInput(1, ids{0: "c d e"})
		for range 2 {
			j.runToEnd("--state-dir", newStateDir(j.t))
		}
		j.send(ids{0: "b a c"})
		j.runToEnd()
		j.wantOutput(ids{0: "c d e b a"})
	})
}
