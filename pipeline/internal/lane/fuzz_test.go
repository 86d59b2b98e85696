package lane

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"testing"

	"github.com/kdedup/kdedup/dedup"
)

// Whatever a lane replays, a survey reads too and agrees with. The lane's lists survive being logged again, and it still decides.
func FuzzLog(f *testing.F) {
	separator := []byte("\n\n\n")
	log := goldenLog(f)
	f.Add(bytes.Join(log[1:], separator))
	for _, record := range log {
		f.Add(record)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, records []byte) {
		r := opened(t, dir)
		survey := Survey{Visit: func(dedup.Event, bool) {}}
		for offset, record := range append(log[:1:1], bytes.Split(records, separator)...) {
			surveyErr := survey.Read(record)
			if _, err := r.Replay(int64(offset), record); err != nil {
				if Disposable(err) {
					t.Fatalf("a fault in the log would be replayed for ever: %v", err)
				}
				return
			}
			r.check(surveyErr)
		}
		stats := r.Stats()
		if !maps.Equal(survey.Positions, r.committed.Positions) || survey.Rebuilding != stats.Rebuilding || survey.Holding().IDs != stats.Held {
			t.Fatalf("the survey is %+v, and the lane %+v with %+v", survey, r.committed, stats)
		}
		wantLoggedAgain(r)
		wantANewIDKeptOnce(r)
	})
}

func wantLoggedAgain(r *rig) {
	again := replayed(r.T, append(append(Found(definition, 0, nil, false), positionRecords(r.committed.Positions)...), accountRecords(r.working().allAccounts())...))
	if got, want := fmt.Sprint(again.committed.Positions, again.working().allAccounts()), fmt.Sprint(r.committed.Positions, r.working().allAccounts()); got != want {
		r.Fatalf("%s came back as %s", want, got)
	}
}

func wantANewIDKeptOnce(r *rig) {
	account := r.committed.Accounts.of(1)
	from := account.Undecided
	if from > math.MaxInt64-2 || r.store.Retracted(dedup.Origin{Partition: 1, Offset: from}) {
		return
	}
	const id = "an-id-so-long-that-only-its-digest-is-stored,-which-no-search-will-guess"
	if got, want := r.ask(claimOf(from, 5000, id+" "+id)), fmt.Sprintf("[{%d {1 %d}}]", from+1, from); got != want {
		r.Fatalf("the drops are %s, want %s", got, want)
	}
}

// The lane's part of a checkpoint is refused as disposable, or gives a lane that works.
func FuzzMeta(f *testing.F) {
	text, err := dedup.ReadMeta(goldenState)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(text)
	for _, more := range []string{`"positions":null`, `"snapshots":null`, `"accounts":null`, `"accounts":{"1":null}`, `"accounts":{"1":{"floor":9}}`,
		`"accounts":{"1":{"undecided":4,"drops":[{"Offset":4}]}}`} {
		f.Add(fmt.Appendf(nil, "%s,%s}", text[:len(text)-1], more))
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text []byte) {
		saved, err := parseMeta(text, 0, &definition)
		if err != nil {
			if !Disposable(err) {
				t.Fatal(err)
			}
			return
		}
		r := opened(t, dir)
		text, err = json.Marshal(meta{definition, 0, saved})
		r.check(err)
		r.committed, err = parseMeta(text, 0, &definition)
		if r.check(err); !reflect.DeepEqual(r.committed.Positions, saved.Positions) || r.committed.Offset != saved.Offset {
			t.Fatalf("%+v came back as %+v", saved, r.committed)
		}
		r.committed.Snapshots[0] = 0
		r.Advance(0, Position{Next: 1})
		wantLoggedAgain(r)
		wantANewIDKeptOnce(r)
	})
}
