package simulation

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/varint"
)

// The headers of an input record.
const (
	serialHeader = "serial" // tells the checker which record it is
	idHeader     = "id"
	wrongHeader  = "wrong" // an id that distinct events share
)

// record is one of the input.
type record struct {
	// Origin's offset orders the records of a partition, those that a truncation has removed included.
	dedup.Origin
	// at is its offset in Kafka.
	at               int64
	id, wrongID, key string // empty if it has none
	time             int64
	tombstone        bool
	body             []byte
	// awkward says that some settings of a destination refuse it.
	awkward              bool
	compacted, truncated bool
	leader               spec.Leader
	written              time.Duration
	// endsBatch says that its producer's batch does not go on after it.
	endsBatch bool
}

func (r *record) String() string {
	what := r.id
	if r.tombstone {
		what = "tombstone"
	}
	return fmt.Sprintf("%d:%d(%s key=%s time=%d)", r.Partition, r.Offset, what, r.key, r.time%1e6)
}

// input is the input topic, and its producer.
type input struct {
	chance     *chance
	all        []*record // by serial, in the order of writing
	written    int
	partitions [][]*record
	histories  []leaderHistory // by partition
}

const (
	shortWindow = 100 * ms
	// finale is how many records of each partition are written last, when all else is over.
	finale = 2
	// A record is too big for a tight limit, and none for a wide one.
	bigValue, tightLimit, wideLimit = 2500, 2000, 1 << 20
)

func newInput(c *chance, partitions int32) *input {
	in := &input{chance: c, partitions: make([][]*record, partitions), histories: make([]leaderHistory, partitions)}
	ids, count, jitter := pick(c, 4, 10, 30), pick(c, 30, 60, 100), pick[int64](c, 1, 30)
	drift := pick(c, 3, 10) // new ids come into use every so many records
	if c.weather[fewIDs] {
		ids, drift = 1, 10
	}
	if c.weather[expiry] {
		count = 140
	}
	if c.weather[bulk] {
		ids, count = 100, 20
	}
	if c.weather[disorder] {
		jitter = 3 * shortWindow.Milliseconds()
	}
	now := dawn.Add(-10 * time.Minute).UnixMilli()
	if c.weather[backfill] {
		now = dawn.Add(-3 * day).UnixMilli()
	}
	offsets, idleFrom := make([]int64, partitions), c.IntN(2*count)
	add := func(r *record) {
		offsets[r.Partition] += pick[int64](c, 1, 1, 1, 1, 1, 3) // markers and aborted records leave gaps
		r.Offset = offsets[r.Partition] - 1
		in.add(r)
	}
	for i := range count {
		now += c.Int64N(14)
		number := c.IntN(ids) + i/pick(c, drift, 10)
		r := &record{id: fmt.Sprint("id", number), wrongID: fmt.Sprint("id", number/2), key: fmt.Sprint("key", number%5)}
		r.Partition, r.time, r.endsBatch = c.Int32N(partitions), now-c.Int64N(jitter), !c.oneIn(3)
		if r.Partition == 0 && i >= idleFrom && i < idleFrom+count/2 { // so that the log is trimmed past its last plan
			r.Partition = partitions - 1
		}
		in.vary(r)
		add(r)
	}
	for i := range finale * partitions {
		id := fmt.Sprint("last", i)
		add(&record{Origin: dedup.Origin{Partition: i % partitions}, id: id, wrongID: id, key: id, time: now, endsBatch: true})
	}
	return in
}

// vary makes some records unusual.
func (in *input) vary(r *record) {
	switch c := in.chance; {
	case c.weather[tombstones] && c.oneIn(8):
		r.id, r.wrongID, r.tombstone = "", "", c.IntN(4) > 0
	case c.weather[disorder] && len(in.all) > 0 && c.oneIn(6): // a producer sends an old event again
		old := in.all[len(in.all)-1-c.IntN(min(len(in.all), 60))]
		r.id, r.wrongID, r.key, r.time, r.awkward = old.id, old.wrongID, old.key, old.time, old.awkward
	case c.strikes(strays, 6):
		r.time += pick(c, -2*day, -2*day, 5*day, 5*time.Minute).Milliseconds()
		r.awkward = true
	case c.strikes(refusals, 40) && !c.weather[partitionScope]:
		r.key, r.awkward = "", true
	}
}

