package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/kdedup/kdedup/integration/internal/statedir"
)

// discarding is how a member says that it has found a lane's files unfit.
const discarding = "discarding the lane's files"

func diskKinds() []kind {
	return append(alone(
		kind{name: "disk-stale", strike: func(f *fault) { staleDisk(f, false) }},
		kind{name: "disk-older-than-log", strike: func(f *fault) { staleDisk(f, true) }},
		kind{name: "disk-of-another-group", strike: diskOfAnotherGroup},
		kind{name: "disk-truncated", build: spilling, strike: func(f *fault) { damageAtRest(f, statedir.Truncate) }},
		kind{name: "disk-flipped", build: spilling, strike: func(f *fault) { damageAtRest(f, flips{}.everyPage) }},
	),
		kind{name: "disk-deleted", strike: diskDeleted, needsFlow: true},
		kind{name: "disk-deleted-running", strike: diskDeletedRunning, needsFlow: true},
		kind{name: "disk-flipped-running", strike: diskFlippedRunning, build: spilling, needsFlow: true},
		kind{name: "disk-full", strike: diskFull, needsFlow: true},
	)
}

func diskDeleted(f *fault) {
	m := f.victim
	m.awaitCheckpoint()
	m.kill()
	f.rig.check(os.RemoveAll(m.stateDir))
	f.struck()
	m.start()
}

// diskDeletedRunning takes the directory again if the lanes have moved before the victim missed their files.
func diskDeletedRunning(f *fault) {
	r, m := f.rig, f.victim
	mark := m.mark()
	m.awaitCheckpoint()
	r.untilProvoked(m.name+" to miss its files", 5*time.Second, func() {
		if m.files(checkpointFile) != nil {
			r.check(os.Rename(m.stateDir, r.scratchPath()))
		}
	}, func() bool { return m.hasLogged(mark, discarding) })
	f.struck()
}

func diskFlippedRunning(f *fault) {
	m, flipped := f.victim, flips{}
	m.restartSpilling()
	awaitDamageFound(f, m.mark(), func() { m.damage(flipped.everyPage, m.files(idsFile, runFile)) })
	f.awaitFlow()
	m.restart()
}

// restartSpilling returns once the member has files of every type.
func (m *member) restartSpilling() {
	stop(m)
	m.startAs(role{program: []string{m.r.programs[spilling]}})
	m.awaitFile(runFile)
}

// awaitDamageFound sends copies of ids that are old enough to be on disk, until the victim reads a damaged page for one.
func awaitDamageFound(f *fault, mark int, damage func()) {
	r, m := f.rig, f.victim
	r.untilProvoked(m.name+" to find the damage", time.Second, func() {
		damage()
		from := max(0, r.load.Sent()-int(r.Window.Seconds()/2*float64(r.Rate)))
		r.resend(from, from+r.Rate/4)
	}, func() bool { return m.hasLogged(mark, discarding, "damaged") })
	f.struck()
}

// scratchPath returns a path that is free.
func (r *rig) scratchPath() string {
	dir, err := os.MkdirTemp(r.dir, "scratch-")
	r.check(err)
	return filepath.Join(dir, "state")
}

// startFirst starts a stopped group with the victim alone, which must then use its own files for every lane.
func startFirst(f *fault, logs ...string) {
	mark := f.victim.mark()
	f.victim.start()
	f.victim.awaitLog(mark, logs...)
	f.struck()
	f.rig.startGroup()
}

// damageAtRest spoils one type of file. If all were spoilt, only the check of the first would ever be tried.
// The victim runs alone first, so that every file that it has is one that it will need.
func damageAtRest(f *fault, damage statedir.Damage) {
	r, m := f.rig, f.victim
	stop(slices.DeleteFunc(slices.Clone(r.members), func(peer *member) bool { return peer == m })...)
	m.restartSpilling()
	f.awaitFlow()
	stop(m)
	extension := []string{checkpointFile, filterFile, idsFile, runFile}[f.dice.IntN(4)]
	f.logf("*%s", extension)
	m.damage(damage, m.files(extension))
	mark := m.mark()
	m.start()
	awaitDamageFound(f, mark, func() {})
	r.startGroup()
}

// staleDisk puts back an earlier copy of a state directory, as a restored backup would.
func staleDisk(f *fault, olderThanLog bool) {
	r, m, backup := f.rig, f.victim, f.rig.scratchPath()
	m.awaitCheckpoint()
	stop(m)
	r.check(os.CopyFS(backup, os.DirFS(m.stateDir)))
	ends := r.cluster.Ends(logTopic)
	m.start()
	f.endure(r.settle)
	logs := "replayed the log"
	if olderThanLog {
		r.until("the log to be trimmed past the backup", func() bool { return r.cluster.Starts(logTopic).Reached(ends) })
		logs = discarding
	}
	r.stopGroup()
	r.replace(m.stateDir, backup)
	startFirst(f, logs)
}

func (r *rig) replace(dir, with string) {
	r.check(errors.Join(os.RemoveAll(dir), os.Rename(with, dir)))
}

// diskOfAnotherGroup gives a member the worst state there is: it holds the very ids that the group has yet to read.
func diskOfAnotherGroup(f *fault) {
	r, m := f.rig, f.victim
	r.stopGroup()
	f.dwell(500*time.Millisecond, time.Second)
	m.complete(m.runCommand(other, otherOutput, "--start", "group:"+group, "--until-end"))
	r.replace(filepath.Join(m.stateDir, group), filepath.Join(m.stateDir, other))
	m.deleteOtherGroup()
	startFirst(f, discarding)
}

func (m *member) deleteOtherGroup() {
	m.complete(m.command("delete", other, "--yes"))
	m.r.cluster.DeleteTopics(otherOutput)
}

// diskFull fails a member's writes by a limit on the size of its files, which needs no root.
// It exits, and again when it is restarted.
func diskFull(f *fault) {
	const limit = "--fsize=512"
	r, m := f.rig, f.victim
	m.awaitCheckpoint()
	m.awaitExcused(1, func() {
		pid := m.recast(role{[]string{"prlimit", limit, r.programs[nil]}, "is full"})
		r.check(exec.Command("prlimit", limit, "--pid", strconv.Itoa(pid)).Run())
	})
	m.awaitExcused(1, f.struck)
	m.killAndRestart()
}
