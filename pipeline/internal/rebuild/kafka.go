package rebuild

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// kafka is the real [Cluster], for one generation of the group.
type kafka struct {
	ctx    context.Context
	group  group.Group
	member wire.Member
	input  string
	log    *slog.Logger
	// progress is told of the next scan only. It may be nil.
	progress func(done, total int64)
}

func (k *kafka) Confirm() error { return k.group.Client.Confirm(k.ctx, k.member) }

func (k *kafka) Held(logs int32) (held map[int32]spec.Span, open bool, err error) {
	// The ends come first, so that an append between the two questions does not pass for an open transaction.
	ends, err := k.group.Client.Offsets(k.ctx, spec.LogTopic(k.group.Name), wire.Indexes(logs), wire.End)
	if err != nil {
		return nil, false, err
	}
	held, err = k.group.Held(k.ctx, wire.Indexes(logs), wire.Stable)
	for index, span := range held {
		open = open || span.To < ends[index]
	}
	return held, open, err
}

func (k *kafka) Scan(spans map[int32]spec.Span, visit func(index int32, record lane.Record) error) error {
	indexes := slices.Sorted(maps.Keys(spans))
	stable, err := k.group.Client.Offsets(k.ctx, spec.LogTopic(k.group.Name), indexes, wire.Stable)
	if err != nil {
		return err
	}
	for _, index := range indexes {
		if stable[index] >= spans[index].To {
			continue
		}
		if err := k.group.AwaitStable(k.ctx, index, spans[index].To, k.log); err != nil {
			return err
		}
	}
	progress := k.progress
	k.progress = nil
	return k.group.Scan(k.ctx, spans, visit, progress)
}

func (k *kafka) Fence(logs int32) error {
	return k.group.Client.FenceTransactions(k.ctx, k.group.TransactionalIDs(logs))
}

func (k *kafka) Log(index int32) lane.Log { return k.group.Log(k.ctx, index) }

func (k *kafka) Trim(index int32, below int64) error {
	return k.group.Client.Trim(k.ctx, k.logPartition(index), below)
}

func (k *kafka) Sleep(d time.Duration) error { return wire.Sleep(k.ctx, d) }

func (k *kafka) Look(target plan.Target, from int64) (spec.Sight, error) {
	topic, err := k.group.Client.Topic(k.ctx, target.Topic.Name)
	switch {
	case errors.Is(err, wire.ErrNoTopic), err == nil && topic.ID != target.Topic.ID:
		return spec.Sight{End: from}, nil
	case err != nil:
		return spec.Sight{}, err
	}
	return k.group.Client.Look(k.ctx, wire.Partition{Topic: topic.Name, Index: target.Partition}, from)
}

func (k *kafka) Announce(incarnation, offset int64) error {
	return k.group.Client.Commit(k.ctx, k.member, map[wire.Partition]wire.Committed{
		k.logPartition(0): {Offset: offset, Metadata: group.DescribeRebuild(incarnation)},
	})
}

func (k *kafka) Publish(incarnation int64, positions map[int32]spec.Position, ends []End) error {
	offsets := map[wire.Partition]wire.Committed{}
	for source, at := range positions {
		offsets[wire.Partition{Topic: k.input, Index: source}] = group.Mirror(incarnation, at)
	}
	for index, end := range ends {
		metadata := group.DescribeHolding(incarnation, end.Holding)
		offsets[k.logPartition(int32(index))] = wire.Committed{Offset: end.Offset, Metadata: metadata}
	}
	return k.group.Client.Commit(k.ctx, k.member, offsets)
}

func (k *kafka) logPartition(index int32) wire.Partition {
	return wire.Partition{Topic: spec.LogTopic(k.group.Name), Index: index}
}

// soleBalancer has a protocol name that no other member shares, so the coordinator lets nobody in beside it.
type soleBalancer struct{ name string }

func (b soleBalancer) Protocol() string { return group.RebuildProtocol + b.name }

func (soleBalancer) Introduce() ([]byte, error) { return nil, nil }

func (soleBalancer) Assign(map[string][]byte) map[string]wire.Assignment { return nil }
