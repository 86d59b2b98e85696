package rebuild

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
)

// Heirs are the lanes of a new incarnation, for [Logs.Carry]. Calls may overlap, and keep nothing that they are given.
type Heirs interface {
	// LeavesOut reports whether an id is to be forgotten.
	LeavesOut(id dedup.ID) bool
	Remember(index int32, events []dedup.Event) error
	RememberTombstone(index int32, tombstone dedup.Event) error
}

// Carried counts the ids and tombstones that were inherited: all of them, the ids that are remembered, and those left out.
type Carried struct{ Items, IDs, LeftOut int64 }

// carrier moves the items of one old lane.
type carrier struct {
	inheritance *Inheritance
	heirs       Heirs
	listing     *lane.Inventory
	events      [][]dedup.Event // by new lane
	count       Carried
	err         error
}

// Carry tells the new lanes of the ids that they inherit. It holds one commit of each old lane at a time.
// It comes after the output's ids, which are the older ones.
func (l *Logs) Carry(heirs Heirs) (sum Carried, err error) {
	h := l.inheritance
	if h == nil {
		return sum, nil
	}
	var carriers []*carrier
	for _, inventory := range h.estate.inventories {
		c := &carrier{inheritance: h, heirs: heirs, events: make([][]dedup.Event, h.heir.Lanes)}
		c.listing, err = inventory.Listing(c.take)
		if err := cmp.Or(err, c.flush()); err != nil {
			return sum, err
		}
		carriers = append(carriers, c)
	}
	err = l.cluster.Scan(h.estate.spans, func(index int32, record lane.Record) error {
		c := carriers[index]
		return errors.Join(c.listing.Read(record), c.flush())
	})
	for _, c := range carriers {
		if c.err != nil { // which is no fault of the record that was being read
			return sum, c.err
		}
	}
	if err != nil {
		return sum, err
	}
	for index, c := range carriers {
		if c.listing.Count() != h.estate.inventories[index].Count() {
			return sum, fmt.Errorf("%w: records of lane %d were deleted during the rebuild", lane.ErrLost, index)
		}
		sum = Carried{sum.Items + c.count.Items, sum.IDs + c.count.IDs, sum.LeftOut + c.count.LeftOut}
	}
	return sum, nil
}

func (c *carrier) take(item lane.Item) {
	d, source := c.inheritance.heir, item.Origin.Partition
	if c.err != nil || !c.inheritance.carries(&item) {
		return
	}
	c.count.Items++
	switch {
	case item.Tombstone:
		c.err = c.heirs.RememberTombstone(d.Home(source), item.Event)
	case c.heirs.LeavesOut(item.ID):
		c.count.LeftOut++
	case !d.IsOverused(item.ID):
		owner := d.Owner(source, item.ID)
		c.events[owner] = append(c.events[owner], item.Event)
		c.count.IDs++
	}
}

func (c *carrier) flush() error {
	for index, events := range c.events {
		if len(events) > 0 && c.err == nil {
			c.err = c.heirs.Remember(int32(index), events)
		}
		c.events[index] = events[:0]
	}
	return c.err
}
