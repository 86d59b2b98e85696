package audit

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/spill"
)

func (v *verification) readDeadLetters(ctx context.Context) error {
	for range v.inputs {
		v.letters = append(v.letters, v.file.NewTape())
	}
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

// sourceOf returns the input record that a dead letter stands for. Other jobs may share the topic.
func (v *verification) sourceOf(record *batch.Record) (at Position, ours bool, err error) {
	var topic, partition, offset string
	err = record.EachHeader(func(name, value []byte) {
		switch string(name) {
		case group.TopicHeader:
			topic = string(value)
		case group.PartitionHeader:
			partition = string(value)
		case group.OffsetHeader:
			offset = string(value)
		}
	})
	if err != nil || topic != v.Input {
		return at, false, err
	}
	index, badPartition := strconv.ParseUint(partition, 10, 31)
	place, badOffset := strconv.ParseUint(offset, 10, 63)
	if badPartition != nil || badOffset != nil || int(index) >= len(v.inputs) {
		return at, false, fmt.Errorf("offset %d names partition %q and offset %q, which the input cannot have: check --dead-letter",
			record.Offset, partition, offset)
	}
	return Position{int32(index), int64(place)}, true, nil
}
