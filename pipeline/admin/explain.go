package admin

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/overuse"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
	"github.com/kdedup/kdedup/pipeline/security"
)

// Verdict is what became of a record, or what is known of an id.
type Verdict string

// The verdicts. The last three leave the question open.
const (
	Kept      Verdict = "kept"
	Dropped   Verdict = "dropped"
	NoID      Verdict = "no_id"
	Tombstone Verdict = "tombstone"
	// NotSeen is for an id that the group has never kept.
	NotSeen Verdict = "not_seen"
	// NoRecord is for an offset that holds no committed record.
	NoRecord   Verdict = "no_record"
	NotReadYet Verdict = "not_read_yet"
	// NotHandled is for a record that the group's present state never decided: it came before the group's start or
	// its last rebuild, or was skipped or set aside.
	NotHandled    Verdict = "not_handled"
	NoLongerKnown Verdict = "no_longer_known"
)

// Explanation says why.
type Explanation struct {
	Verdict Verdict `json:"verdict"`
	// Reason says it in a sentence.
	Reason string `json:"reason"`
	// ID has one text for each part. It is the producer's: escape it before it reaches a terminal.
	ID []string `json:"id"`
	// Time is the record's timestamp.
	Time time.Time `json:"time,omitzero"`
	// Kept lists the kept copies that bear on the question: for an id, the latest hundred.
	Kept []Copy `json:"kept"`
	// Payload is the record's value, if it was asked for.
	Payload *string `json:"payload,omitempty"`
}

// Copy is a kept record.
type Copy struct {
	// Topic is "input", or "output" for one that a rebuild found delivered.
	Topic     string    `json:"topic"`
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset"`
	Time      time.Time `json:"time,omitzero"`
}

// Question asks about the input record at Position or, if ID is set, about that id.
type Question struct {
	Position dedup.Origin
	// ID has a text for each part; see [dedup.Rule.Meanings].
	ID          []string
	WithPayload bool
	// Registry is needed for a Position, if the group's id has an avro: or proto: part.
	Registry security.Registry
	// Progress, if set, is told how much of the log has been read.
	Progress func(done, total int64)
}

// QuestionError is a [Question] that does not fit the group.
type QuestionError struct{ error }

func copyOf(e dedup.Event) Copy {
	at, adopted := spec.Delivered(e.Origin)
	c := Copy{Topic: "input", Partition: at.Partition, Offset: at.Offset, Time: timeOf(e.Time)}
	if adopted {
		c.Topic = "output"
	}
	return c
}

// Explain reads the logs of the one or two lanes that can know, or all of them for an id in partition scope.
func (g *Group) Explain(ctx context.Context, q Question) (*Explanation, error) {
	d, input, err := g.open(ctx)
	if err != nil {
		return nil, err
	}
	rule, err := identity.ParseStoredRule(d.ID, q.Registry, g.log)
	if err != nil {
		return nil, QuestionError{err}
	}
	in := &inquiry{Group: g, Question: q, definition: d, rule: rule, answer: Explanation{ID: q.ID, Kept: []Copy{}}}
	switch {
	case q.ID != nil:
		err = in.explainID(ctx)
	case q.Position.Partition < 0 || q.Position.Partition >= input.Partitions:
		err = fmt.Errorf("topic %q has partitions 0-%d, and no partition %d", input.Name, input.Partitions-1, q.Position.Partition)
	default:
		err = in.explainRecord(ctx)
	}
	return &in.answer, err
}

type inquiry struct {
	*Group
	Question
	definition *spec.Definition
	rule       *identity.Rule
	answer     Explanation
}

func (in *inquiry) conclude(verdict Verdict, reason string, kept ...dedup.Event) {
	in.answer.Verdict, in.answer.Reason = verdict, reason
	for _, e := range kept {
		in.answer.Kept = append(in.answer.Kept, copyOf(e))
	}
}

