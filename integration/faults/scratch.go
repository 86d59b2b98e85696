package main

import (
	"go/build"
	"path/filepath"
	"slices"

	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/overlay"
)

// scratch is a build of kdedup with edits that never reach the repository.
type scratch struct {
	name  string
	edits []overlay.Edit
}

func prepend(file, anchor, statements string) overlay.Edit {
	return overlay.Edit{File: file, Old: anchor, New: statements + "\n" + anchor}
}

// broken has the edits for each value of --broken.
var broken = map[string][]overlay.Edit{
	// Batches bear no producer, so a broker takes both a late one and its repeat.
	"sequence": {{
		File: "pipeline/internal/engine/delivery.go",
		Old:  "batch.Producer{ID: planned.Producer, Epoch: planned.Epoch}, Sequence: planned.Sequence()",
		New:  "batch.Producer{ID: -1, Epoch: -1}, Sequence: -1",
	}},
	// A look finds nothing, so only the sequence is left, which a broker forgets in a backfill.
	"look": {prepend("pipeline/internal/plan/look.go", "next, deleted := s.Offset, int64(0)", "sight.Batches = nil")},
	"abort-filter": {
		prepend("pipeline/internal/wire/committed.go", "aborted := fetched.AbortedTransactions", "fetched.AbortedTransactions = nil"),
	},
	// Positions, segments and the first ids of each are still replayed.
	// Without those a member refuses to start, which damages nothing.
	"replay": {prepend("dedup/replay.go", "err = s.replayIDs(entry[1:])", "if s.newest().count() > 0 { break }")},
}

// skewedClock adds FAULTS_SKEW to the wall clock of the whole process. The machine's clock is never touched.
var skewedClock = &scratch{"skewed", []overlay.Edit{
	{File: filepath.Join(build.Default.GOROOT, "src/time/time.go"),
		Old: "func Now() Time {\n\tsec, nsec, mono := runtimeNow()\n",
		New: "func Now() Time {\n\tsec, nsec, mono := runtimeNow()\n\tsec += scratchSkew\n"},
	{File: filepath.Join(build.Default.GOROOT, "src/time/scratch.go"), New: `package time

import "syscall"

var scratchSkew = func() int64 {
	text, _ := syscall.Getenv("FAULTS_SKEW")
	skew, _ := ParseDuration(text)
	return int64(skew / Second)
}()
`},
}}

// spilling indexes few ids in memory. At the harness's rates, the usual build seldom writes a page of ids to disk.
var spilling = &scratch{"spilling", []overlay.Edit{prepend("dedup/store.go", "options.Buffer = cmp.Or(", "options.Buffer = 4096")}}

const (
	checkpointSource = "checkpoint/checkpoint.go"
	dyingWords       = "dying in a checkpoint"
)

// dyingCheckpoint kills itself at the step of a checkpoint's file that FAULTS_STEP names, once it has worked a little.
var dyingCheckpoint = &scratch{"dying", []overlay.Edit{
	prepend(checkpointSource, "temp, err := d.CreateTemp(dir, tempPrefix)", `scratchStep(path, "begun")`),
	prepend(checkpointSource, "err = encode(temp, f, body)", `scratchStep(path, "created")`),
	prepend(checkpointSource, "err = d.Rename(temp.Name(), path)", `scratchStep(path, "synced")`),
	prepend(checkpointSource, "return d.SyncDir(dir)", `scratchStep(path, "renamed")`),
	{File: "checkpoint/scratch.go", New: `package checkpoint

import (
	"os"
	"strings"
	"syscall"
	"time"
)

var scratchBegan = time.Now()

func scratchStep(path, step string) {
	file := "store"
	if strings.HasSuffix(path, "filter") {
		file = "filter"
	}
	if os.Getenv("FAULTS_STEP") == file+"-"+step && time.Since(scratchBegan) > 1500*time.Millisecond {
		println("` + dyingWords + `:", path, step)
		syscall.Kill(os.Getpid(), syscall.SIGKILL)
		time.Sleep(time.Hour)
	}
}
`},
}}

// build compiles kdedup with a scratch build's edits, or with none. Those of --broken are in all of them.
func (r *rig) build(s *scratch) {
	if r.programs[s] != "" {
		return
	}
	path, edits := filepath.Join(r.dir, "kdedup"), broken[r.Broken]
	if s != nil {
		path, edits = path+"-"+s.name, slices.Concat(edits, s.edits)
	}
	r.check(process.BuildEdited(path, edits...))
	r.programs[s] = path
}
