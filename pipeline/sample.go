package pipeline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

const (
	sampleRecords = 5000 // from the start of the input, and as many from its end
	sampleBytes   = 16 << 20
)

// sampler tries the id rule on some of the input before a new group is made.
type sampler struct {
	*member
	topic                       string
	mu                          sync.Mutex
	reader                      *identity.Reader
	keptAt                      map[string]int64
	fields                      []string
	records, withID, duplicates int
	setAside                    int // records that a run wrote as duplicates or dead letters
	bytes                       int
	unreadable                  error // of the first record whose schema could not be had
}

// sample tries the rule on a topic, at the given offsets and at its end.
func (m *member) sample(ctx context.Context, input wire.Topic, starts map[int32]int64) error {
	indexes := wire.Indexes(input.Partitions)
	firsts, err := m.client.Offsets(ctx, input.Name, indexes, wire.Start)
	if err != nil {
		return err
	}
	ends, err := m.client.Offsets(ctx, input.Name, indexes, wire.Stable)
	if err != nil {
		return err
	}
	s := &sampler{member: m, topic: input.Name, reader: identity.NewReader(ctx, m.rule), keptAt: map[string]int64{}}
	each := max(sampleRecords/int64(input.Partitions), 20)
	reached := map[int32]int64{}
	for _, index := range indexes {
		reached[index] = max(firsts[index], min(starts[index], ends[index]-each))
	}
	if err := s.read(ctx, reached, ends, each); err != nil {
		return err
	}
	for _, index := range indexes {
		reached[index] = max(reached[index], ends[index]-each)
	}
	if err := s.read(ctx, reached, ends, each); err != nil {
		return err
	}
	return s.judge()
}

// read samples up to each records of every partition, and moves reached past them.
func (s *sampler) read(ctx context.Context, reached, ends map[int32]int64, each int64) error {
	taken := map[int32]int64{}
	s.bytes = 0
	return s.client.Read(ctx, wire.Reading{
		Topic: s.topic, From: reached, Until: ends, Deleted: wire.IgnoreDeleted,
		Handle: func(chunk wire.Chunk) error {
			s.mu.Lock()
			defer s.mu.Unlock()
			err := chunk.Each(func(record *batch.Record) error {
				if taken[chunk.Partition]++; taken[chunk.Partition] > each || s.bytes > sampleBytes {
					return wire.ErrEnough
				}
				reached[chunk.Partition] = record.Offset + 1
				return s.try(chunk.Partition, record)
			})
			if err != nil {
				return wire.ErrEnough // the run reports what cannot be read, unless it is skipped
			}
			return nil
		},
	})
}

func (s *sampler) try(partition int32, record *batch.Record) error {
	if record.Value == nil || s.config.skipsIn(partition).past(record.Offset) != record.Offset && s.topic == s.config.Input {
		return nil
	}
	s.records, s.bytes = s.records+1, s.bytes+len(record.Body)
	if bytes.Contains(record.Body, []byte(group.ReasonHeader)) {
		s.setAside++
	}
	id, reason, err := s.reader.AppendID(nil, record)
	if errors.As(err, &dedup.SchemaError{}) && s.unreadable == nil {
		s.unreadable = fmt.Errorf("cannot read the id at offset %d of %v: %w", record.Offset, wire.Partition{Topic: s.topic, Index: partition}, err)
	}
	if err != nil {
		return err
	}
	if reason != dedup.HasID {
		return s.noteFields(record)
	}
	s.withID++
	if s.wanted.PerPartition {
		id = fmt.Appendf(id, "%d", partition)
	}
	if at, seen := s.keptAt[string(id)]; seen && max(at-record.Time, record.Time-at) < s.config.Window.Milliseconds() {
		s.duplicates++
	} else {
		s.keptAt[string(id)] = record.Time
	}
	return nil
}

func (s *sampler) noteFields(record *batch.Record) error {
	const recordsLookedAt = 100
	if s.records > recordsLookedAt {
		return nil
	}
	fields, err := s.reader.Fields(record)
	s.fields = identity.MergeFields(s.fields, fields)
	return err
}

func (s *sampler) judge() error {
	if s.records == 0 {
		return nil
	}
	if s.setAside == s.records && s.topic != s.config.Input && s.topic != s.config.Output {
		return fmt.Errorf("topic %q holds duplicates or dead letters, which were not delivered: name a topic of delivered events", s.topic)
	}
	if s.withID == 0 && s.config.NoID != NoIDForward && s.unreadable != nil {
		return s.unreadable
	}
	if s.withID == 0 && s.config.NoID != NoIDForward {
		return fmt.Errorf("none of %d records sampled from topic %q has an id under --id %s\nthey have: %s\n"+
			"correct --id, or pass --no-id forward to copy records with no id",
			s.records, s.topic, strings.Join(s.rule.Parts(), " --id "), strings.Join(s.fields, ", "))
	}
	share := func(count int) string { return fmt.Sprintf("%.1f%%", 100*float64(count)/float64(s.records)) }
	s.log.Info("sampled; if the share to drop is too high, --id names an entity and not an event",
		"topic", s.topic, "records", s.records, "would_drop", share(s.duplicates), "no_id", share(s.records-s.withID))
	return nil
}
