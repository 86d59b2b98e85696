package wire

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kdedup/kdedup/pipeline/security"
)

const (
	// restAfter is how long a client of a crowd must have read and written no record before it rests.
	restAfter = 5 * time.Second
	// beat spaces the moments at which resting clients wake. Waking the process costs more than most of their work.
	beat = 500 * time.Millisecond
	// behindFor is how long a client counts as having a backlog after a fetch has left records behind.
	behindFor = 5 * time.Second
	// leastPortion lets a job go on however many others have a backlog, and whatever those hold.
	leastPortion = 1 << 20
)

// Crowd is the clients of the jobs of one process. They share connections, divide their memory among those that have
// a backlog, and rest while they have nothing to do. Each keeps its own view of its topics, so one's faults are not
// another's. It is safe for concurrent use.
type Crowd struct {
	began     time.Time
	restAfter time.Duration

	mu     sync.Mutex
	links  []*link
	pulses []*pulse
}

// link is the way to some brokers under one identity.
type link struct {
	secured security.Config
	vigil   *vigil
}

// NewCrowd returns one with no clients.
func NewCrowd() *Crowd { return &Crowd{began: time.Now(), restAfter: restAfter} }

// Connect is the function [Connect], for one more client of the crowd.
func (crowd *Crowd) Connect(ctx context.Context, brokers []string, secured security.Config, log *slog.Logger) (*Client, error) {
	shared, err := crowd.vigilFor(secured)
	if err != nil {
		return nil, err
	}
	c := newClient(shared.client.dialer, brokers, log)
	c.transport, c.vigil = shared.client.transport, shared
	c.pulse = &pulse{crowd: crowd}
	c.Stir()
	if err := c.greetAny(ctx, brokers); err != nil {
		return nil, err
	}
	crowd.mu.Lock()
	defer crowd.mu.Unlock()
	c.pulse.phase = time.Duration(len(crowd.pulses)) * beat
	crowd.pulses = append(crowd.pulses, c.pulse)
	return c, nil
}

// vigilFor need not tell clusters apart, since connections are kept by address.
func (crowd *Crowd) vigilFor(secured security.Config) (*vigil, error) {
	crowd.mu.Lock()
	defer crowd.mu.Unlock()
	for _, l := range crowd.links {
		if reflect.DeepEqual(l.secured, secured) {
			return l.vigil, nil
		}
	}
	dialer, err := security.NewDialer(secured)
	if err != nil {
		return nil, err
	}
	l := &link{secured, newVigil(newClient(dialer, nil, slog.New(slog.DiscardHandler)))}
	crowd.links = append(crowd.links, l)
	return l.vigil, nil
}

// Close closes the connections, once no client is in use.
func (crowd *Crowd) Close() {
	for _, l := range crowd.links {
		l.vigil.close()
	}
}

// pulse is how busy a client of a crowd is. A client that is alone has none, and never rests.
type pulse struct {
	crowd *Crowd
	// phase spreads the clients over the beats, or each would need a connection at the same moment.
	phase time.Duration
	// These are durations since the crowd began, which keeps them monotonic.
	stirred, behindUntil atomic.Int64

	mu    sync.Mutex
	woken chan struct{} // closed at the next stir; nil if nobody waits
}

func (p *pulse) now() int64 { return int64(time.Since(p.crowd.began)) }

func (p *pulse) resting() bool {
	return p != nil && p.now()-p.stirred.Load() >= int64(p.crowd.restAfter)
}

func (p *pulse) behind() bool { return p.now() < p.behindUntil.Load() }

func (p *pulse) noteBehind() {
	if p != nil {
		p.behindUntil.Store(p.now() + int64(behindFor))
	}
}

// rest returns a channel that is closed when the rest ends, or nil if there is none.
func (p *pulse) rest() <-chan struct{} {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.resting() {
		return nil
	}
	if p.woken == nil {
		p.woken = make(chan struct{})
	}
	return p.woken
}

// Stir ends the client's rest, or puts it off. Reading a record, writing one, and any failure do so by themselves.
func (c *Client) Stir() {
	p := c.pulse
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stirred.Store(p.now())
	if p.woken != nil {
		close(p.woken)
		p.woken = nil
	}
}

// Doze is [Sleep] for the usual time or, while the client rests, for up to the longest.
func (c *Client) Doze(ctx context.Context, usual, longest time.Duration) error {
	woken := c.pulse.rest()
	if woken == nil || longest <= usual {
		return Sleep(ctx, usual)
	}
	timer := time.NewTimer(longest - (time.Duration(c.pulse.now())+c.pulse.phase)%longest)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-woken:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Portion returns how much of a memory budget of the whole process this client's job may use now.
func (c *Client) Portion(budget int) int {
	if c.pulse == nil {
		return budget
	}
	crowd := c.pulse.crowd
	crowd.mu.Lock()
	defer crowd.mu.Unlock()
	claimants := 1
	for _, other := range crowd.pulses {
		if other != c.pulse && other.behind() {
			claimants++
		}
	}
	return max(budget/claimants, min(budget, leastPortion))
}