func (in *input) add(r *record) {
	c, value := in.chance, []byte("value")
	switch {
	case r.tombstone:
		value = nil
	case c.weather[bulk]:
		value, r.awkward = bytes.Repeat(value, 18<<10), true
		r.endsBatch = c.oneIn(20)
	case c.strikes(refusals, 6):
		value, r.awkward = bytes.Repeat(value, bigValue/len(value)), true
	}
	if c.weather[overuse] && value != nil {
		value = fmt.Append(value, len(in.all))
	}
	r.body = varint.Append(appendNullable(appendNullable(nil, []byte(r.key)), value), 0)
	r.body = batch.AppendWithHeaders(nil, r.body, serialHeader, fmt.Sprint(len(in.all)))
	if r.id != "" {
		r.body = batch.AppendWithHeaders(nil, r.body, idHeader, r.id, wrongHeader, r.wrongID)
	}
	in.all = append(in.all, r)
}

func appendNullable(dst, field []byte) []byte {
	if len(field) == 0 {
		return varint.Append(dst, -1)
	}
	return varint.AppendBytes(dst, field)
}

// beforeFinale counts the records that are still to be written before the finale.
func (in *input) beforeFinale() int { return max(len(in.all)-finale*len(in.partitions)-in.written, 0) }

func (in *input) write(count int) {
	for _, r := range in.all[in.written : in.written+count] {
		r.written = in.chance.now
		in.histories[r.Partition].append(r)
		in.partitions[r.Partition] = append(in.partitions[r.Partition], r)
	}
	in.written += count
}

func (in *input) end(partition int32) int64 { return in.histories[partition].end }

func (in *input) ends() map[int32]int64 {
	ends := map[int32]int64{}
	for partition := range int32(len(in.partitions)) {
		ends[partition] = in.end(partition)
	}
	return ends
}

// timePassed returns the latest time that every partition with unread records below its end can be said to have reached.
func (in *input) timePassed(positions map[int32]spec.Position, ends map[int32]int64) int64 {
	highest, lowest := int64(0), int64(math.MaxInt64)
	for partition, end := range ends {
		var reached int64
		for _, r := range in.partitions[partition] {
			if r.at < positions[partition].Next {
				reached = max(reached, r.time)
			}
		}
		highest = max(highest, reached)
		if positions[partition].Next < end {
			lowest = min(lowest, reached)
		}
	}
	return min(lowest, highest)
}

// compact removes some of the records whose key has a later one.
func (in *input) compact() {
	records := pick(in.chance, in.partitions...)
	for i, r := range records {
		superseded := slices.ContainsFunc(records[i+1:], func(later *record) bool { return later.key == r.key && !later.truncated })
		if superseded && !r.compacted && in.chance.oneIn(2) {
			r.compacted = true
			in.chance.logf("the cleaner removes %v", r)
		}
	}
}

// fetch returns the batches that overlap a span.
func (in *input) fetch(partition int32, span spec.Span) (batches []batch.Batch) {
	records := slices.DeleteFunc(slices.Clone(in.partitions[partition]), func(r *record) bool { return r.compacted || r.truncated })
	for len(records) > 0 && records[0].at < span.To {
		count := 1
		for count < len(records) && records[count-1].isFollowedBy(records[count]) {
			count++
		}
		if records[count-1].at >= span.From {
			batches = append(batches, batchOf(records[:count], records[0].at))
		}
		records = records[count:]
	}
	return batches
}

// isFollowedBy reports whether another record is the next of its batch.
func (r *record) isFollowedBy(next *record) bool {
	return !r.endsBatch && next.at == r.at+1 && next.leader == r.leader
}

func batchOf(records []*record, offset int64) batch.Batch {
	var builder batch.Builder
	for _, r := range records {
		codec := batch.None
		if len(r.body) > 2*bigValue {
			codec = batch.Snappy
		}
		builder.Add(r.time, r.body, codec)
	}
	b := builder.Finish(wideLimit)
	b.Sign(batch.NoProducer, -1)
	binary.BigEndian.PutUint64(b, uint64(offset))
	return b
}

// read returns the record as a definition's rule sees it. In a repair, one with no id is named by its content.
func (r *record) read(d *spec.Definition) decode.Reading {
	reading := decode.Reading{Event: dedup.Event{Time: r.time, Origin: r.Origin}}
	switch {
	case r.id != "" && d.ID[0] == "header:"+wrongHeader:
		reading.ID = dedup.AppendID(nil, []byte(r.wrongID))
	case r.id != "":
		reading.ID = dedup.AppendID(nil, []byte(r.id))
	case !r.tombstone && d.Repair != nil:
		reading.NameByContent(nil, &batch.Record{Time: r.time, Body: r.body})
	}
	return reading
}
