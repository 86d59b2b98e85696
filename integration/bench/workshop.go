package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

const kdedupPackage = "./cmd/kdedup"

// workshop is where a benchmark builds and runs programs.
type workshop struct {
	root   string // of the repository
	dir    string // holds every file that the benchmark makes
	prefix string // begins the name of everything that it makes elsewhere
}

func withWorkshop(ctx context.Context, use func(*workshop) error) (err error) {
	if runtime.GOOS != "linux" {
		return errors.New("the benchmark runs on Linux only")
	}
	w := &workshop{prefix: "kdedup-bench-" + strings.ToLower(rand.Text()[:8]) + "-"}
	if w.root, err = repositoryRoot(ctx); err != nil {
		return err
	}
	if w.dir, err = os.MkdirTemp("", w.prefix); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(w.dir)) }()
	return use(w)
}

func repositoryRoot(ctx context.Context) (string, error) {
	return new(workshop).tool(ctx, "go", "list", "-m", "-f", "{{.Dir}}")
}

// goBuild returns the path of the program.
func (w *workshop) goBuild(ctx context.Context, name string, args ...string) (string, error) {
	path := filepath.Join(w.dir, name)
	slog.Info("building", "program", path)
	_, err := w.tool(ctx, slices.Concat([]string{"env", "CGO_ENABLED=0", "go", "build", "-o", path}, args)...)
	return path, err
}

// process prepares a command that runs in the repository's root.
func (w *workshop) process(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Stderr = w.root, os.Stderr
	// A group of its own, so that its children end with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// tool runs a command to its end, and returns what it printed.
func (w *workshop) tool(ctx context.Context, args ...string) (string, error) {
	out, err := w.process(ctx, args...).Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", strings.Join(args, " "), cmp.Or(context.Cause(ctx), err))
	}
	return strings.TrimSpace(string(out)), nil
}
