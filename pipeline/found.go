package pipeline

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// checkNewGroup refuses to make a group that would repeat or mangle records, and finds where it would start.
func (m *member) checkNewGroup(ctx context.Context, input topic) (err error) {
	if err := m.checkInternalTopicsUnused(ctx); err != nil {
		return err
	}
	if err := m.checkOutputUnused(ctx, input); err != nil {
		return err
	}
	if !m.config.Start.given {
		committed, err := m.client.Committed(ctx, m.config.Group, input.Name, wire.Indexes(input.Partitions), false)
		if err != nil {
			return err
		}
		if len(committed) > 0 {
			return fmt.Errorf("group %q has offsets for topic %q, but no state in %q: that topic was deleted, or the group is another program's\n"+
				"to go on from those offsets, run kdedup rebuild with the same flags; to copy everything again, pass --start earliest",
				m.config.Group, input.Name, m.config.logTopic())
		}
	}
	if m.starts, err = m.config.Start.offsets(ctx, m.client, input.Topic); err != nil {
		return err
	}
	return m.sample(ctx, input.Topic, m.starts)
}

// firstRecords visits the first committed record of each partition of a topic, if that exists. Visits may overlap.
func (m *member) firstRecords(ctx context.Context, name string, visit func(wire.Partition, *batch.Record) error) (wire.Topic, error) {
	t, err := m.client.Topic(ctx, name)
	if errors.Is(err, wire.ErrNoTopic) {
		return t, nil
	} else if err != nil {
		return t, err
	}
	return t, m.client.ReadStable(ctx, name, wire.Indexes(t.Partitions), func(chunk wire.Chunk) error {
		return chunk.Each(func(record *batch.Record) error {
			if err := visit(wire.Partition{Topic: name, Index: chunk.Partition}, record); err != nil {
				return err
			}
			return wire.ErrEnough
		})
	})
}

func (m *member) checkInternalTopicsUnused(ctx context.Context) error {
	log, err := m.firstRecords(ctx, m.config.logTopic(), func(p wire.Partition, record *batch.Record) error {
		if _, err := lane.DefinitionIn(record.Value); err != nil {
			return group.Unreadable(p, record.Offset, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if log.Partitions > 0 {
		if held, err := m.client.Held(ctx, wire.Partition{Topic: log.Name}); err != nil {
			return err
		} else if held.From > 0 {
			return m.lostLog(0, held.From)
		}
	}
	_, err = m.firstRecords(ctx, m.config.inboxTopic(), func(p wire.Partition, record *batch.Record) error {
		if _, err := claim.Parse(record.Value, nil); err != nil {
			return group.Unreadable(p, record.Offset, err)
		}
		return nil
	})
	return err
}

func (m *member) checkOutputUnused(ctx context.Context, input topic) error {
	var used atomic.Bool
	output, err := m.firstRecords(ctx, m.config.Output, func(wire.Partition, *batch.Record) error {
		used.Store(true)
		return nil
	})
	switch {
	case err != nil:
		return err
	case output.Partitions > 0 && output.Partitions < input.Partitions:
		return m.tooFewPartitions(output, input.Partitions)
	case used.Load() && !m.config.Append:
		return fmt.Errorf("the output topic %q holds records, and group %q is new, so it could repeat them\n"+
			"to count them as delivered, run kdedup rebuild with the same flags; to write after them all the same, pass --append",
			output.Name, m.config.Group)
	}
	return nil
}

// awaitDefinition makes a new group if this member runs lane 0, and otherwise waits for the one that does.
func (s *session) awaitDefinition(ctx context.Context) error {
	founder := len(s.run) > 0 && s.run[0] == 0
	if founder { // an earlier founder's transaction may have committed, unseen behind an open one
		barriers, err := s.appendBarriers(ctx, s.run[:1])
		if err == nil {
			err = s.awaitStable(ctx, barriers)
		}
		if err != nil {
			return err
		}
	}
	for {
		found, err := s.group.Definition(ctx)
		switch {
		case err != nil:
			return err
		case found != nil:
			return s.accept(ctx, found)
		case founder:
			return s.found(ctx)
		}
		if err := wire.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// found makes the group.
func (s *session) found(ctx context.Context) error {
	d, positions := s.newEpoch(), map[int32]lane.Position{}
	offsets := map[wire.Partition]wire.Committed{}
	d.Start = s.starts
	for index, offset := range s.starts {
		positions[index] = lane.Position{Next: offset}
		offsets[s.inputPartition(index)] = group.Mirror(d.Epoch, positions[index])
	}
	if _, err := s.beginEpoch(ctx, d, d.Lanes, positions, offsets, false); err != nil {
		return err
	}
	s.log.Info("made a new group", "group", d.Group, "lanes", d.Lanes, "scope", d.Scope())
	return nil
}

func (m *member) newEpoch() *lane.Definition {
	d := m.wanted
	d.Epoch = 1 + rand.Int64N(1<<52)
	return &d
}

// beginEpoch writes a first snapshot to so many logs in one transaction, and makes the definition the member's.
func (s *session) beginEpoch(ctx context.Context, d *lane.Definition, logs int32, positions map[int32]lane.Position, offsets map[wire.Partition]wire.Committed, rebuilding bool) (wire.Written, error) {
	writes := wire.Writes{}
	for index := range logs {
		writes[s.logPartition(index)] = internalBatches(lane.Found(*d, index, positions, rebuilding))
		offsets[s.logPartition(index)] = wire.Committed{Metadata: group.DescribeHolding(d.Epoch, dedup.Holding{})}
	}
	written, err := s.transact(ctx, writes, offsets)
	if err == nil {
		s.define(d)
	}
	return written, err
}
