package admin

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// subject is the record that is asked about.
type subject struct {
	dedup.Event
	key       dedup.ID // as tombstones have it; nil if the key is null
	tombstone bool
	noID      dedup.NoID
}

// fetch returns nil, with the verdict made, if there is no record.
func (in *inquiry) fetch(ctx context.Context) (found *subject, err error) {
	at := in.Position
	p := wire.Partition{Topic: in.definition.Input.Name, Index: at.Partition}
	held, err := in.group.Client.Held(ctx, p)
	switch {
	case err != nil:
		return nil, err
	case at.Offset < held.From:
		in.conclude(NoRecord, fmt.Sprintf("the partition now begins at offset %d; if you know the record's id, ask about that with --value", held.From))
		return nil, nil
	case at.Offset >= held.To:
		in.conclude(NoRecord, fmt.Sprintf("the partition's next offset is %d", held.To))
		return nil, nil
	}
	err = in.group.Client.ReadPartition(ctx, p, wire.Span{From: at.Offset, To: at.Offset + 1}, func(chunk wire.Chunk) error {
		return chunk.Each(func(r *batch.Record) (err error) {
			if r.Offset == at.Offset {
				found, err = in.describe(ctx, r)
			}
			return cmp.Or(err, wire.ErrEnough)
		})
	})
	if found == nil {
		in.conclude(NoRecord, "the offset is a transaction marker, an aborted record, or one that compaction has removed")
	}
	return found, err
}

func (in *inquiry) describe(ctx context.Context, r *batch.Record) (s *subject, err error) {
	s = &subject{Event: dedup.Event{Time: r.Time, Origin: in.Position}, tombstone: r.Value == nil}
	in.answer.Time = timeOf(r.Time)
	if r.Key != nil {
		s.key = dedup.AppendID(nil, r.Key)
	}
	if s.tombstone {
		return s, nil
	}
	if in.WithPayload {
		in.answer.Payload = new(string(r.Value))
	}
	reader := identity.NewReader(ctx, in.rule)
	if s.ID, s.noID, err = reader.AppendID(nil, r); err == nil {
		in.answer.ID, err = reader.Spell(r, in.WithPayload)
	}
	return s, err
}

// evidence is what the logs hold on a subject.
type evidence struct {
	position  int64
	forgotten int64
	own       *dedup.Event
	original  *dedup.Event
}

func (in *inquiry) gather(ctx context.Context, s *subject) (found evidence, err error) {
	d, at := in.definition, in.Position
	// The home lane comes first: whatever was decided below its position is then in the owner's log.
	surveys, err := in.search(ctx, []int32{d.Home(at.Partition)}, func(e dedup.Event, tombstone bool) {
		if tombstone && e.Origin.Partition == at.Partition && e.Origin.Offset < at.Offset && bytes.Equal(e.ID, s.key) && at.Offset >= d.RepairUntil(at.Partition) {
			s.Since = e.Origin.Offset + 1
		}
	})
	if err != nil {
		return found, err
	}
	found.position = surveys[d.Home(at.Partition)].Positions[at.Partition].Next
	if s.ID == nil || at.Offset >= found.position {
		return found, nil
	}
	options, owner := dedup.Options{Window: d.Window, PerPartition: d.PerPartition}, d.Owner(at.Partition, s.ID)
	if s.Time == batch.NoTime { // it took the partition's clock of that moment, which is not on record
		options.Window = dedup.Forever
	}
	var kept []dedup.Event // the subject itself, and those that it repeats
	surveys, err = in.search(ctx, []int32{owner}, func(e dedup.Event, tombstone bool) {
		switch {
		case tombstone || !bytes.Equal(e.ID, s.ID):
		case e.Withdrawn:
			kept = withdraw(kept, e)
		case e.Origin == at || options.Repeats(s.Event, e):
			kept = append(kept, e)
		}
	})
	if err != nil {
		return found, err
	}
	for _, e := range slices.DeleteFunc(kept, surveys[owner].Retracted) {
		if e.Origin == at {
			found.own = &e
		} else if found.original == nil {
			found.original = &e
		}
	}
	found.forgotten = surveys[owner].Holding().Forgotten
	return found, nil
}

func (in *inquiry) explainRecord(ctx context.Context) error {
	s, err := in.fetch(ctx)
	if s == nil || err != nil {
		return err
	}
	found, err := in.gather(ctx, s)
	if err != nil {
		return err
	}
	d, at := in.definition, in.Position
	var original []dedup.Event
	if found.original != nil {
		original = append(original, *found.original)
	}
	switch {
	case at.Offset >= found.position:
		in.conclude(NotReadYet, fmt.Sprintf("the group has come to offset %d of this partition", found.position))
	case found.own != nil:
		in.conclude(Kept, "no kept copy was less than a window away", *found.own)
	case at.Offset < max(d.Start[at.Partition], d.RepairUntil(at.Partition)):
		in.conclude(NotHandled, "it came before the group's start or its last rebuild, so there is no verdict on record", original...)
	case s.tombstone:
		in.conclude(Tombstone, "a tombstone is always forwarded, and resets its key")
	case s.noID != dedup.HasID:
		in.conclude(NoID, fmt.Sprintf("it has no id (%v), so it was not compared, and went where --no-id says", s.noID))
	case s.Time <= found.forgotten && found.forgotten > 0:
		in.conclude(NoLongerKnown, fmt.Sprintf("ids up to %s have expired, so the verdict is no longer known", timeOf(found.forgotten).Format(time.RFC3339)), original...)
	case original != nil:
		in.conclude(Dropped, "a kept copy is less than a window away", original...)
	case found.forgotten > 0 && s.Time-found.forgotten < d.Window.Milliseconds():
		in.conclude(Dropped, "it was not kept, and the copy that was has expired: which it was is no longer known")
	default:
		in.conclude(NotHandled, "it was neither kept nor has a kept copy, so it was passed over by --skip, or refused by the output and dead-lettered")
	}
	return nil
}
