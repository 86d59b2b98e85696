package workload

import (
	"bytes"
	"encoding/json"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func testStream(spec Spec, sent int) *stream {
	spec.Start = time.Unix(1_700_000_000, 0)
	return &stream{spec: spec.withDefaults(), sent: sent}
}

func records(s *stream) []*kgo.Record {
	all := make([]*kgo.Record, s.sent)
	for seq := range all {
		all[seq] = new(kgo.Record)
		s.fill(all[seq], seq)
	}
	return all
}

func TestEventsAreJSONOfTheSizeAskedFor(t *testing.T) {
	uuid := regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
	for _, size := range []int{MinValueSize, 170, 300, 540, 20_000, MaxValueSize} {
		for seq, r := range records(testStream(Spec{ValueSize: size}, min(2000, 2_000_000/size))) {
			var event struct{ ID string }
			if err := json.Unmarshal(r.Value, &event); err != nil {
				t.Fatalf("size %d, record %d: %v in %s", size, seq, err, r.Value)
			}
			if !uuid.MatchString(event.ID) || string(r.Key) != event.ID || string(r.Headers[0].Value) != event.ID {
				t.Fatalf("size %d: id %q, key %q, header %q, want one UUID", size, event.ID, r.Key, r.Headers[0].Value)
			}
			if got, ok := Sequence(r); !ok || got != seq {
				t.Fatalf("record %d bears sequence number %d, %t", seq, got, ok)
			}
			if len(r.Value) < size*9/10 || len(r.Value) > size*11/10 {
				t.Fatalf("value of %d bytes, want within 10 %% of %d", len(r.Value), size)
			}
		}
	}
}

func TestEventsCompressNoBetterThanRealOnes(t *testing.T) {
	var batch []byte
	for _, r := range records(testStream(Spec{}, 1000)) {
		batch = append(batch, r.Value...)
	}
	for codec, most := range map[Codec]float64{LZ4: 2.5, Zstd: 4} {
		compressor, err := codec.Compressor()
		if err != nil {
			t.Fatal(err)
		}
		packed, _ := compressor.Compress(new(bytes.Buffer), batch)
		ratio := float64(len(batch)) / float64(len(packed))
		t.Logf("%s: %.2f to 1", codec, ratio)
		if ratio < 1.5 || ratio > most {
			t.Errorf("%s packs %.2f to 1, want 1.5 to %v", codec, ratio, most)
		}
	}
}

func TestTheSeedDecidesTheRecords(t *testing.T) {
	first := records(testStream(Spec{Seed: 1, Duplicates: 0.3}, 500))
	again := records(testStream(Spec{Seed: 1, Duplicates: 0.3}, 500))
	ids := map[string]bool{}
	for seq, r := range first {
		ids[string(r.Key)] = true
		if parts := differences(r, again[seq]); parts != nil {
			t.Fatalf("record %d changed in %v", seq, parts)
		}
	}
	for _, r := range records(testStream(Spec{Seed: 2}, 500)) {
		if ids[string(r.Key)] {
			t.Fatalf("seeds 1 and 2 share the id %s", r.Key)
		}
	}
}

func TestCopiesAreAsSpecified(t *testing.T) {
	const sent = 20_000
	for _, spec := range []Spec{{}, {Duplicates: 0.1}, {Duplicates: 0.1, Scatter: true}, {Duplicates: MaxDuplicates}} {
		spec.ValueSize = MinValueSize
		all := records(testStream(spec, sent))
		firstSeen := map[string]int{}
		var copies, recent, old, moved int
		for seq, r := range all {
			first, seen := firstSeen[string(r.Key)]
			if !seen {
				firstSeen[string(r.Key)] = seq
				continue
			}
			copies++
			if !bytes.Equal(r.Value, all[first].Value) {
				t.Fatalf("%+v: record %d has the id of %d and another value", spec, seq, first)
			}
			if seq-first <= 2*recentRecords {
				recent++
			} else if seq-first > sent/10 {
				old++
			}
			if r.Partition != all[first].Partition {
				moved++
			}
		}
		if share := float64(copies) / sent; math.Abs(share-spec.Duplicates) > 0.01 {
			t.Errorf("%+v: %.3f of the records are copies", spec, share)
		}
		if recent < copies/4 || old < copies/4 {
			t.Errorf("%+v: of %d copies, %d are of recent events and %d of old ones", spec, copies, recent, old)
		}
		if spec.Scatter && moved < copies/2 || !spec.Scatter && moved > 0 {
			t.Errorf("%+v: %d of %d copies are on another partition", spec, moved, copies)
		}
	}
}

func TestValidateNamesEveryFault(t *testing.T) {
	err := Spec{Partitions: -1, ValueSize: 99, Duplicates: 0.96, Codec: "brotli", Aborts: 0.5}.Validate()
	for _, want := range []string{"partitions is -1", "value size is 99", "duplicates is 0.96", `"brotli"`, "aborts need"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error is %v, want it to say %q", err, want)
		}
	}
}

func BenchmarkFill(b *testing.B) {
	s := testStream(Spec{Duplicates: 0.02}, 0)
	var r kgo.Record
	for seq := 0; b.Loop(); seq++ {
		s.fill(&r, seq)
	}
}

func TestCopiesLieOnBothSidesOfTheEdge(t *testing.T) {
	const edge = 1000 // records
	s := testStream(Spec{Duplicates: 0.1, Step: time.Millisecond, Edge: edge * time.Millisecond}, 100_000)
	var inside, outside, far int
	for seq := range s.sent {
		switch apart := seq - s.original(seq); {
		case apart > 2*edge:
			far++
		case apart >= edge && apart <= edge+edge/50:
			outside++
		case apart < edge && apart >= edge-edge/50:
			inside++
		}
	}
	if min(inside, outside, far) < 1000 {
		t.Errorf("of about 10,000 copies, %d are just inside, %d just outside and %d far outside; want 1000 or more of each", inside, outside, far)
	}
}
