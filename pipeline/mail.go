package pipeline

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// mail carries claims and answers between members, through the inbox. It needs no transaction and keeps no position:
// whatever is lost is asked for again.
type mail struct {
	*session
	outbox *pool.Queue[letter]
	// Times in milliseconds:
	sending atomic.Int64 // when the write under way began, or 0
	warned  atomic.Int64
}

type letter struct {
	lane  int32
	value []byte
}

func newMail(s *session) *mail { return &mail{session: s, outbox: pool.NewQueue[letter]()} }

func (m *mail) postClaims(claims []claim.Claim) {
	for _, c := range claims {
		m.outbox.Push(letter{c.Lane, c.Encode(m.definition.Epoch)})
	}
}

func (m *mail) postAnswers(answers []claim.Answer) {
	for _, a := range answers {
		m.outbox.Push(letter{m.definition.Home(a.Partition), a.Encode(m.definition.Epoch)})
	}
}

// send writes what has gathered, one batch per lane, for all of the member's partitions together.
func (m *mail) send(ctx context.Context) error {
	for {
		letters, err := m.outbox.Drain(ctx)
		if err != nil {
			return err
		}
		began := time.Now()
		values := map[int32][][]byte{}
		for _, l := range letters {
			values[l.lane] = append(values[l.lane], l.value)
		}
		writes := wire.Writes{}
		for index, records := range values {
			writes[wire.Partition{Topic: m.config.inboxTopic(), Index: index}] = internalBatches(records)
		}
		m.sending.Store(began.UnixMilli())
		if _, err := m.client.Append(ctx, writes); err != nil {
			return err
		}
		m.sending.Store(0)
		// A few rounds per transaction are as quick as many, and cheaper.
		if err := wire.Sleep(ctx, m.committer.interval()/4-time.Since(began)); err != nil {
			return err
		}
	}
}

// stuck reports whether a silence is for want of our own letters getting out.
func (m *mail) stuck() bool {
	began := m.sending.Load()
	return began != 0 && time.Since(time.UnixMilli(began)) > firstSilence/2
}

// receive has a memory budget of its own and never waits for a worker, so held stretches cannot starve it.
func (m *mail) receive(ctx context.Context, from map[int32]int64) error {
	scratch := make([][]dedup.Event, len(m.lanes))
	return m.client.Read(ctx, wire.Reading{
		Topic: m.config.inboxTopic(), From: from, Deleted: wire.IgnoreDeleted,
		Handle: func(chunk wire.Chunk) error {
			return chunk.Each(func(record *batch.Record) error {
				message, err := claim.Parse(record.Value, scratch[chunk.Partition])
				switch {
				case err != nil:
					return group.Unreadable(wire.Partition{Topic: m.config.inboxTopic(), Index: chunk.Partition}, record.Offset, err)
				case message.Epoch != m.definition.Epoch:
				case message.Claim != nil && message.Claim.Lane == chunk.Partition:
					scratch[chunk.Partition] = message.Claim.Events
					defer m.committer.notify()
					return m.lanes[chunk.Partition].Receive(*message.Claim)
				case message.Answer != nil && m.workers[message.Answer.Partition] != nil:
					m.workers[message.Answer.Partition].hear(*message.Answer)
				}
				return nil
			})
		},
	})
}

// noteSilence says, now and then, what the output is waiting for.
func (m *mail) noteSilence(lane int, waited time.Duration) {
	const quiet, between = 5 * time.Second, 30 * time.Second
	m.meter.noteLife() // restarting this member would not help
	now, last := time.Now().UnixMilli(), m.warned.Load()
	if waited > quiet && now-last > between.Milliseconds() && m.warned.CompareAndSwap(last, now) {
		m.log.Warn("waiting for a lane on another member, which may be replaying or gone", "lane", lane, "for", waited.Round(time.Second))
	}
}
