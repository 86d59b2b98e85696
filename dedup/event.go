package dedup

import (
	"fmt"

	"github.com/kdedup/kdedup/dedup/internal/exact"
)

// Origin is where a record stands in its stream. Offsets below -1 suit records that came before the stream began.
type Origin struct {
	Partition int32
	Offset    int64
}

// Event is what a [Store] needs to know of a record.
type Event struct {
	ID     ID
	Time   int64
	Origin Origin
	// Since, unless it is zero, says that kept events of the same partition with a lower offset do not count
	// against this one. It comes from [Store.Since].
	Since int64
	// Withdrawn says that the record will not be delivered. It is no duplicate, and is not remembered.
	// If an earlier call has kept it, that no longer counts.
	Withdrawn bool
}

// Verdict says whether an event is a duplicate and, if so, of which kept one.
type Verdict struct {
	Duplicate bool
	Original  Origin
}

func (e *Event) entry() exact.Entry {
	return exact.Entry{ID: e.ID, Time: e.Time, Partition: e.Origin.Partition, Offset: e.Origin.Offset, Withdrawn: e.Withdrawn}
}

func (e *Event) check() error {
	if len(e.ID) == 0 || len(e.ID) > MaxIDLen {
		return fmt.Errorf("an id of %d bytes is not between 1 and %d: make ids with AppendID or a Rule", len(e.ID), MaxIDLen)
	}
	return nil
}

// AppendEvents appends events to dst in a compact form, for a store in another process.
func AppendEvents(dst []byte, events []Event) []byte {
	var coder exact.Coder
	for i := range events {
		entry := events[i].entry()
		entry.Since = events[i].Since
		dst = coder.Append(dst, &entry)
	}
	return dst
}

// ParseEvents appends to dst the events of one call of [AppendEvents]. Their ids point into src.
func ParseEvents(dst []Event, src []byte) ([]Event, error) {
	err := eachEvent(src, func(e Event, _ bool) error {
		dst = append(dst, e)
		return e.check()
	})
	return dst, err
}

func eachEvent(src []byte, visit func(e Event, tombstone bool) error) (err error) {
	var coder exact.Coder
	var e exact.Entry
	for len(src) > 0 && err == nil {
		if src, err = coder.Next(src, &e); err == nil {
			err = visit(Event{ID: e.ID, Time: e.Time, Origin: Origin{e.Partition, e.Offset}, Since: e.Since, Withdrawn: e.Withdrawn}, e.Tombstone)
		}
	}
	return err
}
