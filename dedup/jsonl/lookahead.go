package jsonl

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
)

// maxLookahead is how much of an input's start may be read to learn its layout.
const maxLookahead = 4 << 20

var errPastLookahead = errors.New("past the lookahead")

// lookahead keeps what it reads of an input, so that the input can be read from its start afterwards.
type lookahead struct {
	in   io.Reader
	head []byte
	err  error // of in; a terminal would wait again if it were asked again
	next int   // in head, for Read
}

// reach reads until head has a byte at this index.
func (l *lookahead) reach(index int) error {
	for len(l.head) <= index {
		if l.err != nil {
			return l.err
		}
		if len(l.head) == maxLookahead {
			return errPastLookahead
		}
		l.head = slices.Grow(l.head, 4<<10)
		n, err := l.in.Read(l.head[len(l.head):min(cap(l.head), maxLookahead)])
		l.head, l.err = l.head[:len(l.head)+n], err
	}
	return nil
}

// skip returns the index of the first byte, from this one on, that is not in the set.
func (l *lookahead) skip(index int, set string) (int, error) {
	for ; ; index++ {
		if err := l.reach(index); err != nil || strings.IndexByte(set, l.head[index]) < 0 {
			return index, err
		}
	}
}

func (l *lookahead) Read(p []byte) (int, error) {
	if err := l.reach(l.next); err != nil {
		return 0, err
	}
	n := copy(p, l.head[l.next:])
	l.next += n
	return n, nil
}

// fromStart returns the whole input.
func (l *lookahead) fromStart() io.Reader {
	rest := l.in
	if l.err != nil {
		rest = readerFunc(func([]byte) (int, error) { return 0, l.err })
	}
	return io.MultiReader(bytes.NewReader(l.head), rest)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
