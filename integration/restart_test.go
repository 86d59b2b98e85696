package integration

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/await"
	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/statedir"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

const restartRecords = 3000

// firstRun leaves a job that has handled some events and stopped.
func (j *job) firstRun(partitions int32) (*load, process.Summary) {
	j.t.Helper()
	load := j.newLoad(workload.Spec{Partitions: partitions, Duplicates: 0.1})
	load.send(restartRecords)
	return load, j.runToEnd().Summary()
}

// wantResentDropped sends the latest records again, and requires a new member to know every one.
func (l *load) wantResentDropped(last int) process.Summary {
	l.job.t.Helper()
	l.resend(last)
	summary := l.job.runToEnd().Summary()
	if summary.Read != last || summary.Dropped != last {
		l.job.t.Fatalf("after %d copies were sent the summary is %+v, want just those read and dropped", last, summary)
	}
	return summary
}

func TestRestartFromCheckpoint(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		load, _ := j.firstRun(4)
		if replayed := load.wantResentDropped(restartRecords).Replayed; replayed != 0 {
			t.Errorf("%d ids were replayed from the log, want all from the checkpoint", replayed)
		}
		load.wantExactlyOnce()
	})
}

func TestRestartFromTheLogAlone(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		load, first := j.firstRun(4)
		statedir.Lose(t, j.stateDir)
		if replayed := load.wantResentDropped(restartRecords).Replayed; replayed != first.Kept {
			t.Errorf("%d ids were replayed from the log, want the %d kept", replayed, first.Kept)
		}
		load.wantExactlyOnce()
	})
}

func TestRestartFromAnOldCheckpoint(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		load, _ := j.firstRun(4)
		load.send(restartRecords)
		elsewhere := j.runToEnd("--state-dir", newStateDir(t)).Summary()
		if replayed := load.wantResentDropped(load.sent()).Replayed; replayed != elsewhere.Kept {
			t.Errorf("%d ids were replayed from the log, want the %d kept since the checkpoint", replayed, elsewhere.Kept)
		}
		load.wantExactlyOnce()
	})
}

// Damaging all files at once would only ever test the first that is read.
func TestRestartWithEachFileDamaged(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]statedir.Damage{
		"deleted": statedir.Delete, "truncated": statedir.Truncate, "zeroed": statedir.Zero, "one bit flipped": statedir.FlipBit,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			load, _ := j.firstRun(1)
			sound := j.stateDir
			files := statedir.Files(t, sound)
			if len(files) == 0 {
				t.Fatal("there is no state to damage")
			}
			for i := range files {
				j.stateDir = sound + strconv.Itoa(i)
				check(t, os.CopyFS(j.stateDir, os.DirFS(sound)))
				path := statedir.Files(t, j.stateDir)[i].Path
				t.Log("damaging", path)
				check(t, damage(path))
				load.wantResentDropped(restartRecords)
			}
			load.wantExactlyOnce()
		})
	}
}

// The member may carry on, or stop with an error that names the directory. Either way the output must be right.
func TestStateDirectoryVanishesUnderAMember(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		load, _ := j.firstRun(2)
		member := j.start("--checkpoint-interval", "100ms")
		j.awaitReady(member)
		statedir.Lose(t, j.stateDir)
		load.send(restartRecords)
		load.resend(load.sent())

		ends := j.kafka.Ends(j.input)
		await.Until(t, "the member to catch up or stop", func() error {
			if member.Exited() || j.committed().Reached(ends) {
				return nil
			}
			return errors.New("it does neither")
		})
		if member.Exited() {
			member.WantFailure(j.stateDir)
		} else {
			member.Stop()
		}
		j.runToEnd()
		load.wantExactlyOnce()
	})
}

// manifestName is the file that makes a lane's checkpoint count.
const manifestName = "store.kdedup-checkpoint"

func (j *job) awaitCheckpoints(dirs ...string) {
	j.t.Helper()
	isManifest := func(file statedir.File) bool { return filepath.Base(file.Path) == manifestName }
	for _, dir := range dirs {
		j.await("a checkpoint", func() error {
			if !slices.ContainsFunc(statedir.Files(j.t, dir), isManifest) {
				return fmt.Errorf("%s has none", dir)
			}
			return nil
		})
	}
}

// Tombstones are logged ahead of the position, so a restart meets many that lie in its future.
func TestHotKeysSetAndDeletedThroughARestart(t *testing.T) {
	t.Parallel()
	const rounds = 15_000
	j := newJob(t)
	j.program = []string{binaries.Fast}
	members := j.startTwoMembers()
	want := ids{0: "first", 1: "second"}
	var records []*kgo.Record
	for partition := range int32(2) {
		id := fmt.Sprint("hot-", partition)
		for range rounds {
			deletion := &kgo.Record{Partition: partition, Key: []byte(id)}
			records = append(append(records, ids{partition: id + " " + id}.events()...), deletion)
		}
		want[partition] += strings.Repeat(" "+id+" ?", rounds)
	}

	members[1].Pause()
	logged := j.kafka.Ends(j.log).Sum() + j.kafka.Ends(j.inbox).Sum()
	j.kafka.Produce(j.input, records...)
	j.await("the other member to begin on them", func() error {
		if j.kafka.Ends(j.log).Sum()+j.kafka.Ends(j.inbox).Sum() == logged {
			return errors.New("it has written nothing")
		}
		return nil
	})
	for _, member := range members {
		member.Kill()
	}
	j.kafka.Expel(j.group)
	j.runToEnd().WantCertain()
	if got := j.spellOutput(); !maps.Equal(got, want) {
		t.Errorf("the output is not each key set and deleted %d times; it begins %.100q and %.100q", rounds, got[0], got[1])
	}
}
