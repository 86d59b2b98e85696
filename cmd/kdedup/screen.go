package main

import (
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/kdedup/kdedup/pipeline"
)

// screen is standard error, shared by log lines and, on a terminal, a progress bar below them.
// A terminal that takes no more output has nowhere to be reported, so the bar's errors are dropped.
type screen struct {
	out        io.Writer
	isTerminal bool

	mu    sync.Mutex
	task  string
	drawn time.Time
	bar   *progressbar.ProgressBar
}

func newScreen(out io.Writer) *screen { return &screen{out: out, isTerminal: isTerminal(out)} }

func isTerminal[Stream any](stream Stream) bool {
	file, isFile := any(stream).(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// Write writes a log line over the bar, which the next show draws again.
func (s *screen) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bar != nil {
		_ = s.bar.Clear()
	}
	return s.out.Write(line)
}

// logger returns one whose lines share the screen with the bar.
func (s *screen) logger() *slog.Logger { return slog.New(slog.NewTextHandler(s, nil)) }

func (s *screen) removeBar() { s.show("", pipeline.Progress{}) }

// show draws a task's progress. No task removes the bar.
func (s *screen) show(task string, progress pipeline.Progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if task != s.task && s.bar != nil {
		_ = s.bar.Clear()
		s.bar = nil
	}
	if s.task = task; task == "" || !s.isTerminal || time.Since(s.drawn) < 100*time.Millisecond {
		return
	}
	s.drawn = time.Now()
	const steps = 1000
	if s.bar == nil {
		s.bar = progressbar.NewOptions(steps, progressbar.OptionSetWriter(s.out), progressbar.OptionSetDescription(task),
			progressbar.OptionSetWidth(30), progressbar.OptionSetPredictTime(true))
	}
	_ = s.bar.Set(int(min(steps*progress.Done/max(progress.Total, 1), steps-1))) // a full bar would refuse to draw again
	_ = s.bar.RenderBlank()
}
