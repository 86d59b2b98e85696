package lane

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

var definition = spec.Definition{
	Incarnation: 7, Cluster: "c", Group: "g", Input: spec.Topic{Name: "in", ID: "i"}, Output: spec.Topic{Name: "out", ID: "o"},
	ID: []string{"json:id"}, Window: time.Second, Lanes: 2, Start: map[int32]int64{0: 0, 1: 0},
}

func span(from, to int64) spec.Span { return spec.Span{From: from, To: to} }

// memoryLog is a log whose offsets are its indexes.
type memoryLog struct {
	values [][]byte
	// before, if set, runs ahead of each append.
	before func(value []byte)
}

func (l *memoryLog) Append(value []byte) (int64, error) {
	if l.before != nil {
		l.before(value)
	}
	l.values = append(l.values, bytes.Clone(value))
	return int64(len(l.values) - 1), nil
}

func (l *memoryLog) Read(span spec.Span) (records []Record, _ error) {
	for offset := span.From; offset < span.To; offset++ {
		records = append(records, Record{offset, l.values[offset]})
	}
	return records, nil
}

func (l *memoryLog) from(offset int64) []Record {
	records, _ := l.Read(span(offset, int64(len(l.values))))
	return records
}

// rig is lane 0 with its log.
type rig struct {
	*testing.T
	*Lane
	log    *memoryLog
	writer *Writer
}

func opened(t *testing.T, dir string) *rig {
	l, err := Open(dir, 0, definition, 1000)
	r := &rig{T: t, Lane: l, log: new(memoryLog)}
	r.check(err)
	t.Cleanup(func() { r.check(l.Close()) })
	return r
}

// replayed is a new owner of a copy of a log, with no disk.
func replayed(t *testing.T, log [][]byte) *rig { return opened(t, t.TempDir()).take(log) }

func founded(t *testing.T) *rig { return opened(t, t.TempDir()).found() }

func (r *rig) found() *rig {
	r.take(nil).write(Founding(&definition, 0))
	return r
}

// take appends a barrier to a copy of a log, and replays up to it.
func (r *rig) take(log [][]byte) *rig {
	r.log, r.writer = &memoryLog{values: slices.Clone(log)}, NewWriter()
	r.check(r.writer.Flush(r.log))
	r.replay(r.log.from(r.Stats().Offset))
	return r
}

// write commits entries that do not come from the lane.
func (r *rig) write(entries []byte) {
	r.check(r.writer.Write(r.log, entries))
	r.replay(r.log.from(r.writer.Span().From))
}

func (r *rig) replay(records []Record) {
	r.Helper()
	for _, record := range records {
		_, err := r.Replay(record)
		r.check(err)
	}
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) commit(clock int64) {
	change, err := r.Prepare(dedup.Clocks{Lowest: clock, Highest: clock})
	r.check(err)
	r.check(r.writer.Write(r.log, change.Entries))
	r.check(r.Commit(r.writer.Span()))
}

func (r *rig) survey() *Survey {
	survey := &Survey{Visit: func(dedup.Event, bool) {}}
	for _, record := range r.log.from(0) {
		r.check(survey.Read(record))
	}
	return survey
}

// advance moves source 0 on, with nothing to deliver.
func (r *rig) advance(to spec.Position) { r.Plans().Plan(0, plan.Step{End: to}) }

// claimOf spells source 1's records from an offset on, one id a word. A dash is one that is freed. Nothing is delivered.
func claimOf(from, time int64, ids string) claim.Claim {
	const source = 1
	c := claim.Claim{Question: claim.Question{Source: source, Span: span(from, from)}, First: true}
	for id := range strings.FieldsSeq(ids) {
		if id == "-" {
			c.Freed = c.Freed.Add(span(c.To, c.To+1))
		} else {
			origin := dedup.Origin{Partition: source, Offset: c.To}
			c.Events = append(c.Events, dedup.Event{ID: dedup.AppendID(nil, []byte(id)), Time: time, Origin: origin})
		}
		c.To++
	}
	return c
}

// decide returns the answer's drops.
func (r *rig) decide(c claim.Claim) string {
	answer, _, err := r.Decide(c)
	r.check(err)
	return fmt.Sprint(answer.Drops)
}

// ask also commits them.
func (r *rig) ask(c claim.Claim) string {
	defer r.commit(0)
	return r.decide(c)
}

// free returns what a lane has newly retracted of a span of source 1.
func (r *rig) free(from, to int64) string {
	_, decision, err := r.Decide(claimOf(from, 0, strings.Repeat("- ", int(to-from))))
	r.check(err)
	return fmt.Sprint(decision.Retracted)
}

// numbered spells so many ids with one prefix.
func numbered(prefix string, count int) string {
	var ids strings.Builder
	for number := range count {
		fmt.Fprintf(&ids, "%s-%d ", prefix, number)
	}
	return ids.String()
}

func asJSON[T ledger | state](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}
