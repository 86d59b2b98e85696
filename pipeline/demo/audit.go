package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// tally counts what is wrong with an output.
type tally struct {
	copies          []int // by order id
	next            [partitions]int
	read, reordered int
}

func (t *tally) add(partition int32, value []byte) error {
	var o order
	if err := json.Unmarshal(value, &o); err != nil || o.ID < 0 || o.ID >= len(t.copies) {
		return fmt.Errorf("the output holds a record that was never sent: %q", value)
	}
	if o.Sent < t.next[partition] {
		t.reordered++
	}
	t.copies[o.ID]++
	t.read, t.next[partition] = t.read+1, o.Sent+1
	return nil
}

func (t *tally) faults() (lost, repeated int) {
	for _, copies := range t.copies {
		lost, repeated = lost+max(1-copies, 0), repeated+max(copies-1, 0)
	}
	return lost, repeated
}

func (s *show) audit(ctx context.Context) error {
	t := tally{copies: make([]int, s.shop.orders)}
	ends, err := s.client.Offsets(ctx, output, wire.Indexes(partitions), wire.Stable)
	if err != nil {
		return err
	}
	// kfake leaves out the list of aborted transactions when a response reaches its size limit, and the killed member's
	// records would pass for committed. One partition at a time, with this much memory, stays below that limit.
	for index, end := range ends {
		err := s.client.Read(ctx, wire.Reading{
			Topic: output, From: map[int32]int64{index: 0}, Until: map[int32]int64{index: end}, Memory: 16 << 20,
			Handle: func(chunk wire.Chunk) error {
				return chunk.Each(func(record *batch.Record) error { return t.add(index, record.Value) })
			},
		})
		if err != nil {
			return err
		}
	}
	lost, repeated := t.faults()
	fmt.Fprintf(s.out, "5. Read %q back: %s records for %s distinct events; %d lost, %d repeated, %d reordered.\n",
		output, humanize.Comma(int64(t.read)), humanize.Comma(int64(s.shop.orders)), lost, repeated, t.reordered)
	if lost+repeated+t.reordered > 0 {
		return errors.New("the output is wrong, which is a bug in kdedup")
	}
	return nil
}
