package lane

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
)

// counted returns the commits that count in a log, with the offsets at which they begin.
func counted(t *testing.T, log *memoryLog) (commits [][]byte, offsets []int64) {
	var a assembler
	for _, record := range log.from(0) {
		c, err := a.read(record)
		if err != nil {
			t.Fatal(err)
		}
		if c != nil {
			commits, offsets = append(commits, c.entries), append(offsets, c.offset)
		}
	}
	return commits, offsets
}

func holding(t *testing.T, log *memoryLog) *Writer {
	w := NewWriter()
	if err := w.Flush(log); err != nil {
		t.Fatal(err)
	}
	return w
}

// Attempts that had no answer land at once, late or never, and so do those of an owner that was shut out.
func TestEachCommitCountsOnceWhateverLandsBesideIt(t *testing.T) {
	sizes := []int{0, 1, 100, partBytes, partBytes + 1, 2 * partBytes, 2*partBytes + 9}
	for seed := range uint64(40) {
		rng, log := rand.New(rand.NewPCG(seed, 1)), new(memoryLog)
		zombie := holding(t, log)
		zombie.Begin([]byte("void"))
		w, strays := holding(t, log), [][]byte{zombie.Record()}
		log.before = func(value []byte) {
			strays = append(strays, value)
			for rng.IntN(3) == 0 {
				log.values = append(log.values, strays[max(len(strays)-1-rng.IntN(4), 0)])
			}
		}
		var commits [][]byte
		var offsets []int64
		for number := range 6 {
			entries := make([]byte, sizes[rng.IntN(len(sizes))])
			for i := 0; i < len(entries); i += 1000 {
				entries[i] = byte(number + i/1000)
			}
			if err := w.Write(log, entries); err != nil || w.Span().To != int64(len(log.values)) {
				t.Fatalf("seed %d: error %v, at %v of %d offsets", seed, err, w.Span(), len(log.values))
			}
			commits, offsets = append(commits, entries), append(offsets, w.Span().From)
		}
		if got, at := counted(t, log); !slices.EqualFunc(got, commits, bytes.Equal) || !slices.Equal(at, offsets) {
			t.Fatalf("seed %d: commits count at %v, want %v, or they differ", seed, at, offsets)
		}
	}
}

func TestABarrierShutsOutTheOwnerBeforeIt(t *testing.T) {
	long := make([]byte, 2*partBytes+1)
	for part := range 3 {
		log := new(memoryLog)
		w := holding(t, log)
		var next *Writer
		log.before = func([]byte) {
			if len(log.values) == 1+part {
				log.before = nil
				next = holding(t, log)
			}
		}
		if err := w.Write(log, long); !errors.Is(err, ErrLost) {
			t.Fatalf("a barrier before part %d gives %v", part, err)
		}
		if err := next.Write(log, []byte("next")); err != nil {
			t.Fatal(err)
		}
		if commits, _ := counted(t, log); len(commits) != 1 || string(commits[0]) != "next" {
			t.Errorf("with a barrier before part %d, %d commits count", part, len(commits))
		}
	}
}

func TestALogThatHasShrunkIsLost(t *testing.T) {
	log := new(memoryLog)
	w := holding(t, log)
	log.values = nil
	if err := w.Write(log, nil); !errors.Is(err, ErrLost) {
		t.Errorf("got %v", err)
	}
}

func TestAStrangersRecordStopsAWriter(t *testing.T) {
	log := new(memoryLog)
	w := holding(t, log)
	log.values = append(log.values, []byte("hello"))
	if err := w.Write(log, nil); !errors.Is(err, ErrForeign) {
		t.Errorf("got %v", err)
	}
}
