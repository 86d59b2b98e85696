package jsonpath

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var shapeSamples = []string{
	`{"id":"a","n":-1.5e+3,"ok":true,"user":{"name":"Zoë \"Z\" \u00e9","tags":["x","y"]},"items":[{"sku":1},{"sku":null}],"e":{},"z":[]}`,
	` [ 1 , "two" , [ 3 , [ ] ] , { "4" : false } ] `, `"just text, and long enough for a word"`, `0`, `{"a":{"a":{"a":1}},"b":[[1],[2,3]]}`,
}

// agree requires that shapes give the answer of the library, and never pass what Go's own validator refuses.
func agree(t *testing.T, s *Shapes, doc []byte) {
	t.Helper()
	if s.start.matches(doc) && !json.Valid(doc) {
		t.Fatalf("%q is taken for valid", doc)
	}
	s.credit = mostCredit
	got, err := s.Validate(doc)
	if want, wantErr := Validate(doc); !bytes.Equal(got, want) || (err == nil) != (wantErr == nil) {
		t.Fatalf("%q gives %q and %v, want %q and %v", doc, got, err, want, wantErr)
	}
}

func TestShapesPassOnlyValidDocuments(t *testing.T) {
	const alphabet = "\"\\{}[],: \n\x00\x1f!#019-+.eEutfn\xc3\xa2\xdc"
	dice := rand.New(rand.NewPCG(3, 4))
	for _, sample := range shapeSamples {
		var s Shapes
		agree(t, &s, []byte(sample))
		if !s.start.matches([]byte(sample)) {
			t.Errorf("%s is not learnt", sample)
		}
		for range 30_000 {
			doc := []byte(sample)
			for range 1 + dice.IntN(2) {
				at, other := dice.IntN(len(doc)+1), dice.IntN(len(doc)+1)
				if dice.IntN(2) == 0 { // which also repeats or leaves out whole members
					doc = append(doc[:at:at], doc[other:]...)
				} else {
					doc = append(append(doc[:at:at], alphabet[dice.IntN(len(alphabet))]), doc[min(at+dice.IntN(2), len(doc)):]...)
				}
			}
			agree(t, &s, doc)
		}
	}
}

func TestAStreamWithNoCommonShapeIsLeftAlone(t *testing.T) {
	var s Shapes
	for n := range 100 {
		if _, err := s.Validate(fmt.Appendf(nil, `{"name%d":1}`, n)); err != nil {
			t.Fatal(err)
		}
	}
	if s.resting == 0 || s.gaps != nil {
		t.Errorf("it has %d gaps, and rests for %d documents", len(s.gaps), s.resting)
	}
}

func FuzzShapes(f *testing.F) {
	for _, sample := range shapeSamples {
		f.Add([]byte(sample), []byte(shapeSamples[0]), []byte(strings.Replace(sample, "1", "20", 1)))
	}
	f.Fuzz(func(t *testing.T, first, second, third []byte) {
		var s Shapes
		for _, doc := range [][]byte{first, second, third, first} {
			agree(t, &s, doc)
		}
	})
}

func BenchmarkValidate(b *testing.B) {
	dice := rand.New(rand.NewPCG(5, 6))
	words := func(most int) string { return strings.Repeat("word ", most)[:most+dice.IntN(4*most)] }
	docs := make([][]byte, 1000)
	for i := range docs {
		docs[i] = fmt.Appendf(nil, `{"id":"%032x","type":%q,"user":{"id":%d,"name":%q,"member":%t},"items":[{"sku":%d,"title":%q,"price":%.2f}],"note":%q}`,
			dice.Uint64(), words(3), dice.IntN(1e7), words(4), i%3 == 0, dice.IntN(1e4), words(15), 100*dice.Float64(), words(40))
	}
	for name, shapes := range map[string]*Shapes{"library": nil, "shapes": {}} {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				if _, err := shapes.Validate(docs[i%len(docs)]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
