package audit

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/provision"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/spill"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

func (v *verification) readDeadLetters(ctx context.Context) error {
	for range v.inputs {
		v.letters = append(v.letters, v.file.NewTape())
	}
	v.lettersEnd = make([]int64, len(v.inputs))
	topic := v.deadLetters
	if topic == nil {
		return nil
	}
	if slices.ContainsFunc(topic.ranges, func(r Range) bool { return r.From > 0 }) {
		v.Logger.Warn("dead letters have been deleted; their input records count as lost unless --since leaves them out", "topic", topic.name)
	}
	var mu sync.Mutex
	sorter := v.space.NewSorter()
	defer sorter.Close()
	note := func(record *batch.Record) error {
		at, ours, err := v.sourceOf(record)
		if ours {
			v.lettersEnd[at.Partition] = max(v.lettersEnd[at.Partition], at.Offset+1)
			sorter.Add(spill.AppendNumbers(nil, int64(at.Partition), at.Offset))
		}
		return err
	}
	advance := v.stage("reading "+topic.name, topic.offsets())
	err := topic.read(ctx, func(st stretch) error {
		mu.Lock()
		defer mu.Unlock()
		for _, b := range st.batches {
			if err := st.each(b, note); err != nil {
				return fmt.Errorf("partition %d of topic %q: %w", st.partition, topic.name, err)
			}
		}
		advance(st.To - st.From)
		return nil
	})
	for sorted := spill.Merge(sorter); sorted.Peek() != nil; {
		fields := spill.Fields(sorted.Next())
		tape := v.letters[fields.Number()]
		tape.Append(fields)
	}
	return err
}

// mayAwaitLetter reports whether a record that is in neither topic may be a dead letter that is still on its way.
// The output does not wait for those, but a partition's dead letters arrive in order. Any record may become one if
// its id is overused, which is allowed for where the group's position bounds the doubt.
func (p *pair) mayAwaitLetter(r *row) bool {
	_, bounded := p.group.positions[p.partition]
	return p.deadLetters != nil && (bounded || r.has(isSuspect)) && r.offset >= p.lettersEnd[p.partition]
}

// mayRefuse returns a test for the records that an output may refuse. It errs towards yes.
func (c cluster) mayRefuse(ctx context.Context, output string) (func(*batch.Record) bool, error) {
	limits, err := provision.Site{Client: c.Client, Job: &spec.Job{Output: output}}.Limits(ctx)
	if wire.Forbidden(err) {
		return func(*batch.Record) bool { return true }, nil
	}
	to := limits[spec.Keep]
	return func(r *batch.Record) bool {
		age := c.now - r.Time
		mistimed := r.Time != batch.NoTime && (age > to.Before/2 || -age > to.After/2)
		return mistimed || batch.HeaderSize+len(r.Body) > to.BatchBytes/2 || (to.NeedsKeys && r.Key == nil)
	}, err
}

// sourceOf returns the input record that a dead letter stands for. Other jobs may share the topic.
func (v *verification) sourceOf(record *batch.Record) (at Position, ours bool, err error) {
	topic, origin, named := decode.Provenance(record)
	if topic != v.Input {
		return at, false, nil
	}
	if !named || origin.Partition < 0 || origin.Offset < 0 || int(origin.Partition) >= len(v.inputs) {
		return at, false, fmt.Errorf("offset %d names a partition or an offset that the input cannot have: check --dead-letter", record.Offset)
	}
	return Position(origin), true, nil
}
