package group

import (
	"math"
	"regexp"
	"testing"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

func TestTheStreamsClocks(t *testing.T) {
	type positions = map[int32]spec.Position
	ends := map[int32]int64{0: 100, 1: 100, 2: 0}
	for name, c := range map[string]struct {
		at      positions
		want    dedup.Clocks
		slowest int32
	}{
		"the slowest with unread input holds expiry back":     {positions{0: {Next: 50, Clock: 700}, 1: {Next: 99, Clock: 300}}, dedup.Clocks{Lowest: 300, Highest: 700}, 1},
		"one that has no more does not":                       {positions{0: {Next: 50, Clock: 700}, 1: {Next: 100, Clock: 300}}, dedup.Clocks{Lowest: 700, Highest: 700}, 0},
		"if none has, the furthest counts":                    {positions{0: {Next: 100, Clock: 700}, 1: {Next: 120, Clock: 300}}, dedup.Clocks{Lowest: 700, Highest: 700}, -1},
		"one that had no more is only as far as any was then": {positions{0: {Next: 50, Clock: 900}, 1: {Next: 100, Clock: 300}}, dedup.Clocks{Lowest: 700, Highest: 900}, 0},
		"an unknown clock expires nothing":                    {positions{0: {Next: 100, Clock: 700}, 1: {Next: 3}}, dedup.Clocks{Highest: 700}, 1},
		"nor does an offset that was moved from outside":      {positions{0: {Next: 100, Clock: 700}}, dedup.Clocks{Highest: 700}, 1},
	} {
		if got, slowest := Clocks(c.at, ends, 700); got != c.want || slowest != c.slowest {
			t.Errorf("%s: got %+v and partition %d, want %+v and %d", name, got, slowest, c.want, c.slowest)
		}
	}
}

const (
	pinnedMirror  = "kdedup/2 epoch=7 clock=1700000000000"
	pinnedHolding = "kdedup/2 epoch=7 ids=12 earliest=-1 latest=1700000000000 forgotten=1600000000000"
)

func TestOffsetMetadataKeepsItsForm(t *testing.T) {
	at, offset := spec.Position{Next: 40, Clock: 1_700_000_000_000}, wire.Committed{Offset: 40, Metadata: pinnedMirror}
	if incarnation, got, ours := parseMirror(offset); incarnation != 7 || got != at || !ours || Mirror(7, at) != offset {
		t.Errorf("read incarnation %d, %+v, ours %t; wrote %+v", incarnation, got, ours, Mirror(7, at))
	}
	at.Behind, offset.Metadata = 250, pinnedMirror+" behind=250"
	if _, got, ours := parseMirror(offset); got != at || !ours || Mirror(7, at) != offset {
		t.Errorf("read %+v, ours %t; wrote %+v", got, ours, Mirror(7, at))
	}
	held := dedup.Holding{IDs: 12, Earliest: -1, Latest: 1_700_000_000_000, Forgotten: 1_600_000_000_000}
	if incarnation, got, ours := parseHolding(pinnedHolding); incarnation != 7 || got != held || !ours || DescribeHolding(7, held) != pinnedHolding {
		t.Errorf("read incarnation %d, %+v, ours %t; wrote %s", incarnation, got, ours, DescribeHolding(7, held))
	}
}

func TestMetadataOfVersion1IsRead(t *testing.T) {
	offset := wire.Committed{Offset: 40, Metadata: "kdedup/1 epoch=7 clock=9"}
	if of, got, ours := parseMirror(offset); of != 7 || got != (spec.Position{Next: 40, Clock: 9}) || !ours {
		t.Errorf("read incarnation %d, %+v, ours %t", of, got, ours)
	}
	if _, got, ours := parseMirror(wire.Committed{Metadata: "kdedup/1 epoch=7 clock=1700000000"}); got.Clock != 1_700_000_000_000 || !ours {
		t.Errorf("read a clock in seconds as %+v, ours %t", got, ours)
	}
	want := dedup.Holding{IDs: 12, Earliest: 1, Latest: 2, Forgotten: 3}
	if of, got, ours := parseHolding("kdedup/1 epoch=7 ids=12 earliest=1 latest=2 forgotten=3"); of != 7 || got != want || !ours {
		t.Errorf("read incarnation %d, %+v, ours %t", of, got, ours)
	}
}

func TestARebuildNamesItsIncarnationAndNoHolding(t *testing.T) {
	const pinned = "kdedup/2 epoch=7 rebuilding"
	if got := DescribeRebuild(7); got != pinned {
		t.Errorf("wrote %q", got)
	}
	if _, _, ours := parseHolding(pinned); ours {
		t.Error("it was taken for a holding")
	}
	for metadata, want := range map[string]bool{pinned: true, pinnedHolding: true, pinned + "!": false, pinnedMirror: false, "": false} {
		if got, named := namedIncarnation(metadata); named != want || (named && got != 7) {
			t.Errorf("%q names %d, %t", metadata, got, named)
		}
	}
}

func TestOnlyALaterReleasesMetadataIsRefused(t *testing.T) {
	for metadata, refused := range map[string]bool{
		pinnedMirror: false, "": false, "AgAAAYx=": false, "kdedup/": false, "kdedup/3 anything": true, "kdedup/10": true,
	} {
		if err := checkVersion(metadata); (err != nil) != refused {
			t.Errorf("%q: %v", metadata, err)
		}
	}
}

func FuzzOffsetMetadata(f *testing.F) {
	for _, metadata := range []string{pinnedMirror, pinnedHolding, pinnedMirror + " and more", "kdedup/1  epoch=+7 clock=01", "kdedup/3"} {
		f.Add(metadata, int64(7), int64(math.MinInt64))
	}
	mirror := regexp.MustCompile(`^kdedup/[12] epoch=(0|-?[1-9]\d*) clock=(0|-?[1-9]\d*)( behind=-?[1-9]\d*)?$`)
	holding := regexp.MustCompile(`^kdedup/[12] epoch=-?\d+ ids=-?\d+ earliest=-?\d+ latest=-?\d+ forgotten=-?\d+$`)
	f.Fuzz(func(t *testing.T, metadata string, incarnation, number int64) {
		_, _, isMirror := parseMirror(wire.Committed{Metadata: metadata})
		_, _, isHolding := parseHolding(metadata)
		if isMirror && !mirror.MatchString(metadata) || isHolding && !holding.MatchString(metadata) || (isMirror || isHolding) && checkVersion(metadata) != nil {
			t.Errorf("%q was taken for our own", metadata)
		}
		at, held := spec.Position{Next: incarnation, Clock: number}, dedup.Holding{IDs: number, Earliest: ^number, Latest: -number, Forgotten: ^incarnation}
		at.Behind = -incarnation
		if of, got, ours := parseMirror(Mirror(incarnation, at)); of != incarnation || got != at || !ours {
			t.Errorf("%+v came back as %+v", at, got)
		}
		if of, got, ours := parseHolding(DescribeHolding(incarnation, held)); of != incarnation || got != held || !ours {
			t.Errorf("%+v came back as %+v", held, got)
		}
	})
}
