package wire

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Sender makes one attempt at each write, and never a second: only the caller can know whether that is safe.
// It queues by broker, so one that is away holds up no other. It is safe for concurrent use.
//
// Before it reports a passing failure, other than a lease's end, it pauses and refreshes the partition's route.
// So the caller may try again at once.
type Sender struct {
	ctx    context.Context
	client *Client

	mu      sync.Mutex
	queues  map[string]*queue // by address
	pauses  map[Partition]Backoff
	lookups map[string]*lookup // by topic
}

// NewSender returns a sender that works until ctx ends. It then resets the connections of the requests in flight,
// and need not call Done any more.
func (c *Client) NewSender(ctx context.Context) *Sender {
	return &Sender{
		ctx: ctx, client: c,
		queues: map[string]*queue{}, pauses: map[Partition]Backoff{}, lookups: map[string]*lookup{},
	}
}

// Client returns the one that the sender belongs to.
func (s *Sender) Client() *Client { return s.client }

// Send queues writes, and does not block. Those of one call share a request to each broker.
// Writes to one partition keep no order among themselves.
func (s *Sender) Send(writes ...Write) {
	s.client.Stir()
	if unrouted := s.enqueue(writes); len(unrouted) > 0 {
		go s.findLeaders(unrouted, time.Now())
	}
}

// enqueue returns the writes whose leaders are not known.
func (s *Sender) enqueue(writes []Write) (unrouted []Write) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range writes {
		if address := s.client.Leader(w.Partition); address != "" {
			s.queueFor(address).add(w)
		} else {
			unrouted = append(unrouted, w)
		}
	}
	for _, q := range s.queues {
		s.dispatch(q)
	}
	return unrouted
}

func (s *Sender) queueFor(address string) *queue {
	if s.queues[address] == nil {
		s.queues[address] = &queue{address: address}
	}
	return s.queues[address]
}

// findLeaders spares the first write to a topic a failure. If the look-up fails for good, settle says so.
func (s *Sender) findLeaders(writes []Write, since time.Time) {
	for _, w := range writes {
		_ = s.reroute(w.Partition.Topic, since)
	}
	for _, w := range s.enqueue(writes) {
		s.settle(w, failure(Unsent, w.Partition, kerr.LeaderNotAvailable))
	}
}

// dispatch begins the requests that are due, and sets the timer for one that is not. The caller holds mu.
func (s *Sender) dispatch(q *queue) {
	for len(q.writes) > 0 && s.ctx.Err() == nil {
		now := time.Now()
		delay, possible := q.delay(now)
		if !possible {
			return
		}
		if delay > 0 {
			s.dispatchAfter(q, delay)
			return
		}
		go s.request(q, q.begin(now), now)
	}
}

func (s *Sender) dispatchAfter(q *queue, delay time.Duration) {
	if q.timerSet {
		return
	}
	q.timerSet = true
	if q.timer != nil {
		q.timer.Reset(delay)
		return
	}
	q.timer = time.AfterFunc(delay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		q.timerSet = false
		s.dispatch(q)
	})
}

func (s *Sender) request(q *queue, writes []Write, began time.Time) {
	writes = slices.DeleteFunc(writes, func(w Write) bool {
		allowed := w.allowed()
		if !allowed {
			s.settle(w, failure(Unsent, w.Partition, errLeaseOver))
		}
		return !allowed
	})
	var outcomes []Outcome
	if len(writes) > 0 {
		outcomes = s.client.produce(s.ctx, q.address, writes)
	}

	s.mu.Lock()
	q.end(began, time.Now(), len(outcomes) > 0 && outcomes[0].Result == Written)
	var stranded []Write
	var silence *unansweredError
	if len(outcomes) > 0 && errors.As(outcomes[0].Err, &silence) && !errors.Is(silence, errLeaseOver) {
		stranded = q.drain() // they would wait out a timeout of their own, though their leader may have moved
	}
	for i, outcome := range outcomes {
		if outcome.Result == Written {
			delete(s.pauses, writes[i].Partition)
		}
	}
	s.dispatch(q)
	s.mu.Unlock()

	for i, outcome := range outcomes {
		s.settle(writes[i], outcome)
	}
	for _, w := range stranded {
		s.settle(w, failure(Unsent, w.Partition, silence))
	}
}

// settle reports an outcome, at once unless another attempt needs a pause and a fresh route.
func (s *Sender) settle(w Write, outcome Outcome) {
	if !outcome.Result.Passing() || errors.Is(outcome.Err, errLeaseOver) {
		w.Done(outcome)
		return
	}
	failedAt := time.Now()
	s.mu.Lock()
	pause := s.pauses[w.Partition]
	delay := pause.Next()
	s.pauses[w.Partition] = pause
	s.mu.Unlock()
	go func() {
		s.client.warnOfWait(s.ctx, pause.Waited(), writing.text, outcome.Err)
		if Sleep(s.ctx, delay) != nil {
			return
		}
		if err := s.reroute(w.Partition.Topic, failedAt); err != nil {
			outcome = failure(Fatal, w.Partition, err)
		}
		w.Done(outcome)
	}()
}

// lookup is the last refresh of one topic's routes.
type lookup struct {
	mu    sync.Mutex
	began time.Time
	err   error
}

// reroute makes sure that a topic's routes were asked for after a time. Writes that fail together share one request.
func (s *Sender) reroute(topic string, since time.Time) error {
	s.mu.Lock()
	last := s.lookups[topic]
	if last == nil {
		last = &lookup{}
		s.lookups[topic] = last
	}
	s.mu.Unlock()

	last.mu.Lock()
	defer last.mu.Unlock()
	if last.began.Before(since) {
		last.began = time.Now()
		last.err = s.client.reroute(s.ctx, topic)
	}
	return last.err
}
