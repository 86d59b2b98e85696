package integration

import (
	"testing"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/integration/internal/process"
)

func TestVerifyFindsTheGroupAndALostTail(t *testing.T) {
	t.Parallel()
	for name, suffix := range map[string]string{"the default name": "", "another name": "-named"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			group := j.group + suffix
			t.Cleanup(func() { j.kafka.DeleteTopics(group+".kdedup-log", group+".kdedup-inbox") })
			j.createInput(2, ids{0: "a b a c", 1: "a"})
			j.runToEnd("--group", group, "--scope", "partition")
			j.kafka.DeleteGroup(group) // the log has the positions too
			if got := j.wantVerified(); got.Verdict != "right" || got.Group.Name != group {
				t.Errorf("verify gives %+v, want it right by group %q", got, group)
			}

			delivered := j.kafka.Read(j.output)
			j.kafka.DeleteTopics(j.output)
			j.kafka.CreateTopic(j.output, 2, nil)
			for _, record := range delivered {
				if string(record.Key) != "c" {
					j.kafka.Produce(j.output, record)
				}
			}
			for _, flags := range [][]string{nil, {"--group", group}} {
				verify := j.startAudit("verify", flags...)
				verify.WantFailure("1 lost")
				verify.WantPrinted("WRONG", "input offset 3", group)
			}
			j.startAudit("verify", "--group", group, "--output", j.duplicates).WantFailure(group, j.output, "--group")
		})
	}
}

func TestVerifyOfAnotherDeduplicator(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, nil)
	j.kafka.CreateTopic(j.output, 1, nil)
	j.startAudit("verify").WantFailure("nothing was judged")

	j.send(ids{0: "a b a c"})
	input := j.kafka.Read(j.input)
	for _, record := range input {
		record.Topic = j.output
	}
	j.kafka.Produce(j.output, input[:2]...)
	unproven := j.startAudit("verify")
	unproven.WantFailure("not proven", "--group", "--complete")
	unproven.WantPrinted("NOT PROVEN", "no kdedup group")

	theirs := "theirs-" + j.input
	j.startAudit("verify", "--group", theirs).WantFailure(theirs, "no offsets")
	j.kafka.Commit(theirs, j.input, cluster.Offsets{0: 3})
	if got := j.verify("--group", theirs); got.Verdict != "partly_judged" || got.Pending != 1 {
		t.Errorf("verify gives %+v, want one record pending", got)
	}
	j.kafka.Commit(theirs, j.input, cluster.Offsets{0: 4})
	j.startAudit("verify", "--group", theirs).WantFailure("1 lost")
	j.kafka.Produce(j.output, input[3])
	j.wantVerified("--group", theirs)
}

func TestVerifyBeginsWhereTheGroupDid(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(2, ids{0: "a b", 1: "c"})
	j.runToEnd("--start", "latest")
	j.startAudit("verify").WantFailure("nothing was judged")
	j.send(ids{0: "a d a"})
	j.startAudit("verify").WantFailure("nothing was judged", "run the group")
	j.runToEnd()
	got := process.Result[struct {
		Verdict     string
		BeforeStart int `json:"before_start"`
	}](j.startAudit("verify", "--json").WantSuccess())
	if got.Verdict != "right" || got.BeforeStart != 3 {
		t.Errorf("verify gives %+v, want it right from 3 offsets on", got)
	}
	j.rebuild()
	j.wantVerified()
}

func TestVerifyLeavesOutWhatWasTakenOver(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a b c"})
	j.kafka.CreateTopic(j.output, 1, nil)
	j.kafka.Produce(j.output, ids{0: "b a a"}.events()...)
	theirs := "theirs-" + j.input
	j.kafka.Commit(theirs, j.input, cluster.Offsets{0: 3})
	j.rebuild(j.settings("--start", "group:"+theirs)...)
	j.send(ids{0: "a d e d"})
	j.runToEnd()
	j.rebuild()
	if got := j.verify(); got.Verdict != "partly_judged" || got.InputRecords != 4 || got.Earlier != 0 {
		t.Errorf("verify gives %+v, want the group's own 4 records judged", got)
	}
	j.kafka.Produce(j.output, j.kafka.Read(j.output)[3])
	j.startAudit("verify").WantFailure("1 repeated")
}
