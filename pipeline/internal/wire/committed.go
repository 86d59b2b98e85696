package wire

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
)

// committedChunks picks the committed data out of a fetch at offset from, in one chunk for each leader epoch.
// An epoch above newest, which is the leader's, counts as none: no checksum covers it, and older formats lack it.
//
// The broker only stops at the last stable offset: leaving out aborted records is the reader's job.
// The batches that it returns are not checked yet; those that it leaves out are, since damage could have hidden them.
func committedChunks(fetched *kmsg.FetchResponseTopicPartition, from int64, newest int32) (chunks []Chunk, err error) {
	aborted := fetched.AbortedTransactions
	slices.SortFunc(aborted, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	aborting := map[int64]bool{}
	for next, data := from, fetched.RecordBatches; ; {
		var b batch.Batch
		if b, data, err = batch.Cut(data); b == nil {
			return chunks, err
		}
		for ; len(aborted) > 0 && aborted[0].FirstOffset < b.NextOffset(); aborted = aborted[1:] {
			aborting[aborted[0].ProducerID] = true
		}
		fresh := b.NextOffset() > next
		if fresh {
			chunks = extended(chunks, Span{From: next, To: b.NextOffset()}, epochOf(b, newest))
			next = b.NextOffset()
		}
		if fresh && !b.Control() && (!b.Transactional() || !aborting[b.ProducerID()]) {
			last := &chunks[len(chunks)-1]
			last.Batches = append(last.Batches, b)
		} else if err := b.Check(); err != nil {
			return nil, b.Describe(err)
		}
		if b.Control() {
			aborts, err := b.Aborts()
			if err != nil {
				return nil, b.Describe(err)
			}
			if aborts {
				delete(aborting, b.ProducerID())
			}
		}
	}
}

// extended adds offsets to the last chunk, or to a new one if they are of another epoch.
func extended(chunks []Chunk, span Span, epoch int32) []Chunk {
	if len(chunks) == 0 || chunks[len(chunks)-1].Epoch != epoch {
		return append(chunks, Chunk{Span: span, Epoch: epoch})
	}
	chunks[len(chunks)-1].To = span.To
	return chunks
}

func epochOf(b batch.Batch, newest int32) int32 {
	if epoch := b.LeaderEpoch(); epoch >= 0 && epoch <= newest {
		return epoch
	}
	return NoEpoch
}
