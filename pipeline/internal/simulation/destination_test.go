package simulation

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/engine"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// copied is a record as a destination holds it.
type copied struct {
	*record
	// reason and kept are the headers of those names, in a side topic.
	reason, kept string
}

// stored is a batch of a destination.
type stored struct {
	spec.Seen
	records []copied // none if it is another writer's
	size    int      // without compression
	newest  int64
	// transaction is set if version 1 wrote it.
	transaction *transaction
	// before is what the broker knew of the producer until this batch.
	before producerState

	// For the checker:
	in           *destination
	sent, landed time.Duration
	erased       bool
	// horizon is the time up to which the group was free to forget ids when the batch was sent.
	horizon int64
	// definition is its sender's, unless that was version 1.
	definition *spec.Definition
}

func (b *stored) count() int64 { return b.To - b.From }

func (b *stored) nextSequence() int32 { return int32((int64(b.Sequence) + b.count()) & math.MaxInt32) }

func (b *stored) String() string {
	return fmt.Sprintf("[producer %d epoch %d sequence %d at %d: %v]", b.Producer, b.Epoch, b.Sequence, b.From, b.records)
}

// unpack reads a signed batch, and checks that its records are the input's.
func unpack(b batch.Batch, in *input, fate spec.Fate) (*stored, error) {
	s := &stored{size: batch.HeaderSize}
	s.To, s.Producer, s.Epoch, s.Sequence = int64(b.Count()), b.ProducerID(), b.ProducerEpoch(), b.BaseSequence()
	if b.Transactional() || b.Control() {
		return nil, errors.New("a batch is transactional")
	}
	return s, b.Each(0, func(r *batch.Record) error {
		headers := map[string]string{}
		if err := r.EachHeader(func(name, value []byte) { headers[string(name)] = string(value) }); err != nil {
			return err
		}
		serial, err := strconv.Atoi(headers[serialHeader])
		if err != nil {
			return err
		}
		c := copied{in.all[serial], headers[spec.ReasonHeader], headers[spec.KeptHeader]}
		if r.Time != c.time || !bytes.Equal(r.Body, c.wantedBody(fate)) {
			return fmt.Errorf("%v is sent as %q at time %d", c, r.Body, r.Time)
		}
		s.records, s.size, s.newest = append(s.records, c), s.size+len(r.Body), max(s.newest, r.Time)
		return nil
	})
}

func (c copied) wantedBody(fate spec.Fate) []byte {
	if fate == spec.Keep {
		return c.body
	}
	headers := []string{
		spec.TopicHeader, inputTopic.Name, spec.PartitionHeader, fmt.Sprint(c.Partition),
		spec.OffsetHeader, fmt.Sprint(c.at), spec.ReasonHeader, c.reason,
	}
	if fate == spec.Drop {
		headers = append(headers, spec.KeptHeader, c.kept)
	}
	return batch.AppendWithHeaders(nil, c.body, headers...)
}

// producerState is what a partition's leader remembers of a producer.
type producerState struct {
	last      []*stored // at most five, all of one epoch
	forgotten bool
}

// destination is one partition of the output or of a side topic, with Kafka's rules.
type destination struct {
	chance   *chance
	name     string
	fate     spec.Fate
	settings *spec.Destination

	batches    []*stored
	replicated int // how many of them are
	stalled    bool
	leader     int // its epoch
	producers  map[int64]producerState
	// waiters are called whenever more is replicated or the leader changes, until they return true.
	waiters []func() bool
}

func (d *destination) endOf(count int) int64 {
	if count == 0 {
		return 0
	}
	return d.batches[count-1].To
}

func (d *destination) end() int64 { return d.endOf(len(d.batches)) }

func (d *destination) highWatermark() int64 { return d.endOf(d.replicated) }

func (d *destination) await(done func() bool) {
	if !done() {
		d.waiters = append(d.waiters, done)
	}
}

func (d *destination) notify() {
	waiters := d.waiters
	d.waiters = nil
	for _, done := range waiters {
		d.await(done)
	}
}

// refusal says why the topic's settings refuse a batch, or is nil.
func (d *destination) refusal(b *stored) error {
	now := d.chance.wall().UnixMilli()
	for _, r := range b.records {
		if r.key == "" && d.settings.NeedsKeys {
			return errors.New("INVALID_RECORD")
		}
		if now-r.time > d.settings.Before || r.time-now > d.settings.After {
			return errors.New("INVALID_TIMESTAMP")
		}
	}
	if b.size > d.settings.BatchBytes {
		return errors.New("MESSAGE_TOO_LARGE")
	}
	return nil
}

// produce has the broker's checks, in the broker's order. answer is called once.
func (d *destination) produce(b *stored, answer func(engine.Sent)) {
	c, state := d.chance, d.producers[b.Producer]
	known := len(state.last) > 0 && !state.forgotten
	repeat := slices.IndexFunc(state.last, func(l *stored) bool {
		return l.Epoch == b.Epoch && l.Sequence == b.Sequence && l.count() == b.count()
	})
	switch cause := d.refusal(b); {
	case cause != nil:
		c.reachIf(d.holds(b.records[0].record), repeatRefused)
		answer(engine.Sent{Outcome: engine.Rejected, Cause: cause})
	case known && repeat >= 0:
		c.reach(repeatAcknowledged)
		d.acknowledge(state.last[repeat], answer)
	case known && !follows(b, state.last[len(state.last)-1]), !known && d.end() == 0 && b.Sequence != 0:
		c.reach(sequenceRefused)
		answer(engine.Sent{Outcome: engine.OutOfOrder})
	default:
		c.reachIf(state.forgotten, producerForgotten)
		c.reachIf(b.nextSequence() < b.Sequence, sequenceWrapped)
		b.before = state
		if !known || state.last[0].Epoch != b.Epoch {
			state.last = nil
		}
		d.producers[b.Producer] = producerState{last: append(slices.Clone(state.last[max(len(state.last)-4, 0):]), b)}
		d.append(b)
		d.acknowledge(b, answer)
	}
}

