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
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/overuse"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// subject is the record that is asked about.
type subject struct {
	decode.Reading
	key dedup.ID // as tombstones have it; nil if the key is null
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

func (in *inquiry) describe(ctx context.Context, r *batch.Record) (*subject, error) {
	reader := decode.NewReader(ctx, in.rule)
	reading, _, err := reader.Read(nil, in.Position.Partition, r)
	if err != nil {
		return nil, err
	}
	reading.Disown(in.definition)
	s := &subject{Reading: reading}
	in.answer.Time = timeOf(reading.Time)
	if r.Key != nil {
		s.key = dedup.AppendID(nil, r.Key)
	}
	if s.Tombstone {
		return s, nil
	}
	if in.WithPayload {
		in.answer.Payload = new(string(r.Value))
	}
	in.answer.ID, err = reader.IDs.Spell(r, in.WithPayload)
	return s, err
}

// evidence is what the logs hold on a subject.
type evidence struct {
	// position is the offset below which the partition's verdicts are final.
	position  int64
	forgotten int64
	// overused says that its id was treated as none.
	overused bool
	// setAside says that the subject's own verdict was taken back.
	setAside bool
	own      *dedup.Event
	original *dedup.Event
	// undelivered is a copy in another partition that was kept, and then set aside.
	undelivered *dedup.Event
}

// gather asks the home lane first: whatever was decided below its position is then in the owner's log.
func (in *inquiry) gather(ctx context.Context, s *subject) (found evidence, err error) {
	found.position, err = in.askHome(ctx, s)
	if err != nil || s.ID == nil || s.Origin.Offset >= found.position {
		return found, err
	}
	d := in.definition
	options, owner := dedup.Options{Window: d.Window, PerPartition: d.PerPartition}, d.Owner(s.Origin.Partition, s.ID)
	if s.Time == batch.NoTime { // it took the partition's clock of that moment, which is not on record
		options.Window = dedup.Forever
	}
	var kept []dedup.Event // the subject itself, and those that it repeats
	surveys, err := in.search(ctx, []int32{owner}, func(e dedup.Event, tombstone bool) {
		if !tombstone && bytes.Equal(e.ID, s.ID) && (e.Withdrawn || e.Origin == s.Origin || options.Repeats(s.Event, e)) {
			kept = addEntry(kept, e)
		}
	})
	if err != nil {
		return found, err
	}
	found.weigh(s.Event, kept, surveys[owner].Retracted)
	found.overused = slices.ContainsFunc(surveys[owner].Overused(), func(t overuse.Tally) bool {
		return bytes.Equal(t.ID, s.ID) && t.Frees(s.Origin)
	})
	found.forgotten = surveys[owner].Holding().Forgotten
	return found, nil
}

// askHome returns the subject's partition's position, puts the subject's offset into its era, and sets its Since.
func (in *inquiry) askHome(ctx context.Context, s *subject) (position int64, err error) {
	d, at := in.definition, s.Origin
	home := d.Home(at.Partition)
	var resets []int64
	surveys, err := in.search(ctx, []int32{home}, func(e dedup.Event, tombstone bool) {
		if tombstone && e.Origin.Partition == at.Partition && bytes.Equal(e.ID, s.key) {
			resets = append(resets, e.Origin.Offset)
		}
	})
	if err != nil {
		return 0, err
	}
	progress := surveys[home].Sources()[at.Partition]
	if progress == nil {
		return d.Start[at.Partition], nil
	}
	s.Origin.Offset = progress.Locate(at.Offset)
	for _, offset := range resets {
		if offset < s.Origin.Offset && s.Origin.Offset >= d.RepairUntil(at.Partition) {
			s.Since = max(s.Since, offset+1)
		}
	}
	return max(progress.Reached.Next, progress.Sent), nil // a side topic that lags changes no verdict
}

// weigh sorts the entries that bear on a subject.
func (found *evidence) weigh(subject dedup.Event, entries []dedup.Event, retracted func(dedup.Event) bool) {
	at := subject.Origin
	found.setAside = retracted(subject)
	for _, e := range entries {
		switch samePartition := e.Origin.Partition == at.Partition; {
		case retracted(e) && samePartition: // a lane judges again what it had dropped for such a copy
		case retracted(e):
			found.undelivered = &e
		case e.Origin == at:
			found.own = &e
		default:
			found.original = cmp.Or(found.original, &e)
		}
	}
}

func noIDReason(why dedup.NoID) string {
	return fmt.Sprintf("it has no id (%v), so it was not compared, and went where --no-id says", why)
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
	d, at := in.definition, s.Origin
	var original []dedup.Event
	if found.original != nil {
		original = append(original, *found.original)
	}
	switch {
	case at.Offset >= found.position:
		in.conclude(NotReadYet, fmt.Sprintf("the group has come to offset %d of this partition", spec.InKafka(found.position)))
	case found.overused:
		in.conclude(NoID, noIDReason(dedup.NoIDOverused))
	case found.own != nil:
		in.conclude(Kept, "no kept copy was less than a window away", *found.own)
	case at.Offset < max(d.Start[at.Partition], d.RepairUntil(at.Partition)):
		in.conclude(NotHandled, "it came before the group's start or its last rebuild, so there is no verdict on record", original...)
	case s.Tombstone:
		in.conclude(Tombstone, "a tombstone is always forwarded, and resets its key")
	case s.NoID != dedup.HasID:
		in.conclude(NoID, noIDReason(s.NoID))
	case found.setAside:
		in.conclude(NotHandled, "its verdict was taken back, since it was passed over by --skip, or refused by the output and dead-lettered")
	case found.original == nil && d.Window != dedup.Forever && s.Time > time.Now().Add(dedup.MaxAhead).UnixMilli():
		in.conclude(NoLongerKnown, "it is dated over an hour ahead, and such ids are remembered only for a window after they are read")
	case s.Time <= found.forgotten && found.forgotten > 0:
		in.conclude(NoLongerKnown, fmt.Sprintf("ids up to %s have expired, so the verdict is no longer known", timeOf(found.forgotten).Format(time.RFC3339)), original...)
	case found.original != nil:
		in.conclude(Dropped, "a kept copy is less than a window away", original...)
	case found.undelivered != nil:
		in.conclude(Dropped, fmt.Sprintf("the copy at %s was kept, but then set aside and never delivered: "+
			"to deliver this one, run kdedup rebuild --repair-from", spec.Place(found.undelivered.Origin)))
	case found.forgotten > 0 && s.Time-found.forgotten < d.Window.Milliseconds():
		in.conclude(Dropped, "it was not kept, and the copy that was has expired: which it was is no longer known")
	default:
		in.conclude(NotHandled, "it was neither kept nor has a kept copy, so it was passed over by --skip, or refused by the output and dead-lettered")
	}
	return nil
}
