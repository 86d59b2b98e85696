package cluster

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kdedup/kdedup/integration/internal/await"
)

// Offsets has an offset for each partition of a topic. One that is left out is 0.
type Offsets map[int32]int64

// Sum adds up the partitions' offsets.
func (o Offsets) Sum() int64 {
	var sum int64
	for _, offset := range o {
		sum += offset
	}
	return sum
}

// Reached reports whether every partition is at or past its goal.
func (o Offsets) Reached(goal Offsets) bool {
	for partition, offset := range goal {
		if o[partition] < offset {
			return false
		}
	}
	return true
}

// Starts returns a topic's log start offsets.
func (c *Client) Starts(topic string) Offsets {
	c.t.Helper()
	return c.list(c.admin.ListStartOffsets, topic)
}

// Ends returns a topic's high watermarks.
func (c *Client) Ends(topic string) Offsets {
	c.t.Helper()
	return c.list(c.admin.ListEndOffsets, topic)
}

// Stable returns how far a read_committed consumer can read a topic.
func (c *Client) Stable(topic string) Offsets {
	c.t.Helper()
	return c.list(c.admin.ListCommittedOffsets, topic)
}

// AwaitStable waits for the end of the transactions that are open in a topic. Markers arrive a moment after a commit or abort returns.
func (c *Client) AwaitStable(topic string) {
	c.t.Helper()
	c.awaitStableUpTo(topic, c.Ends(topic))
}

func (c *Client) awaitStableUpTo(topic string, ends Offsets) {
	c.t.Helper()
	await.Until(c.t, "the transactions in "+topic+" to end", func() error {
		if stable := c.Stable(topic); !stable.Reached(ends) {
			return fmt.Errorf("it is stable up to %v of %v", stable, ends)
		}
		return nil
	})
}

// list retries, since a new partition has no leader at first.
func (c *Client) list(lister func(context.Context, ...string) (kadm.ListedOffsets, error), topic string) Offsets {
	c.t.Helper()
	offsets := Offsets{}
	await.Until(c.t, "the offsets of "+topic, func() error {
		listed, err := lister(c.context(), topic)
		if err != nil {
			return err
		}
		clear(offsets)
		listed.Each(func(o kadm.ListedOffset) { offsets[o.Partition] = o.Offset })
		return listed.Error()
	})
	return offsets
}
