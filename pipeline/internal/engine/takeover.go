package engine

import (
	"errors"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

var (
	// ErrRebuilding reports a lane whose rebuild has not ended.
	ErrRebuilding = errors.New("a rebuild has not ended")
	// ErrIncomplete reports a log that lacks some of the incarnation: its start was deleted, or it is of another.
	ErrIncomplete = errors.New("the log lacks ids that the lane should remember")
)

// takeover makes a lane this owner's: it replays the log, appends a barrier, and replays up to that.
type takeover struct {
	step       *step
	log        *logWriter
	definition *spec.Definition
	index      int32

	barrier time.Time // when it was acknowledged
	founded bool
	// proven says that a write after the barrier was asked for, as proof that the lane is still this owner's.
	proven bool
}

// handle returns the lane once it is ready.
func (t *takeover) handle(event Event) (*lane.Lane, error) {
	switch e := event.(type) {
	case Replayed:
		return t.replayed(e)
	case Fenced:
		t.log.send()
	case Appended, AppendFailed, GapRead:
		counted, err := t.log.handle(event)
		if !counted {
			return nil, err
		}
		if t.barrier.IsZero() {
			t.barrier = t.step.now
		}
		t.step.ask(Replay{Until: t.log.writer.Span().To})
	}
	return nil, nil
}

func (t *takeover) replayed(e Replayed) (*lane.Lane, error) {
	switch stats := e.Lane.Stats(); {
	case t.barrier.IsZero() && stats.Transactional: // its writers know nothing of barriers
		t.step.ask(Fence{})
	case t.barrier.IsZero():
		t.log.send()
	case stats.Broken != nil:
		return nil, stats.Broken
	case stats.Rebuilding:
		return nil, ErrRebuilding
	case stats.Whole:
		return e.Lane, nil
	case stats.Blank && e.LogStart == 0 && !t.definition.Rebuilt && !t.founded:
		t.founded = true
		t.log.begin(lane.Founding(t.definition, t.index))
	case !t.proven: // a newer owner may have trimmed the log, and the write then fails
		t.proven = true
		t.log.begin(nil)
	default:
		return nil, ErrIncomplete
	}
	return nil, nil
}
