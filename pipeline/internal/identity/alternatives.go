package identity

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
)

// AlternativesCheck is [dedup.AlternativesCheck] for Kafka's records. It is safe for concurrent use.
type AlternativesCheck struct {
	done atomic.Bool // so that the rest of a long read takes no lock

	mu     sync.Mutex
	reader *Reader
	check  *dedup.AlternativesCheck
}

// CheckAlternatives returns a check that has seen no record. It waits for a Schema Registry as [NewReader] does.
func CheckAlternatives(ctx context.Context, rule *Rule) *AlternativesCheck {
	reader := NewReader(ctx, rule)
	return &AlternativesCheck{reader: reader, check: reader.reader.CheckAlternatives()}
}

// Add looks at a record. It ignores tombstones, and records that have no id or cannot be read.
func (c *AlternativesCheck) Add(record *batch.Record) {
	if c.done.Load() || record.Value == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reader.load(record, c.reader.needsHeaders) == nil {
		c.check.Add(&c.reader.record)
	}
	c.done.Store(c.check.Done())
}

// Warn logs the check's warning, if it has one.
func (c *AlternativesCheck) Warn(log *slog.Logger) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if warning := c.check.Warning(); warning != "" {
		log.Warn(warning)
	}
}
