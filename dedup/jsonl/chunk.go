package jsonl

import (
	"bytes"
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"

	"github.com/kdedup/kdedup/dedup"
)

// chunkSize is small enough that a chunk is still in the processor's cache when it is written.
const chunkSize = 512 << 10

// chunk is a run of whole lines from one input, or the fault that ended the reading.
type chunk struct {
	// Set by the reader.
	source source
	data   []byte // ends in a newline; the decider cuts it down to the kept lines
	err    error

	// Set by identify, which then closes identified.
	lines      []line
	ids        dedup.ID // of all lines, one after another
	identified chan struct{}

	// Set by the decider while no line has had an id, so that the run may yet be refused.
	doubtful bool

	weight int64 // taken from the pool's budget
}

// source is where a chunk's lines came from.
type source struct {
	input      *Input
	fromUTF16  bool
	fromValues bool // so its lines are not the input's
	separates  bool // so a line of several objects becomes several lines
}

// place names the input's line, or value, of this number.
func (s source) place(number int64) string {
	if s.fromValues {
		return fmt.Sprintf("%s, value %d", s.input.Name, number)
	}
	return fmt.Sprintf("%s:%d", s.input.Name, number)
}

type line struct {
	end   int32 // in data, past the newline
	idLen uint8
	noID  dedup.NoID
	blank bool
	// joined says that in the input it is on the same line as the one before.
	joined bool
}

func (c *chunk) identify(rule *dedup.Rule) {
	defer close(c.identified)
	c.findIDs(rule)
	if c.source.separates && c.mayHoldJoined(rule) {
		c.separate(rule)
	}
}

func (c *chunk) findIDs(rule *dedup.Rule) {
	c.lines, c.ids = c.lines[:0], c.ids[:0]
	reader, record, end := rule.NewReader(), new(dedup.Record), 0
	for text := range bytes.Lines(c.data) {
		end += len(text)
		l := line{end: int32(end), blank: isBlank(text)}
		if !l.blank {
			start := len(c.ids)
			record.Value = withoutEnding(text)
			c.ids, l.noID, _ = reader.AppendID(c.ids, record) // which fails only for a schema
			l.idLen = uint8(len(c.ids) - start)
		}
		c.lines = append(c.lines, l)
	}
}

const space = " \t\r\n"

func isBlank(text []byte) bool {
	return text[0] <= ' ' && len(bytes.TrimLeft(text, space)) == 0
}

func withoutEnding(text []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r"))
}

// chunkPool recycles chunks, and bounds how many are in use and how much they hold.
type chunkPool struct {
	free   chan *chunk
	budget *semaphore.Weighted // cap(free) × chunkSize
}

// get waits for room for a chunk of at least size bytes. One that exceeds the budget takes all of
// it, so huge lines pass one at a time.
func (p *chunkPool) get(ctx context.Context, size int) (*chunk, error) {
	size = max(size, chunkSize)
	weight := int64(min(size, cap(p.free)*chunkSize))
	if err := p.budget.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	var old chunk
	select {
	case c := <-p.free:
		old = *c
	default:
	}
	if cap(old.data) < size {
		old.data = make([]byte, 0, size)
	}
	return &chunk{data: old.data[:0], lines: old.lines[:0], ids: old.ids[:0], identified: make(chan struct{}), weight: weight}, nil
}

func (p *chunkPool) put(c *chunk) {
	weight := c.weight
	if cap(c.data) == chunkSize {
		p.free <- c
	}
	p.budget.Release(weight)
}
