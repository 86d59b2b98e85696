package audit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/internal/provision"
	"github.com/kdedup/kdedup/pipeline/internal/sample"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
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
	// Untimed records have no timestamp. They are taken to be as old as the records before them.
	Untimed int64 `json:"untimed"`
	// Refusal says why a run would refuse the topic for its timestamps, or is empty.
	Refusal string `json:"refusal,omitempty"`

	// CrossPartition counts the duplicates that are not in their original's partition,
	// and OtherPayload those whose value is not their original's.
	CrossPartition int64 `json:"cross_partition"`
	OtherPayload   int64 `json:"other_payload"`

	// Overused are the ids that a run would stop treating as ids.
	Overused OverusedIDs `json:"overused"`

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
			id := &report.MostRepeated[i]
			id.Parts, err = c.spell(ctx, id.First, config.Payloads)
		}
		if err == nil {
			err = c.spellOverused(ctx, &report.Overused)
		}
		if err == nil && (report.Untimed > 0 || report.Records == 0) {
			report.Refusal, err = c.timeRefusal(ctx, input)
		}
		return report, err
	})
}

// timeRefusal takes the sample that a new group would, which may lie outside what was scanned.
func (c cluster) timeRefusal(ctx context.Context, input *source) (string, error) {
	subject := sample.Subject{Job: &spec.Job{Input: c.Input, Window: c.Window}, Topic: input.topic, Rule: c.rule}
	taken, err := sample.Take(ctx, c.Client, subject, nil)
	if err != nil {
		return "", err
	}
	if refusal := taken.CheckTimes(); refusal != nil {
		return refusal.Error(), nil //nolint:nilerr // it is a finding, and no failure of the scan
	}
	return "", nil
}

// narrow cuts the input down to the config's times and limit.
func (c cluster) narrow(ctx context.Context, input *source, config *ScanConfig) error {
	cut := func(at time.Time, keep func(r Range, offset int64) Range) error {
		if at.IsZero() {
			return nil
		}
		found, err := provision.OffsetsAt(ctx, c.Client, input.topic, at.UnixMilli())
		for p, r := range input.ranges {
			input.ranges[p] = keep(r, min(max(found[int32(p)], r.From), r.To))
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

	t := newTally(j, reels, top)
	if err := ids.each(t.add); err != nil {
		return nil, err
	}
	report := t.finish(int(input.topic.Replication))
	report.Scope, report.Ranges = j.Scope, input.ranges
	for _, r := range reels {
		report.Records, report.Tombstones = report.Records+r.records, report.Tombstones+r.tombstones
		report.Untimed += r.untimed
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
		if !j.isAhead(row.time) {
			arrival = max(arrival, row.time)
		}
		if row.droppable() {
			ids.add(row.id, 0, arrival, &sighting{
				Position: Position{partition, row.offset}, time: row.time, reset: row.reset, value: row.value,
			})
		}
	}
}
