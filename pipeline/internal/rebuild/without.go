package rebuild

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
)

// Without is the ids that a rebuild leaves out. The zero value has none.
type Without struct {
	entries []string
	meaning map[string][]int // for each id that may be meant, the entries that mean it
}

// ParseWithout reads ids as users write them.
func ParseWithout(entries []string, rule *identity.Rule) (Without, error) {
	w := Without{entries: entries, meaning: map[string][]int{}}
	count := len(rule.Parts())
	for i, entry := range entries {
		parts := splitParts(entry, count)
		ids, err := rule.Meanings(parts)
		if err != nil && len(parts) != count {
			return w, fmt.Errorf("--without has %q: %w; separate them with tabs, or write a JSON array", entry, err)
		} else if err != nil {
			return w, fmt.Errorf("--without has %q: %w", entry, err)
		}
		for _, id := range ids {
			w.meaning[string(id)] = append(w.meaning[string(id)], i)
		}
	}
	return w, nil
}

// overused returns the ids that are no ids in the next incarnation. Those that the group has found overused stay so.
// A repair adds the listed ones, which is how it delivers all their records; any other rebuild forgets them.
func (w Without) overused(old group.Logged, repair bool) (ids []dedup.ID) {
	if old.Definition != nil {
		ids = slices.Clone(old.Definition.Overused)
	}
	for _, tally := range old.Overused {
		ids = append(ids, tally.ID)
	}
	ids = slices.DeleteFunc(ids, func(id dedup.ID) bool { return w.meaning[string(id)] != nil })
	if repair {
		for id := range w.meaning {
			ids = append(ids, dedup.ID(id))
		}
	}
	slices.SortFunc(ids, slices.Compare)
	return slices.CompactFunc(ids, slices.Equal)
}

func splitParts(entry string, count int) (parts []string) {
	if count == 1 {
		return []string{entry}
	}
	var members []json.RawMessage
	if json.Unmarshal([]byte(entry), &members) != nil {
		return strings.Split(entry, "\t")
	}
	for _, member := range members {
		parts = append(parts, string(member))
	}
	return parts
}
