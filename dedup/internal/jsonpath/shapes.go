package jsonpath

import (
	"bytes"
	"slices"

	"github.com/segmentio/encoding/ascii"
)

// Shapes validates the documents of one stream, which mostly differ only in their strings, numbers and literals.
// It remembers the text between those in documents that [Validate] has passed, and then only compares that text.
// Whatever does not match goes to Validate, so the answer is always the same as that one's.
//
// The zero value is ready. It is for one goroutine.
type Shapes struct {
	start  gap
	gaps   map[gapKey]*gap
	credit int
	// resting counts the documents that will go straight to Validate.
	resting int
}

// gap is the text from the end of one scalar to the start of the next, with their quotes.
//
// Any path along next spells valid JSON: a gap follows another only if the containers that are open at its start,
// and the kind of scalar before it, are those that the other leads to.
type gap struct {
	text string
	then scalarKind
	next []*gap
	// head is the start of text as words, and mask marks its bytes there. Most gaps are compared by those alone.
	head, mask [2]uint64
}

const headLen = 16

func newGap(text string, then scalarKind) *gap {
	var head, mask [headLen]byte
	copy(mask[:], bytes.Repeat([]byte{0xff}, copy(head[:], text)))
	words := func(b []byte) [2]uint64 { return [2]uint64{le.Uint64(b), le.Uint64(b[8:])} }
	return &gap{text: text, then: then, head: words(head[:]), mask: words(mask[:])}
}

func (g *gap) headDiffers(text *[headLen]byte) bool {
	return (le.Uint64(text[:])^g.head[0])&g.mask[0]|(le.Uint64(text[8:])^g.head[1])&g.mask[1] != 0
}

type gapKey struct {
	open  string // the brackets of the containers, outermost first
	after scalarKind
	text  string
	then  scalarKind
}

type scalarKind uint8

const (
	noScalar scalarKind = iota // at the start or the end of a document
	quoted
	bare
)

const (
	mostGaps, mostNext     = 256, 6
	longestGap, deepestGap = 256, 32
	// Learning a document costs about as much as this many matches save. A stream that runs out of credit is left alone for a while.
	missCost, mostCredit, restLength = 32, 32 * missCost, 16 << 10
)

// Validate is the function of that name. s may be nil.
func (s *Shapes) Validate(doc []byte) (Value, error) {
	if s == nil {
		return Validate(doc)
	}
	if s.resting > 0 {
		s.resting--
		return Validate(doc)
	}
	if s.start.matches(doc) {
		s.credit = min(s.credit+1, mostCredit)
		return skipSpace(doc), nil
	}
	if s.gaps == nil {
		s.gaps, s.credit = map[gapKey]*gap{}, mostCredit
	}
	value, err := Validate(doc)
	s.credit -= missCost
	if s.credit < 0 {
		*s = Shapes{resting: restLength}
	} else if err == nil {
		s.learn(doc)
	}
	return value, err
}

// matches reports whether some path from a gap spells the rest of a document.
func (g *gap) matches(rest []byte) bool {
	// In most documents each string simply ends at the next quote.
	plain := ascii.ValidPrint(rest) && bytes.IndexByte(rest, '\\') < 0
	for candidates := g.next; len(candidates) > 0; {
		g, candidates = candidates[0], candidates[1:]
		if len(rest) >= headLen && len(g.text) <= headLen {
			if g.headDiffers((*[headLen]byte)(rest)) {
				continue
			}
		} else if len(rest) < len(g.text) || string(rest[:len(g.text)]) != g.text {
			continue
		}
		after, length := rest[len(g.text):], -1
		switch {
		case g.then == quoted && plain:
			length = bytes.IndexByte(after, '"')
		case g.then == quoted:
			length = quotedLen(after)
		case g.then == bare:
			length = bareLen(after)
		case len(after) == 0:
			return true
		}
		if length >= 0 {
			rest, candidates = after[length:], g.next
		}
	}
	return false
}

// learn adds the path of a valid document, as far as the limits allow.
func (s *Shapes) learn(doc []byte) {
	var open []byte
	last, from, expectsName := &s.start, 0, false
	var key gapKey
	link := func(to int, then scalarKind) {
		key.text, key.then = string(doc[from:min(to, from+longestGap+1)]), then
		last = s.follow(last, key)
		key = gapKey{open: string(open), after: then}
	}
	for at := 0; at < len(doc) && last != nil && len(open) <= deepestGap; {
		switch c := doc[at]; {
		case c == '"' && expectsName:
			at, expectsName = at+stringLen(doc[at:]), false
		case c == '"':
			link(at+1, quoted)
			at += stringLen(doc[at:])
			from = at - 1
		case c == '{' || c == '[':
			open, at, expectsName = append(open, c), at+1, c == '{'
		case isCloser(c):
			open, at, expectsName = open[:len(open)-1], at+1, false
		case c == ',':
			at, expectsName = at+1, open[len(open)-1] == '{'
		case c == ':' || c <= ' ':
			at++
		default:
			link(at, bare)
			at += bareLen(doc[at:])
			from = at
		}
	}
	if last != nil && len(open) == 0 {
		link(len(doc), noScalar)
	}
}

// follow returns the gap with a key, which may now come after another, or nil if it is past a limit.
func (s *Shapes) follow(last *gap, key gapKey) *gap {
	g := s.gaps[key]
	if g == nil {
		if len(s.gaps) == mostGaps || len(key.text) > longestGap {
			return nil
		}
		g = newGap(key.text, key.then)
		s.gaps[key] = g
	}
	if !slices.Contains(last.next, g) {
		last.next = append(last.next[max(len(last.next)+1-mostNext, 0):], g)
	}
	return g
}