func (d *destination) holds(r *record) bool {
	return slices.ContainsFunc(d.batches, func(b *stored) bool { return slices.Contains(b.records, copied{record: r}) })
}

func follows(b, last *stored) bool {
	return (b.Epoch > last.Epoch && b.Sequence == 0) || (b.Epoch == last.Epoch && b.Sequence == last.nextSequence())
}

func (d *destination) append(b *stored) {
	c := d.chance
	b.Span, b.landed = spec.Span{From: d.end(), To: d.end() + b.count()}, c.now
	b.in, d.batches = d, append(d.batches, b)
	c.logf("%s appends %v", d.name, b)
	if !d.stalled && c.strikes(elections, 6) {
		d.stall()
	}
	c.after(c.moment(), d.replicate)
	if c.strikes(backfill, 2) || c.strikes(strays, 1) {
		c.after(c.upTo(pick(c, 5*ms, time.Second)), d.forget)
	}
	if c.strikes(erasure, 3) {
		c.after(c.upTo(pick(c, 20*ms, 5*time.Second)), d.erase)
	}
}

// appendForeign appends records of a writer that is not the group.
func (d *destination) appendForeign(count int64) {
	d.append(&stored{Seen: spec.Seen{Span: spec.Span{To: count}, Producer: -1, Epoch: -1, Sequence: -1}})
}

// acknowledge answers once a batch is replicated.
func (d *destination) acknowledge(b *stored, answer func(engine.Sent)) {
	const timeout = 8 * time.Second
	leader, answered := d.leader, false
	once := func(e engine.Sent) {
		if !answered {
			answered = true
			answer(e)
		}
	}
	d.await(func() bool {
		if d.leader != leader {
			once(engine.Sent{Outcome: engine.Failed})
		} else if d.highWatermark() >= b.To {
			once(engine.Sent{Outcome: engine.Written, Offset: b.From})
		}
		return answered
	})
	d.chance.after(timeout, func() { once(engine.Sent{Outcome: engine.Failed}) })
}

func (d *destination) replicate() {
	if !d.stalled {
		d.replicated = len(d.batches)
		d.notify()
	}
}

func (d *destination) stall() {
	c := d.chance
	d.stalled = true
	c.after(c.upTo(pick(c, 50*ms, 3*time.Second, 40*time.Second)), func() {
		if c.oneIn(2) {
			d.elect()
		}
		d.stalled = false
		d.replicate()
	})
}

// elect makes a new leader, which may lack batches that are not replicated, and may remember what the old one forgot.
func (d *destination) elect() {
	d.leader++
	for len(d.batches) > d.replicated && !d.chance.oneIn(4) {
		lost := d.batches[len(d.batches)-1]
		d.batches, d.producers[lost.Producer] = d.batches[:len(d.batches)-1], lost.before
		d.chance.logf("%s loses %v", d.name, lost)
		d.chance.reach(tailTruncated)
	}
	if d.chance.oneIn(2) {
		for id, state := range d.producers {
			d.producers[id] = producerState{last: state.last}
		}
	}
	d.notify()
}

// forget expires producers by the timestamps of their last batches.
func (d *destination) forget() {
	for id, state := range d.producers {
		if len(state.last) > 0 && state.last[len(state.last)-1].newest < d.chance.wall().Add(-day).UnixMilli() {
			d.producers[id] = producerState{state.last, true}
		}
	}
}

// erase deletes all that is replicated, as retention does, or some of it, as compaction does.
// The checker still sees those batches, as a consumer may have.
func (d *destination) erase() {
	all := d.chance.oneIn(2)
	for _, b := range d.batches[:d.replicated] {
		b.erased = b.erased || all || d.chance.oneIn(2)
	}
}

// look does what wire.Client.Look does.
func (d *destination) look(from int64, answer func(spec.Sight)) {
	leader, end := d.leader, d.end()
	d.chance.reachIf(end > d.highWatermark(), lookAwaitedTail)
	d.await(func() bool {
		if leader != d.leader {
			d.chance.reachIf(d.end() < end, lookBegunAgain)
			d.look(from, answer)
			return true
		}
		if d.highWatermark() < end {
			return false
		}
		sight := spec.Sight{End: end}
		for _, b := range d.batches {
			if b.To > from && b.From < end && !b.erased {
				sight.Batches = append(sight.Batches, b.Seen)
				d.chance.reachIf(b.Producer >= 0 && b.nextSequence() < b.Sequence, lookSpannedWrap)
			}
		}
		answer(sight)
		return true
	})
}

// delivered returns the batches that hold the group's records for a consumer.
func (d *destination) delivered() []*stored {
	return slices.DeleteFunc(slices.Clone(d.batches), func(b *stored) bool { return len(b.records) == 0 || !b.transaction.visible() })
}
