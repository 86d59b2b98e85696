package rebuild

import (
	"encoding/json"
	"fmt"
	"strings"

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
