package integration

import (
	"os"
	"os/exec"
	"testing"

	"github.com/kdedup/kdedup/integration/internal/workload"
)

func TestFullDisk(t *testing.T) {
	inBothScopes(t, func(_ *testing.T, j *job) {
		complaint, makeRoom := j.limitDisk()
		load := j.newLoad(workload.Spec{Partitions: 1, Duplicates: 0.1})
		load.send(20_000) // over 300 kB of ids
		j.start("--checkpoint-interval", "100ms").WantFailure(j.stateDir, complaint)

		// The next run finds whatever the failed one left half written.
		makeRoom()
		load.resend(5000)
		j.runToEnd()
		load.wantExactlyOnce()
	})
}

// limitDisk leaves members at most 128 kB for state: on a small tmpfs if we may mount one, else by a limit on the size
// of a file. It returns the system's words for hitting the limit, and a way to lift it.
func (j *job) limitDisk() (complaint string, lift func()) {
	t := j.t
	check(t, os.Mkdir(j.stateDir, 0o700))
	if os.Geteuid() == 0 && exec.Command("mount", "-t", "tmpfs", "-o", "size=128k", "tmpfs", j.stateDir).Run() == nil {
		t.Cleanup(func() { check(t, exec.Command("umount", j.stateDir).Run()) })
		return "no space left", func() { check(t, exec.Command("mount", "-o", "remount,size=256m", j.stateDir).Run()) }
	}
	t.Log("cannot mount a tmpfs, so limiting the size of a file")
	unlimited := j.program
	j.program = append([]string{"sh", "-c", `ulimit -f 128 && exec "$@"`, "sh"}, unlimited...)
	return "file too large", func() { j.program = unlimited }
}
