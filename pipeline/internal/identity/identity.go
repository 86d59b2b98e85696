// Package identity applies an id rule to Kafka's records.
package identity

import (
	"context"
	"fmt"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
)

// Reader does not allocate. It is for one goroutine.
type Reader struct {
	reader                    *dedup.Reader
	needsHeaders, hasRegistry bool
	record                    dedup.Record
}

// NewReader returns a reader for a rule. It waits for a Schema Registry that is away until ctx ends.
func NewReader(ctx context.Context, rule *Rule) *Reader {
	return &Reader{
		reader:       rule.NewReader(&schemas{ctx: ctx, registry: rule.registry, known: map[dedup.SchemaID]answer{}}),
		needsHeaders: rule.NeedsHeaders(), hasRegistry: rule.registry != nil,
	}
}

func (r *Reader) load(record *batch.Record, withHeaders bool) error {
	r.record.Key, r.record.Value, r.record.Headers = record.Key, record.Value, r.record.Headers[:0]
	if !withHeaders {
		return nil
	}
	err := record.EachHeader(func(name, value []byte) {
		r.record.Headers = append(r.record.Headers, dedup.Header{Name: name, Value: value})
	})
	if err != nil {
		return fmt.Errorf("its headers are %w", err)
	}
	return nil
}

// AppendID is [dedup.Reader.AppendID]. A record whose headers are malformed is an error.
func (r *Reader) AppendID(dst dedup.ID, record *batch.Record) (dedup.ID, dedup.NoID, error) {
	if err := r.load(record, r.needsHeaders); err != nil {
		return dst, dedup.HasID, err
	}
	return r.reader.AppendID(dst, &r.record)
}

// Spell is [dedup.Reader.Spell].
func (r *Reader) Spell(record *batch.Record, withPayload bool) ([]string, error) {
	if err := r.load(record, r.needsHeaders); err != nil {
		return nil, err
	}
	return r.reader.Spell(&r.record, withPayload)
}

// Unset is [dedup.Reader.Unset].
func (r *Reader) Unset(record *batch.Record) bool {
	return r.load(record, r.needsHeaders) == nil && r.reader.Unset(&r.record)
}
