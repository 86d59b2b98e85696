package decode

import (
	"errors"
	"fmt"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Sort completes a stretch that Unpack began: it settles the records that need no verdict,
// and sorts the others' ids to their lanes. wall is the present, in milliseconds.
func (d *Decoder) Sort(st *Stretch, limits *spec.Limits, wall int64) {
	start := 0
	for _, b := range st.batches {
		first, data := len(st.Records), st.data[start:b.end]
		sound := d.sortBatch(st, b.Batch, data, limits, wall)
		own := st.Records[first:]
		st.observe(own)
		if !sound {
			break
		}
		if len(own) == b.Count() && worthReusing(b.Batch, len(data)) {
			st.Intact = append(st.Intact, Intact{b.Reuse(), first})
		}
		start = b.end
	}
	st.endTiming(wall)
	clear(st.batches)
}

// worthReusing leaves out small batches, which cost the broker and the link more than merging them costs us.
func worthReusing(b batch.Batch, unpackedSize int) bool {
	const big = 255 << 10
	return unpackedSize >= big && b.Codec() != batch.None && b.Reusable()
}

// sortBatch reports whether the stretch goes on after the batch.
func (d *Decoder) sortBatch(st *Stretch, b batch.Batch, data []byte, limits *spec.Limits, wall int64) bool {
	stop := func(at int64, fault error) bool {
		st.To, st.Fault = at, fault
		return false
	}
	r, records := &d.scratch, b.Records(data)
	next := max(st.From, b.BaseOffset())
	for records.Next(r) {
		switch {
		case r.Offset < st.From:
			continue
		case r.Offset < next || r.Offset >= b.NextOffset():
			return stop(next, d.unreadable(b, next, fmt.Errorf("a record has offset %d", r.Offset)))
		case r.Offset >= st.To:
			return false
		case d.source.Done.Has(r.Offset):
		case d.source.Skipped.Has(r.Offset):
			st.Counts.Skipped++
		default:
			if err := d.sortRecord(st, r, b.Codec(), limits, wall); err != nil {
				return stop(r.Offset, err)
			}
		}
		next = r.Offset + 1
	}
	if err := records.Err(); err != nil && d.source.Past(next) < b.NextOffset() {
		return stop(next, d.unreadable(b, next, err))
	}
	return true
}

func (d *Decoder) sortRecord(st *Stretch, r *batch.Record, codec batch.Codec, limits *spec.Limits, wall int64) error {
	if r.Offset < d.source.RepairUntil && !d.source.Letters.Has(r.Offset) && d.wasForwarded(st, r) {
		st.Counts.Skipped++
		return nil
	}
	record := Record{Body: r.Body, Offset: r.Offset, Time: r.Time, Codec: codec, Lane: NoLane}
	var err error
	if reason := refusal(&limits[spec.Keep], r, codec, wall); reason != "" {
		record.Fate, record.Reason, record.Refused = spec.DeadLetter, reason, true
		err = d.checkRefused(r, &record, limits, wall)
		st.Refused++
	} else {
		err = d.sortEvent(st, r, &record)
	}
	if err != nil {
		return err
	}
	st.Records = append(st.Records, record)
	return nil
}

// wasForwarded reports whether the repaired run cannot have dropped a record, and this one has no id to check it by.
func (d *Decoder) wasForwarded(st *Stretch, r *batch.Record) bool {
	lacksID := func(reader *Reader) bool {
		reading, _, err := reader.Read(st.ids, d.source.Number, r)
		return err == nil && reading.NoID != dedup.HasID
	}
	return r.Value == nil || (d.repaired != nil && lacksID(&d.reader) && lacksID(d.repaired))
}

// checkRefused stops at a refused record unless the topic for dead letters will take it.
// Once it was set aside, the output's settings could no longer let it through.
func (d *Decoder) checkRefused(r *batch.Record, record *Record, limits *spec.Limits, wall int64) error {
	job, letters := d.rules.Job, &limits[spec.DeadLetter]
	if !letters.Used() {
		return job.Refused(job.Output, d.source.Number, r.Offset, errors.New(record.Reason))
	}
	if reason := refusal(letters, r, record.Codec, wall); reason != "" {
		return job.Refused(job.DeadLetter, d.source.Number, r.Offset, fmt.Errorf("%s, as does the output", reason))
	}
	return nil
}

func (d *Decoder) sortEvent(st *Stretch, r *batch.Record, record *Record) error {
	job, repairing := d.rules.Job, r.Offset < d.source.RepairUntil
	reading, ids, err := d.reader.Read(st.ids, d.source.Number, r)
	if err != nil {
		return job.Stopped(d.source.Number, r.Offset, err)
	}
	reading.Disown(d.rules.Definition)
	lacksID := reading.NoID != dedup.HasID
	if lacksID {
		record.Fate, record.Reason, err = job.NoID.Fate(reading.NoID)
	}
	if err != nil && !repairing {
		return job.Stopped(d.source.Number, r.Offset, err)
	}
	switch {
	case reading.Tombstone:
		record.Tombstone = true
		st.Counts.Tombstones++
		return nil
	case lacksID && repairing: // it is dropped if the output holds it
		ids = reading.NameByContent(ids, r)
	case lacksID:
		st.Counts.CountNoID(reading.NoID)
		return nil
	}
	owner := d.rules.Definition.Owner(d.source.Number, reading.ID)
	st.ids, record.Lane = ids, int16(owner)
	st.Events[owner] = append(st.Events[owner], reading.Event)
	return nil
}
