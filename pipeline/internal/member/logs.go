package member

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/engine"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/replica"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// answer runs a request that waits for Kafka, and posts its event or its failure.
func (t *tasks) answer(to mailbox, request func(context.Context) (engine.Event, error)) {
	t.run(func(ctx context.Context) error {
		event, err := request(ctx)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			to.fail(err)
		case event != nil:
			to.post(event)
		}
		return ctx.Err()
	})
}

// logs reads and writes the logs of a term's lanes.
type logs struct {
	env        Env
	tasks      *tasks
	self       wire.Member
	definition *spec.Definition
	replay     *replica.Replay
	// sender is not the destinations', so that a commit never queues behind megabytes of output.
	sender *wire.Sender
	// fenceOnce fences every lane's id, since a member of version 1 wrote to all its lanes under one.
	fenceOnce func() error
}

func newLogs(env Env, tasks *tasks, self wire.Member, d *spec.Definition, lanes int) *logs {
	return &logs{
		env: env, tasks: tasks, self: self, definition: d,
		replay: env.Replicas.NewReplay(env.Client, lanes, env.Meter.noteReplay),
		sender: env.Client.NewSender(tasks.ctx),
		fenceOnce: sync.OnceValue(func() error {
			if err := env.Client.Confirm(tasks.ctx, self); err != nil {
				return err
			}
			env.Log.Info("upgrading the group's log to version 2, which earlier releases cannot read")
			return env.Client.FenceTransactions(tasks.ctx, env.group().TransactionalIDs(d.Lanes))
		}),
	}
}

func (l *logs) catchUp(index int32, until int64, to mailbox) {
	l.tasks.answer(to, func(ctx context.Context) (engine.Event, error) {
		state, err := l.env.Replicas.Lane(index)
		if err != nil {
			return nil, err
		}
		stats := state.Stats()
		upgraded := stats.Whole && !stats.Transactional
		switch {
		case until == engine.Stable && upgraded: // which is all that the engine wants to know
			return engine.Replayed{Lane: state}, nil
		case until == engine.Stable:
			var stable map[int32]int64
			stable, err = l.env.Client.Offsets(ctx, l.env.Job.LogTopic(), []int32{index}, wire.Stable)
			until = stable[index]
		case !upgraded:
			err = l.env.group().AwaitStable(ctx, index, until, l.env.Log)
		}
		if err != nil {
			return nil, err
		}
		state, start, err := l.replay.CatchUp(ctx, index, until)
		return engine.Replayed{Lane: state, LogStart: start}, err
	})
}

func (l *logs) fence(to mailbox) {
	l.tasks.answer(to, func(context.Context) (engine.Event, error) { return engine.Fenced{}, l.fenceOnce() })
}

// append adds a record's write to those that the caller will send. A barrier is sent later, and alone.
func (l *logs) append(writes []wire.Write, index int32, q engine.Append, to mailbox) []wire.Write {
	b := group.LogBatch(q.Record)
	b.Sign(batch.NoProducer, -1)
	issued := time.Now()
	write := wire.Write{Partition: wire.Partition{Topic: l.env.Job.LogTopic(), Index: index}, Batch: b, Done: func(o wire.Outcome) {
		pool.Put(b)
		switch {
		case o.Result == wire.Written:
			l.env.Meter.wall.hear(o.AppendTime, issued, time.Now(), l.env.Log)
			to.post(engine.Appended{Offset: o.Offset})
		case o.Result.Passing():
			to.post(engine.AppendFailed{})
		default:
			to.fail(o.Err)
		}
	}}
	if !q.Barrier {
		return append(writes, write)
	}
	// The last barrier wins, so a member that the group has dropped should not append one.
	l.tasks.answer(to, func(ctx context.Context) (engine.Event, error) {
		err := l.env.Client.Confirm(ctx, l.self)
		if err == nil {
			l.sender.Send(write)
		}
		return nil, err
	})
	return writes
}

func (l *logs) readGap(index int32, gap spec.Span, to mailbox) {
	l.tasks.answer(to, func(ctx context.Context) (engine.Event, error) {
		records, err := l.env.group().Log(ctx, index).Read(gap)
		return engine.GapRead{Records: records}, err
	})
}

// explainIncomplete ends the term with the reason why a lane's log lacks some of the member's incarnation.
func (l *logs) explainIncomplete(index int32) {
	l.tasks.run(func(ctx context.Context) error {
		latest, err := l.env.group().Definition(ctx)
		if err != nil {
			return err
		}
		if latest != nil && latest.Incarnation != l.definition.Incarnation {
			return lane.ErrOtherIncarnation
		}
		held, err := l.env.Client.Held(ctx, wire.Partition{Topic: l.env.Job.LogTopic(), Index: index})
		if err == nil && held.From == 0 && l.definition.Rebuilt { // the rebuild died before it came to this lane
			return engine.ErrRebuilding
		}
		return cmp.Or(err, l.env.Site().LostLog(index, held.From))
	})
}
