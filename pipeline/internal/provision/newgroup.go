package provision

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// checkNewGroup refuses to make a group that would repeat or mangle records, and returns where it would start.
func (s Site) checkNewGroup(ctx context.Context, input Topic, perPartition bool) (map[int32]int64, error) {
	if err := s.checkInternalTopicsUnused(ctx); err != nil {
		return nil, err
	}
	if err := s.checkOutputUnused(ctx, input); err != nil {
		return nil, err
	}
	if err := s.checkOffsetsUnused(ctx, input); err != nil {
		return nil, err
	}
	starts, err := StartOffsets(ctx, s.Client, s.Job.Start, input.Topic)
	if err != nil {
		return nil, err
	}
	for source, offset := range starts {
		if err := s.Job.CheckOffset(source, offset); err != nil {
			return nil, err
		}
	}
	return starts, s.sampleInput(ctx, input, starts, perPartition)
}

// noteShortOutput says so if the output keeps records for less than the window, since the log is then the only place
// that has all the ids.
func (s Site) noteShortOutput(ctx context.Context) error {
	output, err := s.Describe(ctx, s.Job.Output)
	if err != nil {
		return err
	}
	if kept := output.retention(); kept > 0 && kept < s.Job.Window.Milliseconds() {
		s.Log.Info("the window is longer than the output keeps records, so only the group's log has the older ids, "+
			"and a rebuild after its loss or for another --id would lack them; to avoid that, raise the output's retention.ms",
			"window", dedup.FormatWindow(s.Job.Window), "topic", output.Name,
			"retention", dedup.FormatWindow(time.Duration(kept)*time.Millisecond))
	}
	return nil
}

// firstRecords visits the first committed record of each partition of a topic, if that exists. Visits may overlap.
func (s Site) firstRecords(ctx context.Context, name string, visit func(wire.Partition, *batch.Record) error) (wire.Topic, error) {
	t, err := s.Client.Topic(ctx, name)
	if errors.Is(err, wire.ErrNoTopic) {
		return t, nil
	} else if err != nil {
		return t, err
	}
	return t, s.Client.ReadStable(ctx, name, wire.Indexes(t.Partitions), func(chunk wire.Chunk) error {
		return chunk.Each(func(record *batch.Record) error {
			if err := visit(wire.Partition{Topic: name, Index: chunk.Partition}, record); err != nil {
				return err
			}
			return wire.ErrEnough
		})
	})
}

// checkInternalTopicsUnused refuses a stranger's records. It allows ours, since a member that died before it could
// make the group leaves barriers in the log and probes in the inbox.
func (s Site) checkInternalTopicsUnused(ctx context.Context) error {
	log, err := s.firstRecords(ctx, s.Job.LogTopic(), func(p wire.Partition, record *batch.Record) error {
		if err := lane.Check(record.Value); err != nil {
			return group.Unreadable(p, record.Offset, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if log.Partitions > 0 {
		held, err := s.Client.Held(ctx, wire.Partition{Topic: log.Name})
		if err != nil {
			return err
		}
		if held.From > 0 {
			return s.LostLog(0, held.From)
		}
	}
	_, err = s.firstRecords(ctx, s.Job.InboxTopic(), func(p wire.Partition, record *batch.Record) error {
		if _, err := claim.Parse(record.Value, nil); err != nil {
			return group.Unreadable(p, record.Offset, err)
		}
		return nil
	})
	return err
}

func (s Site) checkOutputUnused(ctx context.Context, input Topic) error {
	var used atomic.Bool
	output, err := s.firstRecords(ctx, s.Job.Output, func(wire.Partition, *batch.Record) error {
		used.Store(true)
		return nil
	})
	switch {
	case err != nil:
		return err
	case output.Partitions > 0 && output.Partitions < input.Partitions:
		return s.tooFewPartitions(output, input.Partitions)
	case used.Load() && !s.Job.Append:
		return fmt.Errorf("the output topic %q holds records, and group %q is new, so it could repeat them\n"+
			"to count them as delivered, run kdedup rebuild with the same flags; to write after them all the same, pass --append",
			output.Name, s.Job.Group)
	}
	return nil
}

func (s Site) checkOffsetsUnused(ctx context.Context, input Topic) error {
	if s.Job.Start.Given() {
		return nil
	}
	committed, err := s.Client.Committed(ctx, s.Job.Group, input.Name, wire.Indexes(input.Partitions), false)
	if err != nil || len(committed) == 0 {
		return err
	}
	return fmt.Errorf("group %q has offsets for topic %q, but no state in %q: "+
		"that topic was deleted, or the group is another program's\n"+
		"to go on from those offsets, run kdedup rebuild with the same flags; to copy everything again, pass --start earliest",
		s.Job.Group, input.Name, s.Job.LogTopic())
}
