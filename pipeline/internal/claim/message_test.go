package claim

import (
	"encoding/hex"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kdedup/kdedup/dedup"
)

func event(id string, offset int64) dedup.Event {
	return dedup.Event{ID: dedup.AppendID(nil, []byte(id)), Time: 1000 + offset, Origin: dedup.Origin{Partition: 3, Offset: offset}}
}

var (
	sampleClaim  = Claim{Lane: 1, Partition: 3, From: 10, To: 40, Committed: 7, Events: []dedup.Event{event("x", 10), event("yy", 31)}}
	sampleAnswer = Answer{Lane: 1, Partition: 3, From: 10, To: 40, LateBefore: 900, Drops: []Drop{{31, dedup.Origin{Partition: 2, Offset: 55}}}}
)

// Members of different releases meet during an upgrade, so the bytes are pinned.
func TestMessagesKeepTheirForm(t *testing.T) {
	for pinned, want := range map[string]Message{
		"6b6901430a020614500eee0206e40f140178ea032a2a027979": {Epoch: 5, Claim: &sampleClaim},
		"6b6901410a02061450880e023e042f":                     {Epoch: 5, Answer: &sampleAnswer},
	} {
		value, _ := hex.DecodeString(pinned)
		if got, err := Parse(value, nil); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("read %+v, error %v", got, err)
		}
		if got := hex.EncodeToString(encode(want)); got != pinned {
			t.Errorf("wrote %s, want %s", got, pinned)
		}
	}
}

func encode(m Message) []byte {
	if m.Claim != nil {
		return m.Claim.Encode(m.Epoch)
	}
	return m.Answer.Encode(m.Epoch)
}

func TestLanesOfIDsNeverChange(t *testing.T) {
	var lanes []int32
	for id := range strings.FieldsSeq("a b c d e f 123e4567-e89b-12d3-a456-426614174000") {
		lanes = append(lanes, LaneOf(dedup.AppendID(nil, []byte(id)), 32))
	}
	if got := fmt.Sprint(lanes); got != "[13 29 29 8 30 22 30]" {
		t.Errorf("lanes %s", got)
	}
}

func TestParseNamesTheFault(t *testing.T) {
	newer, outside := sampleClaim.Encode(5), sampleClaim
	newer[len(magic)]++
	outside.To = 31
	for want, value := range map[string][]byte{"not written by kdedup": []byte("hello"), "version 2": newer, "malformed": outside.Encode(5)} {
		if _, err := Parse(value, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

func TestALongStretchIsSplitIntoClaimsThatJoin(t *testing.T) {
	var events []dedup.Event
	for offset := range int64(2*MaxEvents + 1) {
		events = append(events, event("x", 100+2*offset))
	}
	var spans []int64
	for _, c := range NewAsker(1, 3, 90).Ask(events, 5000) {
		spans = append(spans, c.From, c.To, int64(len(c.Events)))
	}
	if got := fmt.Sprint(spans); got != "[90 1124 512 1124 2148 512 2148 5000 1]" {
		t.Errorf("from, to and events of each claim: %s", got)
	}
}

func FuzzParse(f *testing.F) {
	withdrawn, wrapping := sampleClaim, sampleAnswer
	withdrawn.Events = slices.Clone(withdrawn.Events)
	withdrawn.Events[0].Since, withdrawn.Events[1].Withdrawn = 4, true
	wrapping.Drops = []Drop{{Offset: 11}, {Offset: 12}, {Offset: 13}, {Offset: math.MaxInt64}, {Offset: 14}, {Offset: 15}, {Offset: 16}, {Offset: 17}, {Offset: 18}, {Offset: 19}}
	for _, value := range [][]byte{sampleClaim.Encode(5), withdrawn.Encode(5), sampleAnswer.Encode(5), wrapping.Encode(5)} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		m, err := Parse(value, nil)
		if err != nil {
			return
		}
		if again, err := Parse(encode(m), nil); err != nil || !reflect.DeepEqual(again, m) {
			t.Errorf("%+v came back as %+v, error %v", m, again, err)
		}
		// Lanes and workers search these lists by halves, so they must rise, and within the message's range.
		var offsets []int64
		if m.Claim != nil {
			offsets = append(offsets, m.Claim.From-1)
			for _, e := range m.Claim.Events {
				offsets = append(offsets, e.Origin.Offset)
			}
			offsets = append(offsets, m.Claim.To)
		} else {
			offsets = append(offsets, m.Answer.From-1)
			for _, d := range m.Answer.Drops {
				offsets = append(offsets, d.Offset)
			}
			offsets = append(offsets, m.Answer.To)
		}
		if !slices.IsSorted(offsets) || len(slices.Compact(slices.Clone(offsets))) != len(offsets) || len(offsets) > len(value) {
			t.Errorf("accepted the offsets %v from %d bytes", offsets, len(value))
		}
	})
}
