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
	err := s.client.ReadStable(ctx, output, wire.Indexes(partitions), func(chunk wire.Chunk) error { // one broker, so one call at a time
		return chunk.Each(func(record *batch.Record) error { return t.add(chunk.Partition, record.Value) })
	})
	if err != nil {
		return err
	}
	lost, repeated := t.faults()
	fmt.Fprintf(s.out, "5. Read %q back: %s records for %s distinct events; %d lost, %d repeated, %d reordered.\n",
		output, humanize.Comma(int64(t.read)), humanize.Comma(int64(s.shop.orders)), lost, repeated, t.reordered)
	if lost+repeated+t.reordered > 0 {
		return errors.New("the output is wrong, which is a bug in kdedup")
	}
	return nil
}
