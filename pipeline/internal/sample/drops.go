package sample

import (
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
)

// keptPerID bounds the search for an original, so that an id which is kept again and again costs no quadratic time.
const keptPerID = 64

// drops predicts which of the sampled records a run would drop.
type drops struct {
	options dedup.Options

	count int
	byID  map[scopedID][]dedup.Event // the latest that were kept
	uses  map[string]*use

	sinceByKey map[partitionKey]int64 // the offset after its last tombstone
	// sinceAll has an entry for each partition with a tombstone: an offset below which any key may have had one.
	sinceAll map[int32]int64
	clocks   map[int32]int64 // for records with no time
}

type partitionKey struct {
	partition int32
	key       string
}

// scopedID has a partition only in partition scope.
type scopedID struct {
	partition int32
	id        string
}

// use is what the records that are dropped under one id hold.
type use struct {
	spelt  string
	values map[uint64]struct{}
}

func newDrops(options dedup.Options) *drops {
	return &drops{
		options: options, byID: map[scopedID][]dedup.Event{}, uses: map[string]*use{},
		sinceByKey: map[partitionKey]int64{}, sinceAll: map[int32]int64{}, clocks: map[int32]int64{},
	}
}

func (d *drops) tombstone(key []byte, at dedup.Origin) {
	if key == nil {
		return
	}
	d.sinceByKey[partitionKey{at.Partition, string(key)}] = at.Offset + 1
	if _, known := d.sinceAll[at.Partition]; !known {
		d.sinceAll[at.Partition] = 0
	}
}

// passOver says that the sample leaves out the records before an offset. Where there are tombstones, it misses some.
func (d *drops) passOver(partition int32, to int64) {
	if _, hasTombstones := d.sinceAll[partition]; hasTombstones {
		d.sinceAll[partition] = to
	}
}

// since returns [dedup.Event.Since] for a key's next record.
func (d *drops) since(key []byte, partition int32) int64 {
	if key == nil {
		return 0
	}
	return max(d.sinceByKey[partitionKey{partition, string(key)}], d.sinceAll[partition])
}

func (d *drops) add(event dedup.Event, value []byte, parts []string) {
	event.Time = d.timeOf(event)
	id := scopedID{id: string(event.ID)}
	if d.options.PerPartition {
		id.partition = event.Origin.Partition
	}
	kept := d.byID[id]
	if !slices.ContainsFunc(kept, func(original dedup.Event) bool { return d.options.Repeats(event, original) }) {
		d.byID[id] = append(kept[max(0, len(kept)+1-keptPerID):], event)
		return
	}
	d.count++
	if d.uses[id.id] == nil {
		d.uses[id.id] = &use{spelt: shorten(strings.Join(parts, ", ")), values: map[uint64]struct{}{}}
	}
	d.uses[id.id].values[hashOf(value)] = struct{}{}
}

// timeOf gives a record that has no time that of the one before it, as a stand-in for its partition's clock.
func (d *drops) timeOf(event dedup.Event) int64 {
	partition := event.Origin.Partition
	if event.Time != batch.NoTime {
		d.clocks[partition] = event.Time
	} else if d.clocks[partition] == 0 {
		d.clocks[partition] = time.Now().UnixMilli()
	}
	return d.clocks[partition]
}

// warnOfCommonID names the id under which the most different values would be dropped, if they are a large share.
func (s *Sample) warnOfCommonID(log *slog.Logger) {
	const fewestValues, smallestShare = 5, 0.05
	most := &use{}
	for _, u := range s.drops.uses {
		if len(u.values) > len(most.values) || len(u.values) == len(most.values) && u.spelt < most.spelt {
			most = u
		}
	}
	if count := len(most.values); count >= fewestValues && float64(count) >= smallestShare*float64(s.withID) {
		log.Warn("many sampled records have one id and different values, and would be dropped; "+
			"if they are different events, mend the producer or --id", "id", most.spelt, "values", count, "share", s.share(count))
	}
}
