package wire

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kdedup/kdedup/pipeline/internal/pool"
)

// Reading describes a read_committed read of some partitions of one topic.
type Reading struct {
	Topic string
	From  map[int32]int64
	// Until, if set, ends each partition once a chunk reaches this offset. Read returns when all have ended.
	Until map[int32]int64
	// Handle gets each partition's chunks in order, and must release them. Calls for different partitions may overlap.
	// It may return ErrEnough to end the partition.
	Handle func(Chunk) error
	// Memory bounds the bytes that are fetched and not yet released. It has a small default. A client of a [Crowd]
	// takes its portion of that.
	Memory int
	// Rank, if set, orders the partitions when a response cannot hold them all. The lowest comes first.
	Rank func(partition int32) int64
	// Deleted, if set, is asked about offsets that were deleted before they were read. If it returns nil, reading goes on past them.
	Deleted func(partition int32, gone Span) error
	// Diverged, if set, is told that a partition has lost what it held from an offset on, though that has been read.
	// The call comes in order with Handle's, before any chunk of what the partition holds instead, and ends the
	// partition. See [Client.Diverged].
	Diverged func(partition int32, at int64) error
	// Epochs gives, for Diverged, the leader epoch of each partition's last batch before From, where that is known.
	Epochs map[int32]int32
	// Progress, if set, is told how many of the offsets up to Until have been fetched. Calls may overlap.
	Progress func(done, total int64)
}

// ErrEnough is for [Reading.Handle].
var ErrEnough = errors.New("enough")

// cursor is a partition's place in a read. While it is out, it belongs to one broker's loop.
type cursor struct {
	Partition
	route
	next    int64
	trail   trail
	served  time.Time // when it last got data, or had none to get
	out     bool
	stopped bool
}

type reader struct {
	Reading
	client *Client
	budget *pool.Budget
	group  *errgroup.Group

	mu      sync.Mutex
	cursors []*cursor
	loops   map[string]chan struct{} // the brokers that have one; a signal ends its rest

	timeouts atomic.Int32 // each halves the next fetch

	done  atomic.Int64
	total int64
}

// Read fetches until ctx ends, Handle fails, or every partition has ended.
// Each broker gets one request at a time, for all the partitions that it leads.
func (c *Client) Read(ctx context.Context, reading Reading) error {
	reading.Memory = cmp.Or(reading.Memory, 4<<20)
	r := &reader{Reading: reading, client: c, loops: map[string]chan struct{}{}}
	r.budget = pool.NewVaryingBudget(r.memory)
	for index, from := range reading.From {
		if until, bounded := reading.Until[index]; !bounded || from < until {
			at := &cursor{Partition: Partition{reading.Topic, index}, next: from, served: time.Now()}
			if epoch, known := reading.Epochs[index]; known {
				at.trail.extend(epoch, from)
			}
			r.cursors = append(r.cursors, at)
			r.total += until - from
		}
	}
	r.group, ctx = errgroup.WithContext(ctx)
	r.checkOut(ctx, nobody)
	return r.group.Wait()
}

func (r *reader) memory() int { return r.client.Portion(r.Memory) }

// ReadPartition reads one partition over a span, as [Client.Read] does. The last chunk may pass the span's end.
func (c *Client) ReadPartition(ctx context.Context, p Partition, span Span, handle func(Chunk) error) error {
	return c.Read(ctx, Reading{
		Topic: p.Topic, From: map[int32]int64{p.Index: span.From}, Until: map[int32]int64{p.Index: span.To}, Handle: handle,
	})
}

// ReadStable reads what the partitions hold now, up to their first open transaction, while retention may be deleting it.
func (c *Client) ReadStable(ctx context.Context, topic string, indexes []int32, handle func(Chunk) error) (err error) {
	reading := Reading{Topic: topic, Handle: handle, Deleted: IgnoreDeleted}
	if reading.From, err = c.Offsets(ctx, topic, indexes, Start); err != nil {
		return err
	}
	if reading.Until, err = c.Offsets(ctx, topic, indexes, Stable); err != nil {
		return err
	}
	return c.Read(ctx, reading)
}

// IgnoreDeleted is for [Reading.Deleted].
func IgnoreDeleted(int32, Span) error { return nil }

// nobody is no broker's address. The empty address stands for the partitions that have no leader.
const nobody = "-"

// checkOut returns the cursors that a broker leads, and starts loops for the leaders of the others.
// If there are none, the broker's loop must end.
func (r *reader) checkOut(ctx context.Context, address string) (led []*cursor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.cursors {
		if c.out {
			continue
		}
		c.route = r.client.route(c.Partition)
		switch {
		case c.address == address:
			c.out, led = true, append(led, c)
		case r.loops[c.address] == nil:
			leader, wake := c.address, make(chan struct{}, 1)
			r.loops[leader] = wake
			r.group.Go(func() error { return r.loop(ctx, leader, wake) })
		default:
			pool.Signal(r.loops[c.address])
		}
	}
	if len(led) == 0 {
		delete(r.loops, address)
	}
	return led
}

func (r *reader) checkIn(led []*cursor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range led {
		c.out = false
	}
	r.cursors = slices.DeleteFunc(r.cursors, func(c *cursor) bool { return !c.out && c.stopped })
}

func (r *reader) loop(ctx context.Context, address string, wake chan struct{}) error {
	what := task{kmsg.Fetch, "read"}
	var pause Backoff
	for {
		if err := r.budget.Wait(ctx); err != nil {
			return err
		}
		led := r.checkOut(ctx, address)
		if len(led) == 0 {
			return nil
		}
		failed := map[Partition]error{}
		if address == "" {
			failed[led[0].Partition] = kerr.LeaderNotAvailable
		} else if err := r.advance(ctx, address, led, failed, wake); err != nil {
			return err
		}
		r.checkIn(led)
		err := r.client.triage(ctx, failed)
		switch {
		case err == nil:
			pause = Backoff{}
		case !worthRepeating(err):
			return what.failed(err)
		default:
			if err := r.client.Wait(ctx, &pause, what.text, err); err != nil {
				return err
			}
		}
	}
}

// advance makes one fetch for the cursors that are valid under their leader.
func (r *reader) advance(ctx context.Context, address string, led []*cursor, failed map[Partition]error, wake chan struct{}) error {
	valid, err := r.validate(ctx, address, led, failed)
	if err != nil || len(valid) == 0 {
		return err
	}
	if r.Until != nil || len(valid) < len(led) || !r.client.pulse.resting() {
		return r.fetch(ctx, address, valid, failed)
	}
	return r.rest(ctx, address, valid, failed, wake)
}

// rest leaves the waiting to the crowd's vigil. One last fetch covers the time until that has taken it up.
func (r *reader) rest(ctx context.Context, address string, led []*cursor, failed map[Partition]error, wake chan struct{}) error {
	withdraw := r.client.vigil.enrol(address, &sleeper{r.request(led).Topics[0], wake})
	defer withdraw()
	if err := r.fetch(ctx, address, led, failed); err != nil || len(failed) > 0 {
		return err
	}
	stirred := r.client.pulse.rest()
	if stirred == nil {
		return nil
	}
	select {
	case <-wake:
	case <-stirred:
	case <-ctx.Done():
	}
	return ctx.Err()
}
