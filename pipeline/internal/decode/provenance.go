package decode

import (
	"errors"
	"strconv"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Provenance returns where a duplicate or a dead letter was, by its headers. ok is false for any other record.
// The last headers count, since a record may have been set aside before.
func Provenance(r *batch.Record) (topic string, at dedup.Origin, ok bool) {
	var partition, offset string
	err := r.EachHeader(func(name, value []byte) {
		switch string(name) {
		case spec.TopicHeader:
			topic = string(value)
		case spec.PartitionHeader:
			partition = string(value)
		case spec.OffsetHeader:
			offset = string(value)
		}
	})
	number, partitionErr := strconv.ParseInt(partition, 10, 32)
	position, offsetErr := strconv.ParseInt(offset, 10, 64)
	return topic, dedup.Origin{Partition: int32(number), Offset: position}, errors.Join(err, partitionErr, offsetErr) == nil
}
