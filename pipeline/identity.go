package pipeline

import (
	"fmt"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
)

// idReader applies a rule to Kafka's records, without allocating. It is for one goroutine.
type idReader struct {
	rule         *dedup.Rule
	needsHeaders bool
	record       dedup.Record
}

func newIDReader(rule *dedup.Rule) idReader {
	return idReader{rule: rule, needsHeaders: rule.NeedsHeaders()}
}

func (r *idReader) load(record *batch.Record, withHeaders bool) error {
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

func (r *idReader) appendID(dst dedup.ID, record *batch.Record) (dedup.ID, dedup.NoID, error) {
	if err := r.load(record, r.needsHeaders); err != nil {
		return dst, dedup.HasID, err
	}
	id, reason := r.rule.AppendID(dst, &r.record)
	return id, reason, nil
}
