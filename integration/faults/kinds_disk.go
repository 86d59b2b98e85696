package main

import (
	"errors"
	"io/fs"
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
	return []kind{
		{name: "disk-deleted", strike: func(r *rig) {
			m := r.victimWithState()
			m.kill()
			r.check(os.RemoveAll(m.stateDir))
			m.start()
		}},
		{name: "disk-deleted-running", strike: func(r *rig) {
			m := r.victimWithState()
			mark := m.mark()
			r.check(os.Rename(m.stateDir, r.scratchPath()))
			m.awaitLog(mark, discarding)
		}},
		{name: "disk-stale", strike: func(r *rig) { r.staleDisk(false) }},
		{name: "disk-older-than-log", strike: func(r *rig) { r.staleDisk(true) }},
		{name: "disk-of-another-group", strike: diskOfAnotherGroup},
		{name: "disk-truncated", strike: func(r *rig) { r.damageAtRest(statedir.Truncate) }},
		{name: "disk-flipped", strike: func(r *rig) { r.damageAtRest(statedir.FlipBits) }},
		{name: "disk-flipped-running", strike: func(r *rig) {
			m := r.victimWithState()
			mark := m.mark()
			m.damage(statedir.FlipBits, ".kdedup-ids", ".kdedup-run")
			m.awaitLog(mark, discarding, "damaged")
		}},
		{name: "disk-full", strike: diskFull},
	}
}

// victimWithState returns a member that has just saved a checkpoint, and so has files that it depends on.
func (r *rig) victimWithState() *member {
	m, since := r.victim(), time.Now()
	r.until(m.name+" to save a checkpoint", func() bool {
		return slices.ContainsFunc(m.files(".kdedup-checkpoint"), func(path string) bool {
			info, err := os.Stat(path)
			return err == nil && info.ModTime().After(since)
		})
	})
	return m
}

func (m *member) files(extensions ...string) (paths []string) {
	for _, file := range statedir.Files(m.r, m.stateDir) {
		if slices.Contains(extensions, filepath.Ext(file.Path)) {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

func (m *member) damage(damage statedir.Damage, extensions ...string) {
	for _, path := range m.files(extensions...) {
		if err := damage(path); !errors.Is(err, fs.ErrNotExist) { // a running member deletes files
			m.r.check(err)
		}
	}
}

// scratchPath returns a path that is free.
func (r *rig) scratchPath() string {
	dir, err := os.MkdirTemp(r.dir, "scratch-")
	r.check(err)
	return filepath.Join(dir, "state")
}

// startFirst starts a stopped group with one member alone, which must then use its own files for every lane.
func (r *rig) startFirst(m *member, logs ...string) {
	mark := m.mark()
	m.start()
	m.awaitLog(mark, logs...)
	r.startGroup()
}

// damageAtRest spoils one type of file. If all were spoilt, only the check of the first would ever be tried.
func (r *rig) damageAtRest(damage statedir.Damage) {
	m := r.victimWithState()
	m.kill()
	r.stopGroup()
	types := slices.DeleteFunc([]string{".kdedup-checkpoint", ".kdedup-filter", ".kdedup-ids", ".kdedup-run"},
		func(extension string) bool { return m.files(extension) == nil })
	extension := types[r.dice.IntN(len(types))]
	r.Logf("  *%s", extension)
	m.damage(damage, extension)
	r.startFirst(m, discarding, "damaged")
}

// staleDisk puts back an earlier copy of a state directory, as a restored backup would.
func (r *rig) staleDisk(olderThanLog bool) {
	m, backup := r.victimWithState(), r.scratchPath()
	stop(m)
	r.check(os.CopyFS(backup, os.DirFS(m.stateDir)))
	ends := r.cluster.Ends(logTopic)
	m.start()
	r.settle(groupSize)
	logs := "replayed the log"
	if olderThanLog {
		r.until("the log to be trimmed past the backup", func() bool { return r.cluster.Starts(logTopic).Reached(ends) })
		logs = discarding
	}
	r.stopGroup()
	r.replace(m.stateDir, backup)
	r.startFirst(m, logs)
}

func (r *rig) replace(dir, with string) {
	r.check(errors.Join(os.RemoveAll(dir), os.Rename(with, dir)))
}

// diskOfAnotherGroup gives a member the worst state there is: it holds the very ids that the group has yet to read.
func diskOfAnotherGroup(r *rig) {
	m := r.victimWithState()
	r.stopGroup()
	r.dwell(time.Second, 2*time.Second)
	m.complete(m.runCommand(other, otherOutput, "--start", "group:"+group, "--until-end"))
	r.replace(filepath.Join(m.stateDir, group), filepath.Join(m.stateDir, other))
	m.deleteOtherGroup()
	r.startFirst(m, discarding)
}

func (m *member) deleteOtherGroup() {
	m.complete(m.command("delete", other, "--yes"))
	m.r.cluster.DeleteTopics(otherOutput)
}

// diskFull fails a member's writes by a limit on the size of its files, which needs no root. It exits, and again when it is restarted.
func diskFull(r *rig) {
	const limit = "--fsize=4096"
	m := r.victimWithState()
	m.awaitExcused(2, func() {
		pid := m.recast(role{[]string{"prlimit", limit, r.programs[nil]}, "is full"})
		r.check(exec.Command("prlimit", limit, "--pid", strconv.Itoa(pid)).Run())
	})
	r.killAndRestart(m)
}
