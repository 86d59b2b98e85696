package member

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/engine"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// services carry out the requests of a term's engines. None of their calls blocks: each reports back by an event.
type services struct {
	tasks   *tasks
	lanes   *lanes
	logs    *logs
	intake  *intake
	outputs *outputs
	inbox   *inbox
	mirror  *mirror
	meter   *Meter
	notices *notices
}

// mailbox takes what an engine is to be told, from any goroutine.
type mailbox struct{ *pool.Queue[news] }

// news is an event, or else why a request cannot be answered.
type news struct {
	event engine.Event
	err   error
}

func (m mailbox) post(event engine.Event) { m.Push(news{event: event}) }

func (m mailbox) fail(err error) { m.Push(news{err: err}) }

// runner drives one lane's engine.
type runner struct {
	index      int32
	definition *spec.Definition
	services   *services
	founder    bool
	mailbox    mailbox
	lane       atomic.Pointer[lane.Lane] // nil until it has been replayed
	// ready is closed once the lane is this member's, and finished once it has drained or failed.
	ready, finished chan struct{}

	mu     sync.Mutex // held while the engine steps, and its requests are passed on
	engine *engine.Engine
	first  []engine.Request
	// early holds claims of the member's other lanes until this one is ready. Those are sent only once.
	early            []engine.Event
	isReady, stopped bool
	// Writes gather here, so that they share requests.
	logWrites, sends []wire.Write
}

func newRunner(config engine.Config, s *services, founder bool) *runner {
	r := &runner{
		index: config.Lane, definition: config.Definition, services: s, founder: founder,
		mailbox: mailbox{pool.NewQueue[news]()}, ready: make(chan struct{}), finished: make(chan struct{}),
	}
	config.Board = s.mirror.tallies.boardFor(config.Lane)
	r.engine, r.first = engine.New(config)
	return r
}

func (r *runner) run(ctx context.Context) error {
	r.locked(func() { r.carryOut(r.first) })
	for {
		if err := r.mailbox.Wait(ctx); err != nil {
			return err
		}
		r.catchUp()
	}
}

// catchUp steps through the events that have been posted.
func (r *runner) catchUp() { r.locked(r.readMailbox) }

func (r *runner) readMailbox() {
	for _, n := range r.mailbox.Take() {
		if n.err != nil {
			r.fail(n.err)
		} else {
			r.step(n.event)
		}
	}
}

// handle steps through an event that is valid only during the call.
func (r *runner) handle(event engine.Event) { r.locked(func() { r.step(event) }) }

// commit appends the lane's write for this round, if it has one.
func (r *runner) commit(writes []wire.Write) []wire.Write {
	r.locked(func() {
		r.readMailbox()
		r.step(engine.Commit{})
		writes = append(writes, r.logWrites...)
		r.logWrites = r.logWrites[:0]
	})
	return writes
}

func (r *runner) locked(steps func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	steps()
	s := r.services
	if len(r.logWrites) > 0 {
		s.logs.sender.Send(r.logWrites...)
	}
	if len(r.sends) > 0 {
		s.outputs.sender.Send(r.sends...)
	}
	clear(r.sends)
	r.logWrites, r.sends = r.logWrites[:0], r.sends[:0]
	s.inbox.flush()
	if !r.stopped && r.engine.Dirty() {
		pool.Signal(s.lanes.dirty)
	}
}

func (r *runner) step(event engine.Event) {
	if r.stopped {
		return
	}
	switch e := event.(type) {
	case engine.Replayed:
		r.lane.Store(e.Lane)
	case engine.Claimed:
		if !r.isReady {
			r.early = append(r.early, e)
			return
		}
	}
	requests, err := r.engine.Step(time.Now(), event)
	r.carryOut(requests)
	if err != nil {
		r.fail(err)
	}
	if early := r.early; r.isReady && early != nil {
		r.early = nil
		for _, claimed := range early {
			r.step(claimed)
		}
	}
}

func (r *runner) fail(err error) {
	r.finish()
	if errors.Is(err, engine.ErrIncomplete) {
		r.services.logs.explainIncomplete(r.index)
		return
	}
	r.services.tasks.fail(err)
}

func (r *runner) finish() {
	if !r.stopped {
		r.stopped = true
		close(r.finished)
	}
}

func (r *runner) carryOut(requests []engine.Request) {
	s := r.services
	for _, request := range requests {
		switch q := request.(type) {
		case engine.Replay:
			s.logs.catchUp(r.index, q.Until, r.mailbox)
		case engine.Fence:
			s.logs.fence(r.mailbox)
		case engine.Append:
			r.logWrites = s.logs.append(r.logWrites, r.index, q, r.mailbox)
		case engine.ReadGap:
			s.logs.readGap(r.index, q.Span, r.mailbox)
		case engine.Ready:
			s.mirror.begin(q.Positions, q.Founded || r.founder)
			r.isReady = true
			close(r.ready)
		case engine.Read:
			s.intake.read(q, r.mailbox)
		case engine.Release:
			s.intake.release(q)
		case engine.Ask:
			r.ask(q)
		case engine.Tell:
			r.tell(q)
		case engine.Waiting:
			s.meter.noteLife() // restarting this member would not help
			s.notices.waiting(q)
		case engine.Open:
			s.outputs.open(q, r.mailbox)
		case engine.Pack:
			s.outputs.pack(q.Parcel, r.mailbox)
		case engine.Send:
			r.sends = append(r.sends, s.outputs.write(q, r.mailbox))
		case engine.Look:
			s.outputs.look(q, r.mailbox)
		case engine.Committed:
			s.meter.noteCommit(r.index, &q)
			s.mirror.note(r.lane.Load(), &q)
		case engine.Notice:
			s.notices.show(q)
		case engine.Stop:
			s.tasks.fail(q.Fault)
		case engine.Drained:
			r.finish()
		}
	}
}

func (r *runner) ask(q engine.Ask) {
	switch own := r.services.lanes.byIndex[q.Lane]; {
	case own == nil:
		r.services.inbox.add(q.Lane, q.Encode(r.definition.Incarnation), q.Repeat)
	case !q.Repeat: // nothing is lost within a member, and a repeat could outlive its events
		own.mailbox.post(engine.Claimed{Claim: q.Claim})
	}
}

func (r *runner) tell(q engine.Tell) {
	home := r.definition.Home(q.Source)
	if own := r.services.lanes.byIndex[home]; own != nil {
		own.mailbox.post(engine.Answered(q))
		return
	}
	r.services.inbox.add(home, q.Encode(r.definition.Incarnation), false)
}
