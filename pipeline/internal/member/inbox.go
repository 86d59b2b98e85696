package member

import (
	"context"
	"sync"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/engine"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// inbox carries claims and answers between members. It keeps no position: whatever is lost is asked for again.
type inbox struct {
	env        Env
	tasks      *tasks
	definition *spec.Definition
	sender     *wire.Sender

	mu     sync.Mutex
	queues []inboxQueue // by lane
	unsent bool         // whether some queue may be ready to send
}

// inboxQueue is the messages for one lane. One batch is in flight at a time, since claims count only in order.
type inboxQueue struct {
	messages [][]byte
	batches  []batch.Batch
	inFlight bool
	since    time.Time // when the first batch was first sent
}

func newInbox(env Env, tasks *tasks, d *spec.Definition) *inbox {
	return &inbox{env: env, tasks: tasks, definition: d, sender: env.Client.NewSender(tasks.ctx), queues: make([]inboxQueue, d.Lanes)}
}

// add queues a message until the next flush. A repeat is left out if the first may not have got out yet.
func (b *inbox) add(lane int32, message []byte, repeat bool) {
	const stuck = 500 * time.Millisecond
	b.mu.Lock()
	defer b.mu.Unlock()
	q := &b.queues[lane]
	if !repeat || len(q.batches) == 0 || time.Since(q.since) < stuck {
		q.messages, b.unsent = append(q.messages, message), true
	}
}

func (b *inbox) flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.unsent {
		return
	}
	b.unsent = false
	var writes []wire.Write
	for lane := range b.queues {
		if next := b.queues[lane].next(); next != nil {
			to := wire.Partition{Topic: b.env.Job.InboxTopic(), Index: int32(lane)}
			writes = append(writes, wire.Write{Partition: to, Batch: next, Done: func(o wire.Outcome) { b.done(lane, o) }})
		}
	}
	if len(writes) > 0 {
		b.sender.Send(writes...)
	}
}

// next returns the batch to send now, or nil.
func (q *inboxQueue) next() batch.Batch {
	if len(q.batches) == 0 && len(q.messages) > 0 {
		q.since = time.Now()
		q.batches, q.messages = batch.OfValues(q.messages, q.since.UnixMilli(), spec.InternalBatchLimit), nil
	}
	if q.inFlight || len(q.batches) == 0 {
		return nil
	}
	q.inFlight = true
	q.batches[0].Sign(batch.NoProducer, -1)
	return q.batches[0]
}

func (b *inbox) done(lane int, o wire.Outcome) {
	if o.Result != wire.Written && !o.Result.Passing() {
		b.tasks.fail(o.Err)
		return
	}
	b.mu.Lock()
	q := &b.queues[lane]
	if o.Result == wire.Written {
		pool.Put(q.batches[0])
		q.batches = q.batches[1:]
	}
	q.inFlight, b.unsent = false, true
	b.mu.Unlock()
	b.flush()
}

// receive has a memory budget of its own and never waits for a source, so stretches that are held cannot starve it.
func (b *inbox) receive(ctx context.Context, from map[int32]int64, lanes *lanes) error {
	topic, scratch := b.env.Job.InboxTopic(), make([][]dedup.Event, b.definition.Lanes)
	handle := func(chunk wire.Chunk) error {
		index := chunk.Partition
		return chunk.Each(func(record *batch.Record) error {
			message, err := claim.Parse(record.Value, scratch[index])
			switch {
			case err != nil:
				return group.Unreadable(wire.Partition{Topic: topic, Index: index}, record.Offset, err)
			case message.Incarnation != b.definition.Incarnation:
			case message.Claim != nil:
				scratch[index] = message.Claim.Events
				lanes.byIndex[index].handle(engine.Claimed{Claim: *message.Claim})
			case message.Answer != nil:
				lanes.byIndex[index].mailbox.post(engine.Answered{Answer: *message.Answer})
			}
			return nil
		})
	}
	return b.env.Client.Read(ctx, wire.Reading{Topic: topic, From: from, Deleted: wire.IgnoreDeleted, Handle: handle})
}
