package wire

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
)

// committedBatches picks the committed data out of a fetch at offset from, and returns the offset to fetch next.
// The broker only stops at the last stable offset: leaving out aborted records is the reader's job.
// The batches that it returns are not checked yet; those that it leaves out are, since damage could have hidden them.
func committedBatches(fetched *kmsg.FetchResponseTopicPartition, from int64) (batches []batch.Batch, next int64, err error) {
	aborted := fetched.AbortedTransactions
	slices.SortFunc(aborted, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	aborting := map[int64]bool{}
	for next, data := from, fetched.RecordBatches; ; {
		var b batch.Batch
		if b, data, err = batch.Cut(data); b == nil {
			return batches, next, err
		}
		for ; len(aborted) > 0 && aborted[0].FirstOffset < b.NextOffset(); aborted = aborted[1:] {
			aborting[aborted[0].ProducerID] = true
		}
		if !b.Control() && (!b.Transactional() || !aborting[b.ProducerID()]) && b.NextOffset() > from {
			batches = append(batches, b)
		} else if err := b.Check(); err != nil {
			return nil, from, b.Describe(err)
		}
		if b.Control() {
			aborts, err := b.Aborts()
			if err != nil {
				return nil, from, b.Describe(err)
			}
			if aborts {
				delete(aborting, b.ProducerID())
			}
		}
		next = max(next, b.NextOffset())
	}
}
