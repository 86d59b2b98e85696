package wire

import "context"

// trail is what a cursor knows of the leader epochs behind it.
type trail struct {
	steps []step // in the order of their offsets
	// valid says that the leader of this epoch has vouched for the cursor. A leader never shortens its own log, and
	// every fetch names the epoch that it expects, so the cursor stays valid until there is another.
	valid  bool
	leader int32
}

// step says that the batches from an offset on, and perhaps some before it, were of one epoch.
type step struct {
	epoch int32
	from  int64
}

func (t *trail) extend(epoch int32, from int64) {
	const mostSteps = 64
	if len(t.steps) > 0 && t.steps[len(t.steps)-1].epoch == epoch {
		return
	}
	if len(t.steps) == mostSteps {
		t.steps = t.steps[1:]
	}
	t.steps = append(t.steps, step{epoch, from})
}

// last is the epoch of the last batch read. Failing that, it is that of the leader that vouched for the cursor,
// since none of its batches can be newer.
func (t *trail) last() int32 {
	switch {
	case len(t.steps) > 0 && t.steps[len(t.steps)-1].epoch >= 0:
		return t.steps[len(t.steps)-1].epoch
	case t.valid:
		return t.leader
	}
	return NoEpoch
}

// shared returns how far a log agrees with the trail. A log that lacks the last epochs read may have more of an
// earlier one than the trail has, and those records were never read.
func (t *trail) shared(end epochEnd) int64 {
	for _, s := range t.steps {
		if end.epoch >= 0 && s.epoch > end.epoch {
			return min(end.offset, s.from)
		}
	}
	return end.offset
}

// validate returns the cursors that may be fetched from a broker. It asks just once about those that have a new
// leader epoch, so that no partition holds up another, and ends those whose logs have diverged.
func (r *reader) validate(ctx context.Context, address string, led []*cursor, failed map[Partition]error) ([]*cursor, error) {
	if r.Diverged == nil {
		return led, nil
	}
	var queries []epochQuery
	for _, c := range led {
		if !c.trail.valid || c.trail.leader != c.epoch {
			queries = append(queries, queryFor(c.Index, c.trail.last(), c.route))
		}
	}
	if len(queries) == 0 {
		return led, nil
	}
	answers := r.client.vouch(ctx, address, r.Topic, queries)
	var valid []*cursor
	for _, c := range led {
		switch end, asked := answers[c.Index]; {
		case end.err != nil:
			failed[c.Partition] = end.err
		case asked && end.known() && c.trail.shared(end) < c.next:
			if err := r.diverge(c, c.trail.shared(end)); err != nil {
				return nil, err
			}
		default:
			c.trail.valid, c.trail.leader = true, c.epoch
			valid = append(valid, c)
		}
	}
	return valid, nil
}

// revalidate is for a cursor that was past its log's end.
func (r *reader) revalidate(ctx context.Context, c *cursor) error {
	points, err := r.client.Diverged(ctx, r.Topic, map[int32]Mark{c.Index: {Next: c.next, Epoch: c.trail.last()}})
	if at, diverged := points[c.Index]; diverged {
		return r.diverge(c, at)
	}
	return err
}

func (r *reader) diverge(c *cursor, at int64) error {
	c.stopped = true
	return r.Diverged(c.Index, at)
}
