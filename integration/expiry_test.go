package integration

import (
	"slices"
	"testing"
	"time"

	"github.com/kdedup/kdedup/integration/internal/statedir"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

func TestStateLevelsOff(t *testing.T) {
	const (
		window           = time.Minute
		windows          = 30
		recordsPerWindow = 4000
		perSecond        = 6000 // expiry looks about once a second, so windows must not pass much faster
		uuidBytes        = 16   // the least that a random id can take
	)
	inBothScopes(t, func(t *testing.T, j *job) {
		load := j.newLoad(workload.Spec{Partitions: 2, Duplicates: 0.05, Scatter: true, Step: window / recordsPerWindow})
		load.window = window
		flags := []string{"--window", window.String(), "--checkpoint-interval", "250ms"}
		member := j.start(flags...)
		j.awaitReady(member)

		var disk, logOffsets, logBytes []int64
		for range windows {
			check(t, load.workload.SendAtRate(patient(t), recordsPerWindow, perSecond))
			j.awaitCaughtUp()
			disk = append(disk, statedir.Size(t, j.stateDir))
			logOffsets = append(logOffsets, j.kafka.Ends(j.log).Sum()-j.kafka.Starts(j.log).Sum())
			var fetched int64
			for _, record := range j.kafka.Read(j.log) {
				fetched += int64(len(record.Key) + len(record.Value))
			}
			logBytes = append(logBytes, fetched)
		}
		member.Stop()

		// With no expiry the last third would be 2.5 times the first, and at least 15 windows of ids larger. The second
		// bound keeps a large fixed cost from hiding that. A median, because expiry comes in steps.
		for name, sizes := range map[string][]int64{"bytes on disk": disk, "offsets in the log": logOffsets, "bytes in the log": logBytes} {
			t.Logf("%s: %v", name, sizes)
			early := slices.Max(sizes[:windows/3])
			late := slices.Sorted(slices.Values(sizes[2*windows/3:]))[windows/6]
			if early == 0 || late > early*3/2 || late-early > 7*recordsPerWindow*uuidBytes {
				t.Errorf("%s went from %d to %d, want them to level off", name, early, late)
			}
		}

		// What is left of the log must still cover the window.
		statedir.Lose(t, j.stateDir)
		load.resend(recordsPerWindow * 3 / 4)
		j.runToEnd(flags...)
		wantCounted(t, load.wantExactlyOnce(), j.members...)
	})
}

// A backlog that spans many windows is read at different speeds in different partitions.
func TestBacklogOfManyWindows(t *testing.T) {
	inBothScopes(t, func(t *testing.T, j *job) {
		load := j.newLoad(workload.Spec{
			Partitions: 4, Duplicates: 0.3, Scatter: true, BatchRecords: 50,
			Start: time.Now().Add(-48 * time.Hour), Step: 100 * time.Millisecond,
		})
		load.window = time.Minute
		for range 2 {
			load.send(15_000)
			j.runToEnd("--window", "1m")
		}
		wantCounted(t, load.wantExactlyOnce(), j.members...)
	})
}
