// Package engine is the whole protocol of one lane's owner, with no I/O, goroutine or clock of its own.
// Events go in, and requests come out. The member and the simulation both drive it.
//
// A record's way through it:
//
//  1. Its source sets it aside, or claims its id from the lane that owns that, and waits for the committed answer.
//  2. The source writes a plan to its own lane's log, which gives each record a stream and a number.
//  3. Once the plan has counted, the stream sends the record with its number as the producer's sequence.
//  4. A later commit notes that it has arrived.
//
// Whoever takes the lane over looks at the destinations, and finishes the plan. docs/design.md has the reasons.
package engine

import (
	"log/slog"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/overuse"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Config says which lane an engine runs, and how.
type Config struct {
	Job        *spec.Job
	Definition *spec.Definition
	Lane       int32
	// Partitions counts the input's.
	Partitions int32
	Limits     spec.Limits
	// Lettered, if set, reports whether a record that a repair reads again is among the dead letters already.
	Lettered func(dedup.Origin) bool
	// Board is shared by the lanes that can hear of each other. It may be nil.
	Board *overuse.Board
	// Legacy is that of this process's last engine on the lane, or nil.
	Legacy *Legacy
}

// Engine is one ownership of one lane. It is for one goroutine at a time.
type Engine struct {
	config   *Config
	step     *step
	takeover *takeover // nil once the lane is ready
	commits  *committer
	sources  []*source // the lane's own, in order

	draining, drained bool
}

// New returns an engine, and its first requests.
func New(config Config) (*Engine, []Request) {
	e := &Engine{config: &config, step: new(step)}
	log := &logWriter{step: e.step, writer: lane.NewWriter(), isBarrier: true}
	e.commits = &committer{step: e.step, log: log}
	e.takeover = &takeover{step: e.step, log: log, definition: config.Definition, index: config.Lane}
	return e, []Request{Replay{Until: Stable}}
}

// Step takes an event, and returns what to do next, which is valid until the next call.
// After an error the engine is of no use, and its lane must be rolled back. Another engine may then take the lane.
func (e *Engine) Step(now time.Time, event Event) ([]Request, error) {
	clear(e.step.requests)
	e.step.now, e.step.requests = now, e.step.requests[:0]
	err := e.handle(event)
	if err == nil && e.draining && !e.drained && e.idle() {
		e.drained = true
		e.step.ask(Drained{})
	}
	return e.step.requests, err
}

// Dirty reports whether a [Commit] would do anything.
func (e *Engine) Dirty() bool { return e.takeover == nil && e.commits.due() }

func (e *Engine) handle(event Event) error {
	switch event := event.(type) {
	case Limited:
		e.config.Limits = event.Limits
		return nil
	case Clocked:
		e.commits.clocks = event.Clocks
		e.commits.want() // a lane with no traffic must expire its ids too
		return nil
	case Drain:
		e.draining = true
		return nil
	}
	if e.takeover == nil {
		return e.work(event)
	}
	l, err := e.takeover.handle(event)
	if l == nil {
		return err
	}
	return e.start(l)
}

func (e *Engine) start(l *lane.Lane) error {
	e.commits.lane, e.commits.positions = l, l.Positions()
	if l.Stats().Transactional {
		e.commits.wantWrite() // which makes it version 2
	}
	e.step.ask(Ready{Positions: e.commits.positions, Founded: e.takeover.founded})
	beginCounting(e.config, e.step, e.commits)
	for number := e.config.Lane; number < e.config.Partitions; number += e.config.Definition.Lanes {
		e.sources = append(e.sources, newSource(e.config, e.step, e.commits, number, e.takeover.barrier))
	}
	e.takeover = nil
	return e.advanceAll()
}

func (e *Engine) work(event Event) error {
	switch event := event.(type) {
	case Commit:
		return e.commits.commit()
	case Appended, AppendFailed, GapRead:
		if counted, err := e.commits.handle(event); err != nil || !counted {
			return err
		}
		return e.advanceAll()
	case Tick:
		return e.advanceAll()
	case Claimed:
		return e.answer(event.Claim)
	case Decoded:
		return e.pass(event.Source, event)
	case Truncated:
		return e.pass(event.Source, event)
	case Answered:
		return e.pass(event.Source, event)
	case Opened:
		return e.pass(event.Source, event)
	case Packed:
		return e.pass(event.Parcel.Source, event)
	case Sent:
		return e.pass(event.Parcel.Source, event)
	case Looked:
		return e.pass(event.Source, event)
	}
	return nil
}

// pass hands an event to its source. An answer may be for one that this engine does not know of yet.
func (e *Engine) pass(number int32, event Event) error {
	if number >= e.config.Partitions || e.config.Definition.Home(number) != e.config.Lane {
		return nil
	}
	s := e.sources[number/e.config.Definition.Lanes]
	if err := s.handle(event); err != nil {
		return err
	}
	return s.advance(e.draining)
}

func (e *Engine) advanceAll() error {
	for _, s := range e.sources {
		if err := s.advance(e.draining); err != nil {
			return err
		}
	}
	return nil
}

// answer decides a claim. Even a repeated one is answered only after a write, since a newer owner of this lane
// may have judged its drops again.
func (e *Engine) answer(c claim.Claim) error {
	if e.draining || c.Lane != e.config.Lane {
		return nil
	}
	answer, err := decide(e.config, e.step, e.commits, c)
	if answer != nil {
		e.commits.after(func() { e.step.ask(Tell{*answer}) })
	}
	return err
}

func decide(config *Config, step *step, commits *committer, c claim.Claim) (*claim.Answer, error) {
	answer, decision, err := commits.lane.Decide(c)
	reportOverused(config, step, commits)
	if decision.Revived && config.Definition.Window != dedup.Forever {
		step.warnOften("a copy is kept in place of an original that was set aside; a later copy that was kept already "+
			"may be less than a window from it", partition(c.Source))
	}
	if retracted := decision.Retracted; len(retracted) > 0 && !config.Definition.PerPartition && config.Partitions > 1 {
		all := spec.Span{From: retracted[0].From, To: retracted[len(retracted)-1].To}
		step.warnOften("ids of records that were set aside had been counted as kept, and no longer are; a copy in another partition "+
			"that was dropped meanwhile stays dropped: kdedup verify lists those, and kdedup rebuild --repair-from delivers them",
			slog.String("offsets", spec.SkipOf(c.Source, all).String()))
	}
	return answer, err
}

func (e *Engine) idle() bool {
	if e.takeover != nil {
		return true
	}
	for _, s := range e.sources {
		if !s.idle() {
			return false
		}
	}
	return e.commits.idle()
}
