package lane

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"testing"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Whatever a lane replays, a survey reads too and agrees with. The lane's lists survive being logged again, and it still decides.
func FuzzLog(f *testing.F) {
	separator := []byte("\n\n\n")
	first := goldenLog(f, logV1)[0] // a snapshot of version 1, after which both versions count
	for _, file := range []string{logV1, logV2} {
		log := goldenLog(f, file)
		f.Add(bytes.Join(log[1:], separator))
		for _, record := range log {
			f.Add(record)
			if p, err := parseRecord(record); err == nil && p.kind == kindWhole {
				f.Add(encodePart(kindWhole, 1, p.body))
			}
		}
	}
	f.Add(bytes.Join(append([][]byte{barrier()}, goldenLog(f, logV2)[2:]...), separator))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, records []byte) {
		r := opened(t, dir)
		r.log.values = append([][]byte{first}, bytes.Split(records, separator)...)
		for _, record := range r.log.from(0) {
			if _, err := r.Replay(record); Disposable(err) {
				t.Fatalf("a fault in the log would be replayed for ever: %v", err)
			} else if err != nil {
				return
			}
		}
		survey, stats := r.survey(), r.Stats()
		if asJSON(survey.ledger) != asJSON(r.committed.ledger) || survey.Transactional() != stats.Transactional || survey.Holding().IDs != stats.Held {
			t.Fatalf("the survey is %+v, and the lane %+v with %+v", survey, r.committed, stats)
		}
		wantLoggedAgain(r)
		wantANewIDKeptOnce(r)
	})
}

func wantLoggedAgain(r *rig) {
	want := ledger{Sources: r.committed.Sources, Accounts: r.committed.Accounts, Upgraded: true}
	again := replayed(r.T, nil)
	again.write((&snapshot{Definition: definition, Sources: want.Sources, Accounts: want.Accounts}).appendTo(nil))
	if got := asJSON(again.committed.ledger); got != asJSON(want) {
		r.Fatalf("%s came back as %s", asJSON(want), got)
	}
}

func wantANewIDKeptOnce(r *rig) {
	from := r.committed.Accounts.of(1).Undecided
	if from > math.MaxInt64-2 || r.store.Retracted(dedup.Origin{Partition: 1, Offset: from}) {
		return
	}
	const id = "an-id-so-long-that-only-its-digest-is-stored,-which-no-search-will-guess"
	r.writer = holding(r.T, r.log)
	if got, want := r.ask(claimOf(from, 5000, id+" "+id)), fmt.Sprintf("[{%d {1 %d}}]", from+1, from); got != want {
		r.Fatalf("the drops are %s, want %s", got, want)
	}
}

// The lane's part of a checkpoint is refused as disposable, or gives a lane that works.
func FuzzMeta(f *testing.F) {
	for _, golden := range []string{stateV1, stateV2} {
		text, err := dedup.ReadMeta(golden)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(text)
		for _, more := range []string{
			`"positions":null`, `"snapshots":null`, `"accounts":null`, `"accounts":{"1":null}`, `"accounts":{"1":{"floor":9}}`,
			`"accounts":{"1":{"undecided":4,"drops":[{"Offset":4}]}}`, `"sources":null`, `"sources":{"0":null}`,
			`"sources":{"0":{"steps":[{"end":{"next":9},"runs":[{"from":1,"to":2,"stream":5}]}]}}`, `"positions":{"0":{"next":99}}`,
		} {
			f.Add(fmt.Appendf(nil, "%s,%s}", text[:len(text)-1], more))
		}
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
		text, err = json.Marshal(meta{Definition: definition, state: saved})
		r.check(err)
		r.committed, err = parseMeta(text, 0, &definition)
		r.check(err)
		if asJSON(r.committed) != asJSON(saved) {
			t.Fatalf("%+v came back as %+v", saved, r.committed)
		}
		r.committed.Snapshots[0] = 0
		r.Plans().Set(0, &plan.Progress{Reached: spec.Position{Next: 1}})
		wantLoggedAgain(r)
		wantANewIDKeptOnce(r)
	})
}
