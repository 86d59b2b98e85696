// Package sample tries an id rule on some of a topic's records, to catch settings that would lose events before they do.
//
// A sample is evidence, and no proof: it refuses only what is plain, and warns of the rest. It is for one goroutine.
package sample

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/twmb/murmur3"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// Subject is what a sample is taken of.
type Subject struct {
	Job          *spec.Job
	Rule         *identity.Rule
	Topic        wire.Topic
	PerPartition bool
	// FindStates asks whether the id names a state. That keeps a copy of each key's last value.
	FindStates bool
}

// Sample is what a rule makes of some records.
type Sample struct {
	subject Subject
	reader  decode.Reader

	records, withID int // tombstones are in neither
	unset           int // records whose id is the nil UUID
	fields          []string
	setAside        int   // records that a run wrote as duplicates or dead letters
	unreadable      error // of the first record whose schema could not be had

	times        times
	drops        *drops
	histories    *histories
	alternatives *identity.AlternativesCheck
}

func newSample(ctx context.Context, subject Subject) *Sample {
	return &Sample{
		subject: subject, reader: decode.NewReader(ctx, subject.Rule),
		drops:        newDrops(dedup.Options{Window: subject.Job.Window, PerPartition: subject.PerPartition}),
		histories:    newHistories(),
		alternatives: identity.CheckAlternatives(ctx, subject.Rule),
	}
}

// add takes each partition's records in order.
func (s *Sample) add(partition int32, record *batch.Record) error {
	reading, _, err := s.reader.Read(nil, partition, record)
	if reading.Tombstone {
		s.drops.tombstone(record.Key, reading.Origin)
		return nil
	}
	s.records++
	s.times.add(record.Time)
	if bytes.Contains(record.Body, []byte(spec.ReasonHeader)) {
		s.setAside++
	}
	if errors.As(err, &dedup.SchemaError{}) && s.unreadable == nil {
		where := wire.Partition{Topic: s.subject.Topic.Name, Index: partition}
		s.unreadable = fmt.Errorf("cannot read the id at offset %d of %v: %w", record.Offset, where, err)
	}
	if err != nil {
		return err
	}
	if reading.NoID != dedup.HasID {
		if s.reader.IDs.Unset(record) {
			s.unset++
		}
		return s.noteFields(record)
	}
	s.withID++
	s.alternatives.Add(record)
	reading.Since = s.drops.since(record.Key, partition)
	parts, err := s.reader.IDs.Spell(record, s.subject.FindStates)
	if err != nil {
		return err
	}
	s.drops.add(reading.Event, record.Value, parts)
	if s.subject.FindStates {
		s.histories.add(reading.Event, record, parts)
	}
	return nil
}

func (s *Sample) noteFields(record *batch.Record) error {
	const recordsLookedAt = 100
	if s.records > recordsLookedAt {
		return nil
	}
	fields, err := s.reader.IDs.Fields(record)
	s.fields = identity.MergeFields(s.fields, fields)
	return err
}

// CheckIDs refuses a rule that finds no id, and a topic of records that were set aside.
func (s *Sample) CheckIDs() error {
	job, topic := s.subject.Job, s.subject.Topic.Name
	// The default policy forwards too, but only a user who has asked for that can mean every record.
	useless := s.withID+s.unset == 0 && job.NoID != spec.NoIDForward
	switch {
	case s.records == 0:
		return nil
	case s.setAside == s.records && topic != job.Input && topic != job.Output:
		return fmt.Errorf("topic %q holds duplicates or dead letters, which were not delivered: "+
			"name a topic of delivered events", topic)
	case useless && s.unreadable != nil:
		return s.unreadable
	case useless:
		return fmt.Errorf("none of %d records sampled from topic %q has an id under --id %s\nthey have: %s\n"+
			"correct --id, or pass --no-id forward to copy records with no id",
			s.records, topic, strings.Join(s.subject.Rule.Parts(), " --id "), strings.Join(s.fields, ", "))
	}
	return nil
}

// Report logs the share of records that would be dropped, and warns of what looks like a mistake.
func (s *Sample) Report(log *slog.Logger) {
	if s.records == 0 {
		return
	}
	log = log.With("topic", s.subject.Topic.Name)
	facts := []any{"records", s.records, "would_drop", s.share(s.drops.count), "no_id", s.share(s.records - s.withID)}
	if units := s.times.otherUnits(); units != "" {
		facts = append(facts, "timestamps_in", units)
	}
	log.Info("sampled; if the share to drop is too high, --id names an entity and not an event", facts...)
	if s.unset > 0 {
		log.Warn("sampled records have the nil UUID, which is no id, so their copies are not found; "+
			"make their producer set the id", "share", s.share(s.unset))
	}
	s.warnOfTimes(log)
	s.warnOfCommonID(log)
	s.alternatives.Warn(log)
	s.warnOfReturns(log)
}

func (s *Sample) share(count int) string {
	return fmt.Sprintf("%.1f%%", 100*float64(count)/float64(s.records))
}

// hashOf tells values apart. A collision only changes a count by one.
func hashOf(value []byte) uint64 { return murmur3.Sum64(value) }

// shorten cuts a producer's text down to what a message can hold.
func shorten(text string) string {
	const longest = 100
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "…"
}
