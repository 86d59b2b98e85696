package wire

import (
	"cmp"
	"context"
	"time"
)

// retry repeats attempt while again accepts its error, and until ctx ends.
func (c *Client) retry(ctx context.Context, what task, again func(error) bool, attempt func() error) error {
	var pause Backoff
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		if !again(err) {
			return what.failed(err)
		}
		if stop := c.Wait(ctx, &pause, what.text, err); stop != nil {
			return what.interrupted(stop, err)
		}
	}
}

// Backoff gives the pauses between attempts, each twice the last. The zero value suits a broker.
type Backoff struct {
	First, Longest time.Duration

	since time.Time
	delay time.Duration
}

// Next returns the pause after one more failure.
func (b *Backoff) Next() time.Duration {
	if b.since.IsZero() {
		b.since = time.Now()
	}
	first, longest := cmp.Or(b.First, time.Millisecond), cmp.Or(b.Longest, 500*time.Millisecond)
	b.delay = min(max(2*b.delay, first), longest)
	return b.delay
}

// Waited is the time since the first call of Next.
func (b *Backoff) Waited() time.Duration { return time.Since(b.since) }

// Wait pauses before the next attempt to do something, and warns if that has been failing for long.
func (c *Client) Wait(ctx context.Context, b *Backoff, to string, cause error) error {
	c.Stir()
	delay := b.Next()
	c.warnOfWait(ctx, b.Waited(), to, cause)
	return Sleep(ctx, delay)
}

// warnOfWait says now and then what is being waited for.
func (c *Client) warnOfWait(ctx context.Context, waited time.Duration, to string, cause error) {
	const unremarkable, between = 3 * time.Second, 10 * time.Second
	c.mu.Lock()
	warn := waited > unremarkable && time.Since(c.warned) > between && ctx.Err() == nil
	if warn {
		c.warned = time.Now()
	}
	c.mu.Unlock()
	if warn {
		c.log.Warn("waiting for Kafka", "to", to, "for", waited.Round(time.Second), "cause", cause.Error())
	}
}

// Sleep returns after d, or with an error when ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}
