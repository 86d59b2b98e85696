package member

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/kdedup/kdedup/pipeline/internal/engine"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// mostInquiries bounds the opens and looks under way, each of which takes a connection.
const mostInquiries = 32

// outputs opens, writes and looks at the destinations.
type outputs struct {
	env       Env
	tasks     *tasks
	settings  *settings
	receipts  *receipts
	sender    *wire.Sender
	inquiries *semaphore.Weighted
}

func newOutputs(env Env, tasks *tasks, settings *settings, receipts *receipts) *outputs {
	return &outputs{
		env: env, tasks: tasks, settings: settings, receipts: receipts,
		sender: env.Client.NewSender(tasks.ctx), inquiries: semaphore.NewWeighted(mostInquiries),
	}
}

func partitionOf(target plan.Target) wire.Partition {
	return wire.Partition{Topic: target.Topic.Name, Index: target.Partition}
}

// inquire is [tasks.answer] for a few at a time. One that waits long gives up its turn, as its partition may have no leader.
func (o *outputs) inquire(to mailbox, request func(context.Context) (engine.Event, error)) {
	const longestTurn = time.Second
	o.tasks.answer(to, func(ctx context.Context) (engine.Event, error) {
		if err := o.inquiries.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		overdue := time.AfterFunc(longestTurn, func() { o.inquiries.Release(1) })
		event, err := request(ctx)
		if overdue.Stop() {
			o.inquiries.Release(1)
		}
		return event, err
	})
}

func (o *outputs) open(q engine.Open, to mailbox) {
	o.inquire(to, func(ctx context.Context) (engine.Event, error) {
		ends, err := o.env.Client.Offsets(ctx, q.Target.Topic.Name, []int32{q.Target.Partition}, wire.End)
		opened := engine.Opened{Open: q, End: ends[q.Target.Partition]}
		if err == nil && q.NewStream {
			opened.Producer, err = o.env.Client.NewProducerID(ctx)
		}
		return opened, err
	})
}

func (o *outputs) look(q engine.Look, to mailbox) {
	o.inquire(to, func(ctx context.Context) (engine.Event, error) {
		looked := engine.Looked{Source: q.Source, Target: q.Target, Sight: spec.Sight{End: q.From}}
		exists, err := o.exists(ctx, q.Target.Topic)
		if exists {
			looked.Sight, err = o.env.Client.Look(ctx, partitionOf(q.Target), q.From)
		}
		return looked, err
	})
}

// exists is for a topic that an earlier owner has written to. It may have been deleted since, if it is a side topic.
func (o *outputs) exists(ctx context.Context, topic spec.Topic) (bool, error) {
	if slices.ContainsFunc(o.settings.limits.Load()[:], func(to spec.Destination) bool { return to.Topic == topic }) {
		return true, nil
	}
	found, err := o.env.Client.Topic(ctx, topic.Name)
	if errors.Is(err, wire.ErrNoTopic) {
		return false, nil
	}
	return err == nil && found.ID == topic.ID, err
}

// pack compresses on a goroutine of its own, so that a single partition can use all cores.
func (o *outputs) pack(p *engine.Parcel, to mailbox) {
	o.tasks.run(func(context.Context) error {
		p.Batch = p.Load.Batch()
		to.post(engine.Packed{Parcel: p})
		return nil
	})
}

var outcomes = map[wire.Result]engine.Outcome{
	wire.Written: engine.Written, wire.Unsent: engine.Unsent, wire.Failed: engine.Failed,
	wire.InDoubt: engine.InDoubt, wire.Rejected: engine.Rejected, wire.OutOfOrder: engine.OutOfOrder,
}

func (o *outputs) write(q engine.Send, to mailbox) wire.Write {
	p := q.Parcel
	p.Batch.Sign(q.Producer, q.Sequence)
	done := func(outcome wire.Outcome) {
		sent := engine.Sent{Parcel: p, Outcome: outcomes[outcome.Result], Offset: outcome.Offset, Cause: outcome.Err}
		switch {
		case outcome.Result == wire.Written:
			o.receipts.note(o.settings.limits.Load(), q.Target, p.Batch, outcome)
			if !p.Borrowed {
				pool.Put(p.Batch)
			}
			to.post(sent)
			if o.receipts.halted() {
				o.tasks.fail(errHalted)
			}
		case outcome.Result == wire.Fatal:
			to.fail(outcome.Err)
		case o.receipts.halted():
			to.fail(errHalted)
		case outcome.Result == wire.Rejected:
			go o.reject(sent, to)
		default:
			to.post(sent)
		}
	}
	allowed := func() bool { return !o.receipts.halted() && q.Lease.Holds(time.Now()) }
	return wire.Write{Partition: partitionOf(q.Target), Batch: p.Batch, Allowed: allowed, Done: done}
}

// reject first reads the destinations' settings again, since a change to those is the usual cause.
func (o *outputs) reject(sent engine.Sent, to mailbox) {
	if _, err := o.settings.since(o.tasks.ctx, time.Now()); err != nil {
		to.fail(err)
		return
	}
	to.post(sent)
}
