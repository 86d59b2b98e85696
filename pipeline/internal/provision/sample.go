package provision

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

const (
	sampleRecords = 5000 // from the start of the input, and as many from its end
	sampleBytes   = 16 << 20
)

// Sample tries the id rule on a topic, at the given offsets and at its end. It refuses a rule that finds no id,
// and logs the share of records that it would drop.
func (s Site) Sample(ctx context.Context, topic wire.Topic, starts map[int32]int64, perPartition bool) error {
	indexes := wire.Indexes(topic.Partitions)
	firsts, err := s.Client.Offsets(ctx, topic.Name, indexes, wire.Start)
	if err != nil {
		return err
	}
	ends, err := s.Client.Offsets(ctx, topic.Name, indexes, wire.Stable)
	if err != nil {
		return err
	}
	taken := &sample{
		job: s.Job, topic: topic.Name, perPartition: perPartition,
		reader: decode.NewReader(ctx, s.Rule), keptAt: map[string]int64{},
	}
	each := max(sampleRecords/int64(topic.Partitions), 20)
	reached := map[int32]int64{}
	for _, index := range indexes {
		reached[index] = max(firsts[index], min(starts[index], ends[index]-each))
	}
	if err := taken.read(ctx, s.Client, reached, ends, each); err != nil {
		return err
	}
	for _, index := range indexes {
		reached[index] = max(reached[index], ends[index]-each)
	}
	if err := taken.read(ctx, s.Client, reached, ends, each); err != nil {
		return err
	}
	return taken.judge(s.Rule, s.Log)
}

// sample tallies what a rule makes of some records.
type sample struct {
	job          *spec.Job
	topic        string
	perPartition bool
	reader       decode.Reader

	keptAt                      map[string]int64
	fields                      []string
	records, withID, duplicates int
	setAside                    int   // records that a run wrote as duplicates or dead letters
	unreadable                  error // of the first record whose schema could not be had
}

// read samples up to each records of every partition, and moves reached past them.
func (s *sample) read(ctx context.Context, client *wire.Client, reached, ends map[int32]int64, each int64) error {
	var mu sync.Mutex
	counts, size := map[int32]int64{}, 0
	handle := func(chunk wire.Chunk) error {
		mu.Lock()
		defer mu.Unlock()
		var skipped spec.Spans
		if s.topic == s.job.Input {
			skipped = s.job.Skipped(chunk.Partition)
		}
		err := chunk.Each(func(record *batch.Record) error {
			if counts[chunk.Partition] == each || size > sampleBytes {
				return wire.ErrEnough
			}
			counts[chunk.Partition]++
			reached[chunk.Partition] = record.Offset + 1
			if skipped.Has(record.Offset) {
				return nil
			}
			size += len(record.Body)
			return s.try(chunk.Partition, record)
		})
		if err != nil {
			return wire.ErrEnough // the run reports what cannot be read, unless it is skipped
		}
		return nil
	}
	return client.Read(ctx, wire.Reading{Topic: s.topic, From: reached, Until: ends, Deleted: wire.IgnoreDeleted, Handle: handle})
}

func (s *sample) try(partition int32, record *batch.Record) error {
	reading, _, err := s.reader.Read(nil, partition, record)
	if reading.Tombstone {
		return nil
	}
	s.records++
	if bytes.Contains(record.Body, []byte(spec.ReasonHeader)) {
		s.setAside++
	}
	if errors.As(err, &dedup.SchemaError{}) && s.unreadable == nil {
		where := wire.Partition{Topic: s.topic, Index: partition}
		s.unreadable = fmt.Errorf("cannot read the id at offset %d of %v: %w", record.Offset, where, err)
	}
	if err != nil {
		return err
	}
	if reading.NoID != dedup.HasID {
		return s.noteFields(record)
	}
	s.withID++
	id := string(reading.ID)
	if s.perPartition {
		id += fmt.Sprint(partition)
	}
	if at, seen := s.keptAt[id]; seen && max(at-reading.Time, reading.Time-at) < s.job.Window.Milliseconds() {
		s.duplicates++
	} else {
		s.keptAt[id] = reading.Time
	}
	return nil
}

func (s *sample) noteFields(record *batch.Record) error {
	const recordsLookedAt = 100
	if s.records > recordsLookedAt {
		return nil
	}
	fields, err := s.reader.IDs.Fields(record)
	s.fields = identity.MergeFields(s.fields, fields)
	return err
}

func (s *sample) judge(rule *identity.Rule, log *slog.Logger) error {
	// The default policy forwards too, but only a user who has asked for that can mean every record.
	useless := s.withID == 0 && s.job.NoID != spec.NoIDForward
	switch {
	case s.records == 0:
		return nil
	case s.setAside == s.records && s.topic != s.job.Input && s.topic != s.job.Output:
		return fmt.Errorf("topic %q holds duplicates or dead letters, which were not delivered: "+
			"name a topic of delivered events", s.topic)
	case useless && s.unreadable != nil:
		return s.unreadable
	case useless:
		return fmt.Errorf("none of %d records sampled from topic %q has an id under --id %s\nthey have: %s\n"+
			"correct --id, or pass --no-id forward to copy records with no id",
			s.records, s.topic, strings.Join(rule.Parts(), " --id "), strings.Join(s.fields, ", "))
	}
	share := func(count int) string { return fmt.Sprintf("%.1f%%", 100*float64(count)/float64(s.records)) }
	log.Info("sampled; if the share to drop is too high, --id names an entity and not an event",
		"topic", s.topic, "records", s.records, "would_drop", share(s.duplicates), "no_id", share(s.records-s.withID))
	return nil
}
