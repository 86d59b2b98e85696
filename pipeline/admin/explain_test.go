package admin

import (
	"fmt"
	"slices"
	"testing"

	"github.com/kdedup/kdedup/dedup"
)

func entry(partition int32, offset, time int64) dedup.Event {
	return dedup.Event{Time: time, Origin: dedup.Origin{Partition: partition, Offset: offset}}
}

func TestARecordThatIsEnteredAgainIsListedOnce(t *testing.T) {
	withdrawal := entry(1, 4, 20)
	withdrawal.Withdrawn = true
	var kept []dedup.Event
	for _, e := range []dedup.Event{entry(0, 9, 30), entry(1, 4, 20), entry(0, 5, 10), entry(0, 9, 30), withdrawal} {
		kept = addEntry(kept, e)
	}
	if got, want := fmt.Sprint(kept), fmt.Sprint([]dedup.Event{entry(0, 5, 10), entry(0, 9, 30)}); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRetractedEntriesAreNoEvidenceOfDelivery(t *testing.T) {
	subject, before, elsewhere := entry(0, 5, 10), entry(0, 2, 10), entry(1, 7, 10)
	type events = []dedup.Event
	for name, c := range map[string]struct {
		entries, retracted events
		want               string
	}{
		"kept":                            {events{subject}, nil, "own 0:5"},
		"dropped":                         {events{before}, nil, "original 0:2"},
		"judged again":                    {events{before, subject}, events{before}, "own 0:5"},
		"set aside, and a copy then kept": {events{subject, elsewhere}, events{subject}, "set aside, original 1:7"},
		"dropped past recall":             {events{elsewhere}, events{elsewhere}, "undelivered 1:7"},
	} {
		var found evidence
		found.weigh(subject, c.entries, func(e dedup.Event) bool {
			return slices.ContainsFunc(c.retracted, func(r dedup.Event) bool { return r.Origin == e.Origin })
		})
		got := ""
		if found.setAside {
			got = "set aside, "
		}
		for role, e := range map[string]*dedup.Event{"own": found.own, "original": found.original, "undelivered": found.undelivered} {
			if e != nil {
				got += fmt.Sprintf("%s %d:%d", role, e.Origin.Partition, e.Origin.Offset)
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
