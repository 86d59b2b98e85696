package process

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/kdedup/kdedup/integration/overlay"
)

// Binaries are the paths of kdedup's builds.
type Binaries struct {
	// Checked has the race detector if the tests have it.
	Checked string
	// Fast never has it, for runs that it would slow down too much.
	Fast string
}

// Build compiles kdedup into dir.
func Build(dir string) (Binaries, error) {
	fast := filepath.Join(dir, "kdedup")
	if err := build(fast, "CGO_ENABLED=0"); err != nil || !raceDetecting() {
		return Binaries{Checked: fast, Fast: fast}, err
	}
	checked := fast + "-race"
	return Binaries{Checked: checked, Fast: fast}, build(checked, "CGO_ENABLED=1", "-race")
}

// BuildEdited compiles kdedup to path, with the edits laid over its source.
func BuildEdited(path string, edits ...overlay.Edit) error {
	plan, err := overlay.Write(path+"-source", edits...)
	if err != nil {
		return err
	}
	return build(path, "CGO_ENABLED=0", "-overlay", plan)
}

func build(path, cgo string, flags ...string) error {
	args := slices.Concat([]string{"build", "-buildvcs=false", "-o", path}, flags, []string{"github.com/kdedup/kdedup/cmd/kdedup"})
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), cgo)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", cmd, err, output)
	}
	return nil
}

func raceDetecting() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
