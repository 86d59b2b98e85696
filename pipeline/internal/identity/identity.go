// Package identity applies an id rule to Kafka's records.
package identity

import (
	"fmt"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
)

// Reader does not allocate. It is for one goroutine.
type Reader struct {
	rule         *dedup.Rule
	needsHeaders bool
	record       dedup.Record
}

// NewReader returns a reader for a rule.
func NewReader(rule *dedup.Rule) *Reader {
	return &Reader{rule: rule, needsHeaders: rule.NeedsHeaders()}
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

// AppendID is [dedup.Rule.AppendID]. A record whose headers are malformed is an error.
func (r *Reader) AppendID(dst dedup.ID, record *batch.Record) (dedup.ID, dedup.NoID, error) {
	if err := r.load(record, r.needsHeaders); err != nil {
		return dst, dedup.HasID, err
	}
	id, reason := r.rule.AppendID(dst, &r.record)
	return id, reason, nil
}

// Fields is [dedup.Fields].
func (r *Reader) Fields(record *batch.Record) ([]string, error) {
	if err := r.load(record, true); err != nil {
		return nil, err
	}
	return dedup.Fields(&r.record), nil
}

// Spell is [dedup.Rule.Spell].
func (r *Reader) Spell(record *batch.Record, withPayload bool) ([]string, error) {
	err := r.load(record, r.needsHeaders)
	return r.rule.Spell(&r.record, withPayload), err
}
