package member

import (
	"context"
	"sync"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// readLetters finds which of the records that a repair reads again are among the dead letters already.
func readLetters(ctx context.Context, client *wire.Client, d *spec.Definition, from spec.Destination) (has func(dedup.Origin) bool, err error) {
	var mu sync.Mutex
	letters := map[dedup.Origin]bool{}
	err = client.ReadStable(ctx, from.Topic.Name, wire.Indexes(from.Partitions), func(chunk wire.Chunk) error {
		mu.Lock()
		defer mu.Unlock()
		return chunk.Each(func(r *batch.Record) error {
			topic, at, ok := decode.Provenance(r)
			if ok && topic == d.Input.Name && at.Offset >= d.Start[at.Partition] && at.Offset < d.RepairUntil(at.Partition) {
				letters[at] = true
			}
			return nil
		})
	})
	return func(at dedup.Origin) bool { return letters[at] }, err
}
