package workload

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Scope says where copies are looked for. Its values are those of --scope.
type Scope string

// The two scopes.
const (
	TopicScope     Scope = "topic"
	PartitionScope Scope = "partition"
)

// Rules are the settings under which an output was deduplicated.
type Rules struct {
	Scope  Scope
	Window time.Duration // zero is forever
}

// Check reads an output with [ReadCommitted] and judges it against everything
// sent so far. Call it once the whole input has been handled: what is still on
// its way counts as lost. The error is about reading; faults are in the report.
//
// Where the contract lets either copy win, so does the check.
func (w *Workload) Check(ctx context.Context, output string, rules Rules) (Report, error) {
	return w.CheckUpTo(ctx, output, rules, nil)
}

// CheckUpTo is Check for a run that stopped early, having handled so many committed
// records of each input partition. The rest count as not sent.
func (w *Workload) CheckUpTo(ctx context.Context, output string, rules Rules, handled []int64) (Report, error) {
	if rules.Scope != TopicScope && rules.Scope != PartitionScope {
		return Report{}, fmt.Errorf("scope is %q, want topic or partition", rules.Scope)
	}
	if err := w.Err(); err != nil {
		return Report{}, fmt.Errorf("the input is unknown after a failed send: %w", err)
	}
	c := newChecker(w.snapshot(), rules)
	c.handled = handled
	if err := ReadCommitted(ctx, w.brokers, output, c.observe); err != nil {
		return Report{}, err
	}
	return c.finish(), nil
}

type checker struct {
	stream *stream
	rules  Rules
	report Report

	handled []int64 // by partition; nil is everything

	kept bitset
	// nextKept chains each original to its kept copies. Zero ends a chain:
	// record 0 is never a copy.
	nextKept []uint32
	previous map[int32]int // the last sequence number read from each partition
	want     kgo.Record
}

func newChecker(s *stream, rules Rules) *checker {
	return &checker{
		stream:   s,
		rules:    rules,
		kept:     newBitset(s.sent),
		nextKept: make([]uint32, s.sent),
		previous: map[int32]int{},
	}
}

// observe takes the next record of one of the output's partitions.
func (c *checker) observe(r *kgo.Record) {
	c.report.Output++
	seq, ok := Sequence(r)
	fault := func(kind *Faults, what string) {
		kind.add(func() string { return fmt.Sprintf("output %d:%d %s", r.Partition, r.Offset, what) })
	}
	switch {
	case !ok:
		fault(&c.report.Foreign, "has no sequence number")
		return
	case seq >= c.stream.sent:
		fault(&c.report.Foreign, fmt.Sprintf("is record %d, which was never sent", seq))
		return
	case c.stream.aborted(seq):
		fault(&c.report.Foreign, fmt.Sprintf("is %s, which was aborted", c.describe(seq)))
		return
	case c.kept.has(seq):
		fault(&c.report.Repeated, fmt.Sprintf("is %s once more", c.describe(seq)))
		return
	}

	c.stream.fill(&c.want, seq)
	if parts := differences(r, &c.want); parts != nil {
		fault(&c.report.Altered, fmt.Sprintf("differs from %s in %s", c.describe(seq), strings.Join(parts, ", ")))
	}
	if previous := c.previous[r.Partition]; seq < previous {
		fault(&c.report.Reordered, fmt.Sprintf("is record %d, after record %d", seq, previous))
	}
	c.previous[r.Partition] = seq

	original := c.stream.original(seq)
	for rival := range c.keptRivals(seq, original) {
		fault(&c.report.Repeated, fmt.Sprintf("is %s, but %s was kept too", c.describe(seq), c.describe(rival)))
		break
	}
	c.kept.add(seq)
	if seq != original {
		c.nextKept[seq], c.nextKept[original] = c.nextKept[original], uint32(seq)
	}
}

// finish judges the records that the output does not hold.
func (c *checker) finish() Report {
	events, left := newBitset(c.stream.sent), slices.Clone(c.handled)
	for seq := range c.stream.sent {
		if c.stream.aborted(seq) {
			continue
		}
		original := c.stream.original(seq)
		if left != nil {
			partition := c.stream.partition(seq, original)
			if left[partition]--; left[partition] < 0 {
				if c.kept.has(seq) {
					c.report.Foreign.add(func() string { return c.describe(seq) + " is past what was handled" })
				}
				continue
			}
		}
		c.report.Input++
		if !events.has(original) {
			events.add(original)
			c.report.Events++
		}
		if !c.kept.has(seq) {
			c.judgeDrop(seq, original)
		}
	}
	return c.report
}

func (c *checker) judgeDrop(seq, original int) {
	partition := c.stream.partition(seq, original)
	kind := &c.report.Lost
	for rival := range c.keptRivals(seq, original) {
		if rival < seq || c.stream.partition(rival, original) != partition {
			return
		}
		kind = &c.report.Displaced
	}
	kind.add(func() string { return c.describe(seq) })
}

// keptRivals yields the kept records that seq would be a duplicate of.
func (c *checker) keptRivals(seq, original int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for other := original; ; {
			if c.kept.has(other) && c.collide(seq, other, original) && !yield(other) {
				return
			}
			if other = int(c.nextKept[other]); other == 0 {
				return
			}
		}
	}
}

// collide reports whether two records of one event are in scope and in the window.
func (c *checker) collide(a, b, original int) bool {
	if c.rules.Scope == PartitionScope && c.stream.partition(a, original) != c.stream.partition(b, original) {
		return false
	}
	apart := time.Duration(c.stream.millis(a)-c.stream.millis(b)) * time.Millisecond
	return c.rules.Window == 0 || apart.Abs() < c.rules.Window
}

func (c *checker) describe(seq int) string {
	original := c.stream.original(seq)
	d := newDice(c.stream.spec.Seed, forEvent, original)
	id := appendEvent(nil, d, MinValueSize)[idStart:idEnd]
	return fmt.Sprintf("record %d (id %s, partition %d, timestamp %d)",
		seq, id, c.stream.partition(seq, original), c.stream.millis(seq))
}

// differences names the parts in which two records differ.
func differences(got, want *kgo.Record) (parts []string) {
	note := func(same bool, part string) {
		if !same {
			parts = append(parts, part)
		}
	}
	note(sameBytes(got.Key, want.Key), "key")
	note(sameBytes(got.Value, want.Value), "value")
	note(slices.EqualFunc(got.Headers, want.Headers, sameHeader), "headers")
	note(got.Timestamp.Equal(want.Timestamp), "timestamp")
	note(got.Partition == want.Partition, "partition")
	return parts
}

// sameBytes tells null from empty.
func sameBytes(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }

func sameHeader(a, b kgo.RecordHeader) bool { return a.Key == b.Key && sameBytes(a.Value, b.Value) }

type bitset []uint64

func newBitset(size int) bitset { return make(bitset, (size+63)/64) }

func (b bitset) has(i int) bool { return b[i/64]&(1<<(i%64)) != 0 }

func (b bitset) add(i int) { b[i/64] |= 1 << (i % 64) }
