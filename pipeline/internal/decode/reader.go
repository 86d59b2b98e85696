// Package decode turns Kafka's batches into records, ids and times. It keeps nothing from one call to the next,
// so any goroutine can decode any part of the input.
package decode

import (
	"context"
	"fmt"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Reader says what a record is to the deduplicator. It is for one goroutine.
type Reader struct {
	// IDs applies the rule, and can also list a record's fields and spell its id.
	IDs *identity.Reader
}

// NewReader returns a reader for a rule. It waits for a Schema Registry that is away until ctx ends.
func NewReader(ctx context.Context, rule *identity.Rule) Reader {
	return Reader{identity.NewReader(ctx, rule)}
}

// Reading is a record as an event. The event's ID is nil for a tombstone, and for a record with no id.
type Reading struct {
	dedup.Event
	Tombstone bool
	NoID      dedup.NoID
}

// Read reads a record of a partition. It appends the id to ids, and returns those too.
func (r Reader) Read(ids dedup.ID, partition int32, record *batch.Record) (Reading, dedup.ID, error) {
	reading := Reading{Tombstone: record.Value == nil}
	reading.Time, reading.Origin = EventTime(record.Time), dedup.Origin{Partition: partition, Offset: record.Offset}
	if reading.Tombstone {
		return reading, ids, nil
	}
	grown, reason, err := r.IDs.AppendID(ids, record)
	if err != nil || reason != dedup.HasID {
		reading.NoID = reason
		return reading, ids, err
	}
	reading.ID = grown[len(ids):]
	return reading, grown, nil
}

// Disown takes away an id that the group's definition lists as overused.
func (reading *Reading) Disown(d *spec.Definition) {
	if len(d.Overused) > 0 && d.IsOverused(reading.ID) {
		reading.ID, reading.NoID = nil, dedup.NoIDOverused
	}
}

// NameByContent gives a record that has no id one that is made of all that a copy keeps of it.
// A repair needs that to tell whether the output holds the record.
func (reading *Reading) NameByContent(ids dedup.ID, record *batch.Record) dedup.ID {
	grown := dedup.AppendID(ids, fmt.Appendf(nil, "\x00kdedup: a record with no id, at %d: %s", record.Time, record.Body))
	reading.ID = grown[len(ids):]
	return grown
}
