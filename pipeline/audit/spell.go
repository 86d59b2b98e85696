package audit

import (
	"cmp"
	"context"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// spell reads an input record again for the text of its id, which the index holds only packed or hashed.
// It returns nil if the record has been deleted.
func (c cluster) spell(ctx context.Context, at Position, payloads bool) (parts []string, err error) {
	err = c.Read(ctx, wire.Reading{
		Topic: c.Input, From: map[int32]int64{at.Partition: at.Offset}, Until: map[int32]int64{at.Partition: at.Offset + 1},
		Deleted: wire.IgnoreDeleted,
		Handle: func(chunk wire.Chunk) error {
			return chunk.Each(func(record *batch.Record) (err error) {
				if record.Offset == at.Offset {
					parts, err = decode.NewReader(ctx, c.rule).IDs.Spell(record, payloads)
				}
				return cmp.Or(err, wire.ErrEnough)
			})
		},
	})
	return parts, err
}

func (c cluster) spellOverused(ctx context.Context, ids *OverusedIDs) (err error) {
	for i := 0; err == nil && i < len(ids.Listed); i++ {
		ids.Listed[i].Parts, err = c.spell(ctx, ids.Listed[i].First, false)
	}
	return err
}
