package plan

import (
	"errors"
	"math"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

const (
	// Lease is how long a lane's owner may send after it has issued a write to the log that counted.
	Lease = 5 * time.Second
	// Transit is the longest that a request is taken to be on its way. The connection's settings enforce it.
	Transit = 10 * time.Second
	// Quiet is how long after a barrier an earlier owner's requests may still arrive.
	Quiet = Lease + Transit
)

// ErrOvertaken reports a destination that holds more of a stream than the plan has. The lane has a newer owner.
var ErrOvertaken = errors.New("a destination holds records that a newer owner of the lane has planned")

// Finding is what a look has shown of a stream.
type Finding struct {
	Note
	// Unsure counts the undelivered records that may have arrived all the same, in offsets that have been deleted.
	Unsure int64
	// Repeated counts the stream's records that the target holds twice, and Foreign the records of other writers.
	Repeated, Foreign int64
}

// Find reads a sight of a stream's target, from the stream's Offset on.
// Only the producer's own numbers are evidence: offsets that have gone may have been anyone's.
func (p *Progress) Find(stream int, sight spec.Sight) (Finding, error) {
	s, undelivered := &p.Streams[stream], p.Undelivered(stream)
	f := Finding{Note: Note{Stream: stream, Offset: sight.End, LastTime: s.LastTime}}
	next, deleted := s.Offset, int64(0)
	for _, b := range sight.Batches {
		size := b.To - b.From
		deleted += max(b.From-next, 0)
		next = b.To
		switch {
		case b.Producer != s.Producer:
			f.Foreign += size
		case b.Epoch > s.Epoch:
			return f, ErrOvertaken
		case b.Epoch < s.Epoch:
			f.Repeated += size
		default:
			first := distance(s.Sequence(), b.Sequence)
			f.Repeated += min(max(f.Count-first, 0), size)
			if first+size > f.Count {
				jumped := max(first-f.Count, 0) // so many of the deleted offsets were the stream's own
				f.Count, deleted = first+size, max(deleted-jumped, 0)
			}
		}
	}
	if f.Count > undelivered {
		return f, ErrOvertaken
	}
	if f.Count > 0 {
		f.LastTime = max(p.Oldest(), 1) // the batch's own is at least that
	}
	f.Unsure = min(deleted+max(sight.End-next, 0), undelivered-f.Count)
	return f, nil
}

// distance returns how far one sequence lies past another, which may be on the other side of the wrap.
func distance(from, to int32) int64 { return int64((to - from) << 1 >> 1) }

// Oldest returns the lowest timestamp that an undelivered record may have.
func (p *Progress) Oldest() int64 {
	oldest := int64(math.MaxInt64)
	for _, step := range p.Steps {
		if len(step.Runs) > 0 {
			oldest = min(oldest, step.Oldest)
		}
	}
	return oldest
}

// Forgettable reports whether the broker may forget a stream's producer, and so take a stale batch for a new one.
// It does that by the records' own timestamps, by default once they are a day old.
func (p *Progress) Forgettable(stream int, now time.Time) bool {
	recent, last := now.Add(-time.Hour).UnixMilli(), p.Streams[stream].LastTime
	return (last != 0 && last < recent) || p.Oldest() < recent
}
