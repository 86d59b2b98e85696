package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// ScanConfig describes a scan.
type ScanConfig struct {
	Config
	// Since and Until, if set, limit each partition to the offsets from its first record at or after the one time
	// up to its first at or after the other.
	Since, Until time.Time
	// Limit, if set, is the most records to read. Each partition gives the same share of its own, from the first on.
	Limit int64
	// Top is how many of the most repeated ids to list.
	Top int
	// Payloads lets the report spell an id that is a record's whole value.
	Payloads bool
}

const mostListed = 100_000

// Validate reports every fault.
func (c *ScanConfig) Validate() error {
	faults := []error{c.validate()}
	if !c.Until.IsZero() && !c.Since.Before(c.Until) {
		faults = append(faults, fmt.Errorf("--since is %s, want it before --until, %s", c.Since.Format(time.RFC3339), c.Until.Format(time.RFC3339)))
	}
	if c.Limit < 0 {
		faults = append(faults, fmt.Errorf("--limit is %d, want a number of records", c.Limit))
	}
	if c.Top < 0 || c.Top > mostListed {
		faults = append(faults, fmt.Errorf("--top is %d, want 0 to %d", c.Top, mostListed))
	}
	return errors.Join(faults...)
}

// ScanReport is what a scan found.
type ScanReport struct {
	Scope pipeline.Scope `json:"scope"`
	// Ranges are the offsets that were read, by partition.
	Ranges []Range `json:"ranges"`

	Records int64 `json:"records"`
	// Duplicates is how many records a run with this window and scope would drop.
	Duplicates int64            `json:"duplicates"`
	NoID       int64            `json:"no_id"`
	NoIDBy     map[string]int64 `json:"no_id_by_reason"`
	Tombstones int64            `json:"tombstones"`

	// CrossPartition counts the duplicates that are not in their original's partition,
	// and OtherPayload those whose value is not their original's.
	CrossPartition int64 `json:"cross_partition"`
	OtherPayload   int64 `json:"other_payload"`

	Gaps         Gaps         `json:"gaps"`
	MostRepeated []RepeatedID `json:"most_repeated"`
	Needs        Needs        `json:"needs"`
}

// Scan reports the duplicates among a topic's committed records.
func Scan(ctx context.Context, config ScanConfig) (*ScanReport, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	return withCluster(ctx, config.Config, func(c cluster) (*ScanReport, error) {
		input, err := c.openInput(ctx)
		if err == nil {
			err = c.narrow(ctx, input, &config)
		}
		if err != nil {
			return nil, err
		}
		report, err := c.scan(ctx, input, config.Top)
		for i := 0; err == nil && i < len(report.MostRepeated); i++ {
			err = c.spell(ctx, &report.MostRepeated[i], config.Payloads)
		}
		return report, err
	})
}

// narrow cuts the input down to the config's times and limit.
func (c cluster) narrow(ctx context.Context, input *source, config *ScanConfig) error {
	cut := func(at time.Time, keep func(r Range, offset int64) Range) error {
		if at.IsZero() {
			return nil
		}
		found, err := c.Offsets(ctx, input.name, wire.Indexes(int32(len(input.ranges))), max(at.UnixMilli(), 0))
		for p, r := range input.ranges {
			offset := found[int32(p)]
			if offset < 0 {
				offset = r.To
			}
			input.ranges[p] = keep(r, min(max(offset, r.From), r.To))
		}
		return err
	}
	err := errors.Join(
		cut(config.Since, func(r Range, offset int64) Range { return Range{offset, r.To} }),
		cut(config.Until, func(r Range, offset int64) Range { return Range{r.From, offset} }),
	)
	if left, limit := input.offsets(), config.Limit; limit > 0 && limit < left {
		for p, r := range input.ranges {
			if size := r.To - r.From; size > 0 {
				share := int64(float64(limit) * (float64(size) / float64(left)))
				input.ranges[p].To, left, limit = r.From+share, left-size, limit-share
			}
		}
	}
	return err
}

func (j *job) scan(ctx context.Context, input *source, top int) (*ScanReport, error) {
	file := j.space.NewFile()
	reels, err := j.record(ctx, input, file, hasContent)
	if err != nil {
		return nil, err
	}
	if err := j.checkRule(reels); err != nil {
		return nil, err
	}
	ids := j.newIndex()
	j.eachPartition("sorting ids", len(reels), func(worker int, p int32) { j.fileByArrival(reels[p], p, ids.writers[worker]) })
	file.Close()

	t := newTally(j.window, reels, top)
	if err := ids.each(t.add); err != nil {
		return nil, err
	}
	report := t.finish(input.replication)
	report.Scope, report.Ranges, report.NoIDBy = j.Scope, input.ranges, map[string]int64{}
	for _, r := range reels {
		report.Records, report.Tombstones = report.Records+r.records, report.Tombstones+r.tombstones
		for reason := dedup.HasID + 1; reason < dedup.NoIDReasons; reason++ {
			if count := r.noID[reason]; count > 0 {
				report.NoID += count
				report.NoIDBy[reason.String()] += count
			}
		}
	}
	return report, nil
}

// fileByArrival ranks records by the latest time so far in their partition. That keeps each partition's order,
// and interleaves the partitions as a run that kept up with them would.
func (j *job) fileByArrival(r *reel, partition int32, ids *indexWriter) {
	resets := j.resetsOf(r)
	defer resets.close()
	var row row
	var arrival int64
	for next := resets.onto(rows(r.tape)); next(&row); {
		if row.time <= j.now+dedup.MaxAhead.Milliseconds() {
			arrival = max(arrival, row.time)
		}
		if row.droppable() {
			ids.add(row.id, 0, arrival, &sighting{
				Position: Position{partition, row.offset}, time: row.time, reset: row.reset, value: row.value,
			})
		}
	}
}

// spell reads a record again for the text of its id, which the index holds only packed or hashed.
func (c cluster) spell(ctx context.Context, id *RepeatedID, payloads bool) error {
	at := id.First
	return c.Read(ctx, wire.Reading{
		Topic: c.Input, From: map[int32]int64{at.Partition: at.Offset}, Until: map[int32]int64{at.Partition: at.Offset + 1},
		Deleted: wire.IgnoreDeleted,
		Handle: func(chunk wire.Chunk) error {
			return chunk.Each(func(record *batch.Record) (err error) {
				if record.Offset == at.Offset {
					id.Parts, err = decode.NewReader(ctx, c.rule).IDs.Spell(record, payloads)
				}
				return cmp.Or(err, wire.ErrEnough)
			})
		},
	})
}
