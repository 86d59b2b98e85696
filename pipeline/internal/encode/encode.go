// Package encode turns records, once they have their fates, into batches for their destinations.
package encode

import (
	"strconv"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Load is records of one source that go into one batch.
type Load struct {
	// Input and Source say where they were.
	Input  string
	Source int32
	Parts  [][]decode.Record
	// Size bounds their size before compression, as [Size] counts it. Limit is the destination's.
	Size, Limit int
}

// Size bounds what a record of a topic takes in a batch before compression.
func Size(r *decode.Record, input string) int {
	const framing, headers = 21, 256
	if r.Fate == spec.Keep {
		return framing + len(r.Body)
	}
	return framing + len(r.Body) + headers + len(input)
}

// Batch compresses the records into a pooled batch, which still needs [batch.Batch.Sign].
func (l *Load) Batch() batch.Batch {
	var builder batch.Builder
	var annotated []byte
	builder.Reserve(l.Size)
	for _, part := range l.Parts {
		for i := range part {
			r := &part[i]
			body := r.Body
			if r.Fate != spec.Keep {
				annotated = l.annotate(annotated[:0], r)
				body = annotated
			}
			builder.Add(r.Time, body, r.Codec)
		}
	}
	return builder.Finish(l.Limit)
}

// annotate appends a record's body with headers that say where it was, and why it is not in the output.
func (l *Load) annotate(dst []byte, r *decode.Record) []byte {
	headers := []string{
		spec.TopicHeader, l.Input,
		spec.PartitionHeader, strconv.Itoa(int(l.Source)),
		spec.OffsetHeader, strconv.FormatInt(spec.InKafka(r.Offset), 10),
	}
	if r.Fate == spec.DeadLetter {
		return batch.AppendWithHeaders(dst, r.Body, append(headers, spec.ReasonHeader, r.Reason)...)
	}
	return batch.AppendWithHeaders(dst, r.Body, append(headers, spec.ReasonHeader, "duplicate", spec.KeptHeader, spec.Place(r.Original))...)
}
