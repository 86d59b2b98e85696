package simulation

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// kind is a way to break the contract.
type kind string

const (
	lost       kind = "lost"
	repeated   kind = "repeated"
	reordered  kind = "reordered"
	altered    kind = "altered"
	misfiled   kind = "misfiled" // a side topic lacks a record, or says something untrue of one
	silent     kind = "silent"   // what the contract allows only with a warning has had none
	falseAlarm kind = "false alarm"
	miscounted kind = "miscounted"
	stuck      kind = "stuck"
	// failed is no breach of the contract, but an error or a panic of the product.
	failed kind = "failed"
)

type breach struct {
	kind kind
	text string
}

func (b breach) String() string { return fmt.Sprintf("%s: %s", b.kind, b.text) }

// check ends a history from any depth.
func check(err error) {
	if err != nil {
		panic(breach{failed, err.Error()})
	}
}

// witness keeps what the checker needs besides the topics: what the operator has asked for, and what it was told.
type witness struct {
	chance   *chance
	breaches []breach

	skips []spec.Skip // of any owner
	// dropsUnlisted says that some owner had no topic for duplicates.
	dropsUnlisted bool
	// horizon is the time that every partition with unread records has been seen to reach.
	horizon int64

	rebuilds []rebuilding
	// lostFrom has the group's offsets at the time logLost, or is nil.
	lostFrom map[int32]spec.Position
	logLost  time.Duration

	counts spec.Counts
	// unsure and unexpected hold the warnings about each destination, by its name.
	unsure, unexpected map[string]warning
	// freed holds the offsets that warnings have named as set aside after they had been counted as kept.
	freed []string
	// revived holds the sources in which a copy is said to be kept in place of its original.
	revived []int32
	// verdictsForgotten says that a rebuild has warned of records which were judged and not delivered.
	verdictsForgotten bool
	// amended has, for each source, when its plan was last amended, by an owner or by a rebuild.
	amended map[int32]time.Duration
}

type rebuilding struct {
	definition *spec.Definition
	began      time.Duration
}

// warning says who has given one. A zombie's may be wrong, since it knows nothing of its successor's plans.
type warning struct{ given, byOwner bool }

func newWitness(c *chance) *witness {
	return &witness{
		chance: c,
		unsure: map[string]warning{}, unexpected: map[string]warning{}, amended: map[int32]time.Duration{},
	}
}

func (w *witness) accuse(k kind, format string, args ...any) {
	w.breaches = append(w.breaches, breach{k, fmt.Sprintf(format, args...)})
}

func (w *witness) noteFlags(job *spec.Job) {
	w.skips = append(w.skips, job.Skip...)
	w.dropsUnlisted = w.dropsUnlisted || job.Duplicates == ""
}

func (w *witness) noteRebuild(d *spec.Definition) {
	w.rebuilds = append(w.rebuilds, rebuilding{d, w.chance.now})
	for source := range d.Start {
		w.amended[source] = w.chance.now
	}
}

// readAgainByRepair reports whether a repair has passed over a record.
func (w *witness) readAgainByRepair(r *record) bool {
	return slices.ContainsFunc(w.rebuilds, func(b rebuilding) bool { return r.Offset < b.definition.RepairUntil(r.Partition) })
}

// readAgainAfterLoss reports whether the group may have handled a record, and then lost its log
// before its offsets said so.
func (w *witness) readAgainAfterLoss(r *record) bool {
	return w.lostFrom != nil && r.Offset >= w.lostFrom[r.Partition].Next && r.written <= w.logLost
}

// rebuiltBetween reports whether a rebuild came when one record was passed, and another written but not delivered.
func (w *witness) rebuiltBetween(passed, undelivered *record) bool {
	return slices.ContainsFunc(w.rebuilds, func(b rebuilding) bool {
		next := func(source int32) int64 { return max(b.definition.Start[source], b.definition.RepairUntil(source)) }
		// The offset of a record that the input has lost says nothing of its place.
		wasPassed := passed.at < next(passed.Partition) || (passed.truncated && passed.written <= b.began)
		wasAhead := undelivered.at >= b.definition.Start[undelivered.Partition] || undelivered.truncated
		return wasPassed && wasAhead && undelivered.written <= b.began
	})
}

func (w *witness) skipped(r *record) bool {
	return slices.ContainsFunc(w.skips, func(s spec.Skip) bool {
		return s.Partition == r.Partition && s.From <= r.at && r.at <= s.To
	})
}

// hear tells notices apart by their attributes where it can, so that their wording is free to change.
func (w *witness) hear(text string, notice []slog.Attr, fromZombie bool) {
	c, attrs := w.chance, map[string]slog.Value{}
	for _, attr := range notice {
		attrs[attr.Key] = attr.Value
	}
	has := func(key string) bool { return attrs[key].Any() != nil }
	note := func(warnings map[string]warning) {
		name := fmt.Sprintf("%v/%v", attrs["topic"], attrs["partition"])
		warnings[name] = warning{given: true, byOwner: warnings[name].byOwner || !fromZombie}
	}
	switch {
	case has("unsure"):
		note(w.unsure)
	case has("unexpected"):
		note(w.unexpected)
	case has("diverged_at"):
		c.reach(inputTruncated)
		w.amended[int32(attrs["partition"].Int64())] = c.now
		if !fromZombie && !c.weather[truncation] {
			w.accuse(falseAlarm, "the input is said to be truncated at %v", attrs["diverged_at"])
		}
	case has("offsets"):
		c.reach(idFreedAcrossLanes)
		w.freed = append(w.freed, attrs["offsets"].String())
	case strings.Contains(text, "in place of an original"):
		c.reach(dropJudgedAgain)
		w.revived = append(w.revived, int32(attrs["partition"].Int64()))
	case strings.Contains(text, "judged and not delivered"):
		w.verdictsForgotten = true
	case has("cause"):
		cause := attrs["cause"].String()
		w.amended[int32(attrs["partition"].Int64())] = c.now
		c.reachIf(strings.Contains(cause, "refuses"), amendedForRefusal)
		c.reachIf(strings.Contains(cause, "sequence"), amendedForSequence)
		c.reachIf(strings.Contains(cause, "left the input"), amendedForMissing)
		c.reachIf(strings.Contains(cause, "truncated"), amendedForTruncation)
		c.reachIf(strings.Contains(cause, "does not write"), amendedForFlags)
		if !fromZombie && !c.weather.hasAny(refusals, skips, compaction, mixedFlags, stragglers, erasure, elections, truncation) {
			w.accuse(falseAlarm, "a plan is amended because %s", cause)
		}
	}
}

// warnedOfFreeing reports whether a warning has named a record as one whose id was freed.
func (w *witness) warnedOfFreeing(r *record) bool {
	return slices.ContainsFunc(w.freed, func(text string) bool {
		var s spec.Skip
		_, _ = fmt.Sscanf(text, "%d:%d-%d", &s.Partition, &s.From, &s.To) // a single offset has no end
		return s.Partition == r.Partition && s.From <= r.at && r.at <= max(s.From, s.To)
	})
}
