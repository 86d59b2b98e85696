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

// BuildCommit compiles the kdedup of an earlier commit in dir, and returns its path. It takes the present go.mod,
// whose modules are the only ones sure to have been downloaded.
func BuildCommit(dir, commit string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	const script = `set -e
		cd "$(dirname "$(go env GOMOD)")"
		git archive --output "$1/source.tar" "$2"
		tar -xf "$1/source.tar" -C "$1"
		cp go.mod go.sum "$1"`
	if err := run(exec.Command("sh", "-c", script, "sh", dir, commit)); err != nil {
		return "", fmt.Errorf("unpack commit %s: %w", commit, err)
	}
	path := filepath.Join(dir, "kdedup")
	cmd := buildCommand(path, "CGO_ENABLED=0")
	cmd.Dir = dir
	return path, run(cmd)
}

func build(path, cgo string, flags ...string) error { return run(buildCommand(path, cgo, flags...)) }

func buildCommand(path, cgo string, flags ...string) *exec.Cmd {
	args := slices.Concat([]string{"build", "-buildvcs=false", "-o", path}, flags, []string{"github.com/kdedup/kdedup/cmd/kdedup"})
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), cgo)
	return cmd
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", cmd, err, output)
	}
	return nil
}

func raceDetecting() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
