package sample

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
)

// mostNamedStates is the most different words that are taken for states on sight. More may be ids that keys share.
const mostNamedStates = 64

// CheckStates refuses an id that names a key's state, where it should name an event.
//
// An event's id belongs to one key, so only parts that recur across keys are in doubt. Sequence numbers, versions and
// times recur too. They differ from states in that they are not words, and that within a key they rise, retries aside.
func (s *Sample) CheckStates() error {
	hs, names := s.histories, s.subject.Rule.Parts()
	parts := hs.besidesEntity(names)
	states := hs.statesOf(parts)
	hasEntity := len(parts) < len(names)
	var evidence string
	switch {
	case len(parts) == 0 || states.visits == 0 || 2*states.recurring < states.visits:
		return nil
	case !hasEntity && states.recurringValues < 2: // one id on many events, which is a fault of another kind
		return nil
	case len(states.keys) == 1 && !slices.Contains(names, "key"): // a constant beside what may be an event's id
		return nil
	case states.areWords(), states.areBits() && hs.returns > 0:
		evidence = fmt.Sprintf("%d keys share %q", len(states.keys[states.commonest]), shorten(states.commonest))
	case hs.wander():
		evidence = fmt.Sprintf("keys share its values and go back among them, as from %q to %q",
			shorten(hs.example[0].spell(parts)), shorten(hs.example[1].spell(parts)))
	default:
		return nil
	}
	return fmt.Errorf("the input topic %q is compacted, and %s seems to name a state and not an event: in a sample, %s\n"+
		"a state that returns would be dropped, so open, shut, open would end as shut\n"+
		"add a part that names the event, such as a sequence number (for a group that exists, with kdedup rebuild), "+
		"or pass --allow-key-or-value-id if this id is what you want",
		s.subject.Topic.Name, "--id "+strings.Join(pick(names, parts), " --id "), evidence)
}

// warnOfReturns covers what a sample cannot tell from retries, such as a state that no two keys share.
func (s *Sample) warnOfReturns(log *slog.Logger) {
	const fewest = 5
	if hs := s.histories; hs.returns >= fewest && 4*hs.returns >= hs.moves {
		log.Warn("on this compacted topic, keys often go back to an id that they had; unless those records are retries, "+
			"--id names a state, and dropping them leaves a key with an old value", "returns", hs.returns)
	}
}

// wander reports whether keys go back more often than retries explain. A key that moves at random goes back half
// of the time. One that goes round in a circle returns more often than a replay of all its records would.
func (hs *histories) wander() bool {
	return hs.stepsBack >= 2 && (5*hs.stepsBack >= 2*hs.moves || hs.returns > 2*hs.changes)
}

// besidesEntity returns the indexes of the parts that do not merely say whose record it is.
func (hs *histories) besidesEntity(names []string) (parts []int) {
	// If keys repeat and their ids never change, the key itself may be the event's id.
	keyIsEntity := hs.changedKeys > 0 || hs.repeatedKeys == 0
	for i, name := range names {
		steady := !hs.varies[i]
		likeKey := steady && (hs.changedKeys >= 2 || keyIsEntity && !hs.outsideKey[i])
		if name != "key" && !likeKey {
			parts = append(parts, i)
		}
	}
	return parts
}

// states is how keys share the values of some parts. A visit is one id of one key, however many records have it.
type states struct {
	keys map[string]map[string]bool // by value

	visits, recurring, words int // all visits, those whose value another key has too, and those whose value is a word
	recurringValues          int
	commonest                string
}

func (hs *histories) statesOf(parts []int) states {
	st := states{keys: map[string]map[string]bool{}}
	var values []string
	for _, h := range hs.all {
		for _, v := range h.visited {
			value := v.spell(parts)
			values = append(values, value)
			if st.keys[value] == nil {
				st.keys[value] = map[string]bool{}
			}
			st.keys[value][h.key.key] = true
		}
	}
	st.visits = len(values)
	for _, keys := range st.keys {
		if len(keys) > 1 {
			st.recurringValues++
		}
	}
	most := 0
	for _, value := range values {
		keys := len(st.keys[value])
		if keys > 1 {
			st.recurring++
		}
		if keys > 1 && isWord(value) {
			st.words++
		}
		if keys > most {
			most, st.commonest = keys, value
		}
	}
	return st
}

func (st *states) areWords() bool {
	return 2*st.words >= st.recurring && st.recurringValues <= mostNamedStates
}

func (st *states) areBits() bool {
	return len(st.keys) == 2 && st.keys["0"] != nil && st.keys["1"] != nil
}

func (v *visited) spell(parts []int) string { return strings.Join(pick(v.parts, parts), ", ") }

func pick(all []string, indexes []int) (picked []string) {
	for _, i := range indexes {
		picked = append(picked, all[i])
	}
	return picked
}
