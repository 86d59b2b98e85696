package decode

import (
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// refusal says why a destination is sure to refuse a record, or is empty.
// Knowing that before the record is decided keeps it from using up its id. A close call is left to the broker.
func refusal(to *spec.Destination, r *batch.Record, codec batch.Codec, wall int64) string {
	const skew = 60_000
	switch {
	case to.NeedsKeys && r.Key == nil:
		return "refused_null_key"
	case r.Time > 0 && (r.Time-wall-skew > to.After || wall-r.Time-skew > to.Before):
		return "refused_timestamp"
	case len(r.Body) > to.BatchBytes && to.Compression == "uncompressed", !batch.FitsAlone(r.Body, codec, to.BatchBytes):
		return "refused_too_large"
	}
	return ""
}
