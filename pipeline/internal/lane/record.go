package lane

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/varint"
)

const (
	magic   = "kl"
	version = 1
)

// fullList is the length past which a list of positions or accounts goes on in another record.
const fullList = 48 << 10

type kind byte

const (
	kindBarrier   kind = 'B'
	kindSnapshot  kind = 'S' // begins a generation; all positions and accounts follow it
	kindPositions kind = 'P'
	kindAccounts  kind = 'A'
	kindRebuilt   kind = 'R' // ends a rebuild
	kindJournal   kind = 'J' // an entry of the store's journal
)

// ErrForeign reports a record that is not of a lane's log.
var ErrForeign = errors.New("it was not written by kdedup")

// NewerError reports state that a later release has written.
type NewerError struct{ Version, Known int }

func (e *NewerError) Error() string {
	return fmt.Sprintf("it has format version %d, and this kdedup knows %d\nnothing is lost: upgrade kdedup to the release that wrote it", e.Version, e.Known)
}

func newRecord(k kind, body []byte) []byte {
	return append(append(append(make([]byte, 0, len(magic)+2+len(body)), magic...), version, byte(k)), body...)
}

func splitRecord(record []byte) (kind, []byte, error) {
	body, ours := bytes.CutPrefix(record, []byte(magic))
	switch {
	case !ours || len(body) < 2 || body[0] < version:
		return 0, nil, ErrForeign
	case body[0] > version:
		return 0, nil, &NewerError{Version: int(body[0]), Known: version}
	}
	return kind(body[1]), body[2:], nil
}

// Barrier is a record that says nothing. Its offset is an end of the log that cannot be stale.
func Barrier() []byte { return newRecord(kindBarrier, nil) }

type snapshot struct {
	Definition Definition `json:"definition"`
	Generation uint64     `json:"generation"`
	Begin      []byte     `json:"begin,omitempty"` // the store's entry; the first generation has none
	Rebuilding bool       `json:"rebuilding,omitempty"`
}

func (s *snapshot) record() []byte {
	text, err := json.Marshal(s)
	if err != nil {
		panic(err) // strings and numbers only
	}
	return newRecord(kindSnapshot, text)
}

func parseSnapshot(body []byte) (s snapshot, err error) {
	if err = json.Unmarshal(body, &s); err == nil && s.Definition.Lanes < 1 {
		err = errors.New("its group has no lanes")
	}
	return s, err
}

// Found returns the records with which a lane begins an epoch: a new group's, or one that is yet to be rebuilt.
// It picks the lane's own from all the positions.
func Found(d Definition, index int32, positions map[int32]Position, rebuilding bool) [][]byte {
	own := maps.Clone(positions)
	maps.DeleteFunc(own, func(partition int32, _ Position) bool { return d.Home(partition) != index })
	return append([][]byte{(&snapshot{Definition: d, Rebuilding: rebuilding}).record()}, positionRecords(own)...)
}

// DefinitionIn returns the definition that a record of the log holds, or nil if it holds none.
func DefinitionIn(record []byte) (*Definition, error) {
	k, body, err := splitRecord(record)
	if err != nil || k != kindSnapshot {
		return nil, err
	}
	s, err := parseSnapshot(body)
	return &s.Definition, err
}

// packer spreads a list over records of one kind.
type packer struct {
	kind    kind
	records [][]byte
}

// add appends an item, which is never split.
func (p *packer) add(item func([]byte) []byte) {
	if len(p.records) == 0 || len(p.records[len(p.records)-1]) > fullList {
		p.records = append(p.records, newRecord(p.kind, nil))
	}
	last := &p.records[len(p.records)-1]
	*last = item(*last)
}

func positionRecords(positions map[int32]Position) [][]byte {
	p := packer{kind: kindPositions}
	for _, partition := range slices.Sorted(maps.Keys(positions)) {
		at := positions[partition]
		p.add(func(dst []byte) []byte {
			return varint.Append(dst, int64(partition), at.Next, at.Clock, at.Latest-at.Clock)
		})
	}
	return p.records
}

func readPositions(body []byte, into map[int32]Position) error {
	r := varint.Reader{Rest: body}
	for len(r.Rest) > 0 {
		partition, at := int32(r.Int()), Position{Next: r.Int(), Clock: r.Int()}
		if at.Latest = at.Clock + r.Int(); r.Err == nil {
			into[partition] = at
		}
	}
	return r.Err
}

func accountRecords(accounts map[int32]claim.Account) [][]byte {
	p := packer{kind: kindAccounts}
	for _, partition := range slices.Sorted(maps.Keys(accounts)) {
		for a, first := accounts[partition], true; first || len(a.Drops) > 0; first = false {
			count := min(len(a.Drops), claim.MaxEvents)
			p.add(func(dst []byte) []byte {
				return claim.AppendDrops(varint.Append(dst, int64(partition), a.Floor, a.Undecided-a.Floor), a.Drops[:count])
			})
			a.Drops = a.Drops[count:]
		}
	}
	return p.records
}

func readAccounts(body []byte, into ledger) error {
	r := varint.Reader{Rest: body}
	for len(r.Rest) > 0 {
		partition, a := int32(r.Int()), claim.Account{Floor: r.Int()}
		if a.Undecided, a.Drops = a.Floor+r.Int(), claim.ReadDrops(&r); r.Err != nil || !a.Sound() {
			return varint.ErrShort
		}
		into.of(partition).Merge(a)
	}
	return nil
}
