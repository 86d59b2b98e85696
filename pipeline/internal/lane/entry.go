package lane

import (
	"encoding/json"
	"errors"
	"maps"

	"github.com/kdedup/kdedup/pipeline/internal/overuse"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/varint"
)

// The kinds of a commit's entries.
const (
	entryJournal    = 'J' // of the store's journal
	entrySnapshot   = 'S' // begins a generation of the store, and has all else that the lane knows
	entryPlans      = 'D'
	entryAccounts   = 'V'
	entryPassed     = 'Q' // follows the accounts that it adds to
	entryReigns     = 'E' // of the accounts
	entryTallies    = 'T'
	entryRebuilding = 'X' // ends an incarnation
	entryRebuilt    = 'R' // ends a rebuild
)

func appendEntry(dst []byte, kind byte, body []byte) []byte {
	return varint.AppendBytes(append(dst, kind), body)
}

func (c *commit) eachEntry(visit func(kind byte, body []byte) error) error {
	for r := (varint.Reader{Rest: c.entries}); len(r.Rest) > 0; {
		kind := r.Rest[0]
		r.Rest = r.Rest[1:]
		body := r.Bytes()
		if r.Err != nil {
			return r.Err
		}
		if err := visit(kind, body); err != nil {
			return err
		}
	}
	return nil
}

type snapshot struct {
	Definition spec.Definition `json:"definition"`
	Generation uint64          `json:"generation"`
	Begin      []byte          `json:"begin,omitempty"` // the store's entry; the first generation has none
	Rebuilding bool            `json:"rebuilding,omitempty"`
	Sources    plan.Table      `json:"sources,omitempty"`
	Accounts   accounts        `json:"accounts,omitempty"`
	Tallies    overuse.Table   `json:"tallies,omitempty"`
	Will       *Will           `json:"will,omitempty"` // only in lane 0's first
}

func (s *snapshot) appendTo(dst []byte) []byte {
	text, err := json.Marshal(s)
	if err != nil {
		panic(err) // strings and numbers only
	}
	return appendEntry(dst, entrySnapshot, text)
}

func parseSnapshot(body []byte) (*snapshot, error) {
	s := new(snapshot)
	if err := json.Unmarshal(body, s); err != nil {
		return nil, err
	}
	if s.Definition.Lanes < 1 || (s.Will != nil && s.Will.Definition.Lanes < 1) || !s.Sources.Sound() || !s.Accounts.sound() {
		return nil, errors.New("its snapshot is malformed")
	}
	return s, nil
}

// Founding returns the commit with which a lane of a new group begins.
func Founding(d *spec.Definition, index int32) []byte {
	sources := plan.Table{}
	for source, offset := range d.Start {
		if d.Home(source) == index {
			sources.Of(source).Reached.Next = offset
		}
	}
	return (&snapshot{Definition: *d, Sources: sources}).appendTo(nil)
}

// Refounding returns the commit with which a lane begins an incarnation that is yet to be rebuilt.
// Lane 0 takes all the sources, so that its commit alone says where the group goes on. It also takes the will, if there is one.
func Refounding(d *spec.Definition, index int32, sources plan.Table, will *Will) []byte {
	if index != 0 {
		will = nil
	}
	sources = maps.Clone(sources)
	maps.DeleteFunc(sources, func(source int32, _ *plan.Progress) bool { return index != 0 && d.Home(source) != index })
	return (&snapshot{Definition: *d, Rebuilding: true, Sources: sources, Will: will}).appendTo(nil)
}

// Journal returns an entry of a store's journal as one of a commit.
func Journal(entry []byte) []byte { return appendEntry(nil, entryJournal, entry) }

// Retirement returns the commit after which no member runs a lane under its present incarnation.
func Retirement() []byte { return appendEntry(nil, entryRebuilding, nil) }
