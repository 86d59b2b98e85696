package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
)

// trial is to a run what testing.T is to a test: it collects problems, and cleans up.
type trial struct {
	dir      string
	timeline *log.Logger

	mu       sync.Mutex
	problems []string
	cleanups []func()
}

func newTrial() (*trial, error) {
	dir, err := os.MkdirTemp("", "kdedup-faults-")
	if err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(dir, "timeline.log"))
	return &trial{dir: dir, timeline: log.New(io.MultiWriter(file, os.Stderr), "", log.Ltime|log.Lmicroseconds)}, err
}

func (*trial) Helper() {}

func (t *trial) Logf(format string, args ...any) { t.timeline.Printf(format, args...) }

// Errorf fails the run, which goes on. Any goroutine may call it.
func (t *trial) Errorf(format string, args ...any) {
	problem := fmt.Sprintf(format, args...)
	t.Logf("PROBLEM: %s", problem)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.problems = append(t.problems, problem)
}

// completes reports whether a part of the run reached its end with no call of Fatalf.
func completes(part func()) bool {
	reached := make(chan bool)
	go func() {
		defer close(reached)
		part()
		reached <- true
	}()
	return <-reached
}

// Fatalf also ends the part in hand. Only that part's goroutine may call it.
func (t *trial) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	runtime.Goexit()
}

func (t *trial) Fatal(args ...any) { t.Fatalf("%s", fmt.Sprint(args...)) }

func (t *trial) check(err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func (t *trial) Cleanup(do func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cleanups = append(t.cleanups, do)
}

// finish cleans up, and returns the problems that there were before that.
func (t *trial) finish() []string {
	t.mu.Lock()
	problems, cleanups := t.problems, t.cleanups
	t.mu.Unlock()
	for _, do := range slices.Backward(cleanups) {
		do()
	}
	return problems
}