// search passes the ids and tombstones of some lanes to visit. Calls for different lanes may overlap.
func (in *inquiry) search(ctx context.Context, lanes []int32, visit func(e dedup.Event, tombstone bool)) (map[int32]*lane.Survey, error) {
	retimed := func(e dedup.Event, tombstone bool) {
		e.Time = decode.EventTime(e.Time) // version 1 took every timestamp for milliseconds
		visit(e, tombstone)
	}
	surveys := map[int32]*lane.Survey{}
	for _, index := range lanes {
		surveys[index] = &lane.Survey{Visit: retimed, Incarnation: in.definition.Incarnation}
	}
	held, err := in.group.Survey(ctx, surveys, in.Progress)
	if err != nil {
		return nil, err
	}
	for index, survey := range surveys {
		switch {
		case group.Unfounded(in.definition, survey, held[index]):
		case survey.Definition == nil && held[index].From > 0:
			return nil, fmt.Errorf("the log of lane %d has been deleted: run kdedup rebuild --group %s", index, in.group.Name)
		case survey.Definition == nil || survey.Rebuilding() || survey.Definition.Incarnation != in.definition.Incarnation:
			return nil, fmt.Errorf("a rebuild of group %q has not finished: wait for it or, if it was interrupted, run it again", in.group.Name)
		}
	}
	return surveys, nil
}

// addEntry adds a log's entry to the kept events of one id. A record that a lane has entered again counts once,
// and a withdrawal, which only version 1 wrote, cancels its record.
func addEntry(kept []dedup.Event, e dedup.Event) []dedup.Event {
	kept = slices.DeleteFunc(kept, func(k dedup.Event) bool { return k.Origin == e.Origin })
	if e.Withdrawn {
		return kept
	}
	at, _ := slices.BinarySearchFunc(kept, e.Time, func(k dedup.Event, time int64) int { return cmp.Compare(k.Time, time) })
	e.ID = nil // it points into the log's record
	return slices.Insert(kept, at, e)
}

func (in *inquiry) explainID(ctx context.Context) error {
	const mostCopies = 100
	ids, err := in.rule.Meanings(in.ID)
	if err != nil && len(in.ID) != len(in.definition.ID) {
		return QuestionError{fmt.Errorf("%w: give one --value for each", err)}
	} else if err != nil {
		return QuestionError{err}
	}
	lanes := wire.Indexes(in.definition.Lanes)
	if !in.definition.PerPartition {
		lanes = nil
		for _, id := range ids {
			lanes = append(lanes, in.definition.Owner(0, id))
		}
	}
	isMeant := func(found dedup.ID) bool {
		return slices.ContainsFunc(ids, func(id dedup.ID) bool { return bytes.Equal(id, found) })
	}
	var mu sync.Mutex
	var kept []dedup.Event
	surveys, err := in.search(ctx, lanes, func(e dedup.Event, tombstone bool) {
		if !tombstone && isMeant(e.ID) {
			mu.Lock()
			defer mu.Unlock()
			kept = addEntry(kept, e)
			kept = kept[max(len(kept)-mostCopies, 0):]
		}
	})
	var forgotten int64
	overused := slices.ContainsFunc(ids, in.definition.IsOverused)
	for _, survey := range surveys {
		overused = overused || slices.ContainsFunc(survey.Overused(), func(t overuse.Tally) bool { return isMeant(t.ID) })
		forgotten, kept = max(forgotten, survey.Holding().Forgotten), slices.DeleteFunc(kept, survey.Retracted)
	}
	switch {
	case overused:
		in.conclude(NoID, "this id is overused: many different events have had it, so its records are treated as having no id", kept...)
	case len(kept) > 0:
		in.conclude(Kept, "the group remembers this id", kept...)
	case forgotten > 0:
		in.conclude(NoLongerKnown, fmt.Sprintf("no event with this id was kept after %s; whether one was before is no longer known", timeOf(forgotten).Format(time.RFC3339)))
	default:
		in.conclude(NotSeen, "the group has kept no event with this id")
	}
	return err
}
