package member

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/engine"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// errHalted ends a term whose receipts have a fault. That fault is known in full only when the last write has ended.
var errHalted = errors.New("the output replaces timestamps")

// receipts notices what a destination does to the batches that it has taken. It is safe for concurrent use.
type receipts struct {
	env       Env
	notices   *notices
	inherited int64 // a retention that is the input's own, and so no news

	altered atomic.Int64 // records whose timestamps the output has replaced
	once    sync.Once
	first   string // where the first of those is
}

func newReceipts(env Env, notices *notices, inherited int64) *receipts {
	return &receipts{env: env, notices: notices, inherited: inherited}
}

// note takes a batch that is written.
func (r *receipts) note(limits *spec.Limits, target plan.Target, b batch.Batch, outcome wire.Outcome) {
	// For a repeat, Kafka gives the batch's own timestamp as its append time.
	if outcome.AppendTime > 0 && outcome.AppendTime != b.Newest() {
		if target.Topic == limits[spec.Keep].Topic {
			r.once.Do(func() { r.first = fmt.Sprintf("offset %d of its partition %d", outcome.Offset, target.Partition) })
			r.altered.Add(int64(b.Count()))
		}
		return
	}
	for i := range limits {
		if to := &limits[i]; to.Topic == target.Topic {
			r.checkAge(to, b.Newest())
			return
		}
	}
}

// checkAge passes over a batch with no timestamp, which Kafka keeps by the time of its file.
func (r *receipts) checkAge(to *spec.Destination, newest int64) {
	if to.Retention == 0 || to.Retention == r.inherited || newest <= 0 || r.env.Meter.wall.now()-newest <= to.Retention {
		return
	}
	r.notices.show(engine.Notice{
		Level: slog.LevelWarn, Recurs: true,
		Text: fmt.Sprintf("records are older than topic %s keeps them, so Kafka may delete them before they are read; "+
			"raise its retention.ms", to.Topic.Name),
		Attrs: []slog.Attr{slog.Time("timestamp", time.UnixMilli(newest).UTC()), slog.Int64("retention_ms", to.Retention)},
	})
}

// halted reports that nothing more may be sent.
func (r *receipts) halted() bool { return r.altered.Load() > 0 }

// fault is nil unless the receipts have halted.
func (r *receipts) fault() error {
	if !r.halted() {
		return nil
	}
	return fmt.Errorf("%w\nit has replaced those of at least %d records from this member, the first at %s",
		r.env.Site().StampingOutput(), r.altered.Load(), r.first)
}
