package wire

import (
	"context"
	"fmt"
	"time"
)

// retry repeats attempt while again accepts its error, and until ctx ends.
func (c *Client) retry(ctx context.Context, what task, again func(error) bool, attempt func() error) error {
	for pause := (backoff{}); ; {
		err := attempt()
		if err == nil {
			return nil
		}
		if !again(err) {
			return what.failed(err)
		}
		if stop := c.wait(ctx, &pause, what, err); stop != nil {
			return fmt.Errorf("%s: %w, after %w", what.text, stop, err)
		}
	}
}

// backoff starts very short, because the usual reason to wait is the last transaction's markers.
type backoff struct {
	since time.Time
	delay time.Duration
}

// wait pauses before the next attempt, and says now and then what is being waited for.
func (c *Client) wait(ctx context.Context, b *backoff, what task, cause error) error {
	const longest, quiet, between = 500 * time.Millisecond, 3 * time.Second, 10 * time.Second
	if b.since.IsZero() {
		b.since = time.Now()
	}
	b.delay = min(max(b.delay*3/2, time.Millisecond), longest)
	c.mu.Lock()
	warn := time.Since(b.since) > quiet && time.Since(c.warned) > between && ctx.Err() == nil
	if warn {
		c.warned = time.Now()
	}
	c.mu.Unlock()
	if warn {
		c.log.Warn("waiting for Kafka", "to", what.text, "for", time.Since(b.since).Round(time.Second), "cause", cause.Error())
	}
	return Sleep(ctx, b.delay)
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

// Linger returns a context that ends a grace period after ctx does.
func Linger(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return lingering, func() {
		stop()
		cancel()
	}
}
