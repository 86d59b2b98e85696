package claim

import (
	"encoding/hex"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

func event(id string, offset int64) dedup.Event {
	return dedup.Event{
		ID: dedup.AppendID(nil, []byte(id)), Time: 1000 + offset, Origin: dedup.Origin{Partition: 3, Offset: offset},
	}
}

func span(from, to int64) spec.Span { return spec.Span{From: from, To: to} }

var (
	sampleQuestion = Question{Lane: 1, Source: 3, Attempt: 2, Span: span(10, 40)}
	sampleEvents   = []dedup.Event{event("x", 10), event("yy", 31)}
	sampleClaim    = Claim{
		Question: sampleQuestion, Delivered: 7, Reign: Reign{Leader: 5, Since: 8},
		Events: sampleEvents, Payloads: sentPayloads{sampleEvents, []byte{10, 0, 31, 0}},
	}
	sampleFirst  = Claim{Question: sampleQuestion, First: true, Delivered: 10, Payloads: sentPayloads{digests: []byte{}}, Freed: spec.Spans{span(12, 14), span(39, 40)}}
	sampleAnswer = Answer{Question: sampleQuestion, LateBefore: 900, Drops: []Drop{{31, dedup.Origin{Partition: 2, Offset: 55}}}}
)

// Members of different releases meet during an upgrade, so the bytes are pinned.
func TestMessagesKeepTheirForm(t *testing.T) {
	for pinned, want := range map[string]Message{
		"6b6902430a020604143c060a0400080a001f00ee0206e40f140178ea032a2a027979": {Incarnation: 5, Claim: &sampleClaim},
		"6b6902460a020604143c000014040404320200":                               {Incarnation: 5, Claim: &sampleFirst},
		"6b6902410a020604143c880e022a042f":                                     {Incarnation: 5, Answer: &sampleAnswer},
		"6b6902440a020604143c0000":                                             {Incarnation: 5, Answer: &Answer{Question: sampleQuestion, Drops: []Drop{}, Contradicted: true}},
		"6b690250":                                                             {},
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

func TestMessagesOfVersion1SayNothing(t *testing.T) {
	for _, pinned := range []string{"6b6901430a020614500eee0206e40f140178ea032a2a027979", "6b6901410a02061450880e023e042f"} {
		value, _ := hex.DecodeString(pinned)
		if got, err := Parse(value, nil); err != nil || got != (Message{}) {
			t.Errorf("read %+v, error %v", got, err)
		}
	}
}

func encode(m Message) []byte {
	switch {
	case m.Claim != nil:
		return m.Claim.Encode(m.Incarnation)
	case m.Answer != nil:
		return m.Answer.Encode(m.Incarnation)
	}
	return Probe()
}

func TestParseNamesTheFault(t *testing.T) {
	newer, outside := sampleClaim.Encode(5), sampleClaim
	newer[len(magic)]++
	outside.To = 31
	for want, value := range map[string][]byte{"not written by kdedup": []byte("hello"), "version 3": newer, "malformed": outside.Encode(5)} {
		if _, err := Parse(value, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	withdrawn, wrapping := sampleClaim, sampleAnswer
	withdrawn.Events = slices.Clone(withdrawn.Events)
	withdrawn.Events[0].Since, withdrawn.Events[1].Withdrawn = 4, true
	wrapping.Drops = []Drop{{Offset: 11}, {Offset: 12}, {Offset: 13}, {Offset: math.MaxInt64}, {Offset: 14}, {Offset: 15}, {Offset: 16}, {Offset: 17}, {Offset: 18}, {Offset: 19}}
	for _, value := range [][]byte{sampleClaim.Encode(5), sampleFirst.Encode(5), Probe(), withdrawn.Encode(5), sampleAnswer.Encode(5), wrapping.Encode(5)} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		m, err := Parse(value, nil)
		if err != nil || m == (Message{}) {
			return
		}
		if again, err := Parse(encode(m), nil); err != nil || !reflect.DeepEqual(again, m) {
			t.Errorf("%+v came back as %+v, error %v", m, again, err)
		}
		// Lanes and sources search these lists by halves, so they must rise, and within the message's range.
		var offsets []int64
		if m.Claim != nil {
			offsets = append(offsets, m.Claim.From-1)
			for _, e := range m.Claim.Events {
				offsets = append(offsets, e.Origin.Offset)
			}
			offsets = append(offsets, m.Claim.To)
			if freed := m.Claim.Freed; !slices.Equal(spec.Union(freed...), freed.Within(m.Claim.Span)) {
				t.Errorf("accepted %v as freed within %v", freed, m.Claim.Span)
			}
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
