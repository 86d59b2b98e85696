package decode

import (
	"context"
	"fmt"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// stretchBytes is how much is decompressed at a time: enough to spread the fixed costs, little enough to stay in cache.
const stretchBytes = 448 << 10

// Rules is what decoding needs to know of a group.
type Rules struct {
	Job        *spec.Job
	Definition *spec.Definition
	Rule       *identity.Rule
	// RepairedRule is that of the run which is being repaired, or nil.
	RepairedRule *identity.Rule
}

// Source is one source, and the offsets that are passed over in it.
type Source struct {
	Number int32
	// Skipped are counted as such. Done were dealt with earlier, and are not.
	Skipped, Done spec.Spans
	// Letters are dead letters that are not written yet, so that a repair must not pass over them.
	Letters spec.Spans
	// RepairUntil is the offset below which a repair reads the source again.
	RepairUntil int64
}

// Past returns the first offset from this one on that is not passed over.
func (s *Source) Past(offset int64) int64 {
	for {
		next := s.Done.Past(s.Skipped.Past(offset))
		if next == offset {
			return offset
		}
		offset = next
	}
}

// Decoder makes stretches of one source. It is for one goroutine.
type Decoder struct {
	rules     Rules
	source    Source
	reader    Reader
	repaired  *Reader // nil if that run's rule is not known
	usualSize int     // of an unpacked batch; only a hint
	scratch   batch.Record
}

// NewDecoder returns a decoder that waits for a Schema Registry which is away until ctx ends.
func NewDecoder(ctx context.Context, rules Rules, source Source) *Decoder {
	d := &Decoder{rules: rules, source: source, reader: NewReader(ctx, rules.Rule)}
	if rules.RepairedRule != nil {
		d.repaired = new(NewReader(ctx, rules.RepairedRule))
	}
	return d
}

// Unpack begins a stretch at the start of a span, of which batches are all the committed data. It ends the stretch once
// that is full, and otherwise at the span's end. The batches must stay unchanged until [Decoder.Sort] has completed it.
//
// Input that cannot be handled ends the stretch, as its fault, so that all before it is still delivered.
func (d *Decoder) Unpack(span spec.Span, batches []batch.Batch) *Stretch {
	const usualRatio = 4
	packed := 0
	for _, b := range batches {
		packed += len(b)
	}
	st := newStretch(span.From, d.rules.Definition.Lanes)
	st.data = pool.Get(min(usualRatio*packed, max(stretchBytes, d.usualSize))) // growing the buffer would copy it
	for _, b := range batches {
		own := span.Within(spec.Span{From: b.BaseOffset(), To: b.NextOffset()})
		if own.Empty() {
			continue
		}
		if len(st.data) >= stretchBytes || !d.unpackBatch(st, b, own) {
			return st
		}
		st.To = own.To
	}
	st.To = span.To
	return st
}

func (d *Decoder) unpackBatch(st *Stretch, b batch.Batch, own spec.Span) (sound bool) {
	if d.source.Past(own.From) >= own.To {
		if b.Check() == nil {
			for _, skipped := range d.source.Skipped.Within(own) {
				st.Counts.Skipped += min(int64(b.Count()), skipped.To-skipped.From)
			}
		}
		return true
	}
	before := len(st.data)
	var err error
	if st.data, err = b.Unpack(st.data); err != nil {
		st.Fault = d.unreadable(b, own.From, err)
		return false
	}
	d.usualSize = len(st.data) - before
	st.batches = append(st.batches, unpacked{b, len(st.data)})
	return true
}

func (d *Decoder) unreadable(b batch.Batch, from int64, cause error) error {
	rest := spec.SkipOf(d.source.Number, spec.Span{From: from, To: b.NextOffset()})
	return fmt.Errorf("%s: %w\nto go on without its events, pass --skip %v", d.rules.Job.Source(d.source.Number), b.Describe(cause), rest)
}
