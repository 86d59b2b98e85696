package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/kdedup/kdedup/integration/internal/process"
)

// mark is the length of the member's log.
func (m *member) mark() int {
	info, err := m.log.Stat()
	if err != nil {
		m.r.Errorf("%v", err)
		return 0
	}
	return int(info.Size())
}

// marks has each member's mark.
func (r *rig) marks() (marks []int) {
	for _, m := range r.members {
		marks = append(marks, m.mark())
	}
	return marks
}

func (m *member) logSince(mark int) string {
	text, err := io.ReadAll(io.NewSectionReader(m.log, int64(mark), math.MaxInt32))
	if err != nil {
		m.r.Errorf("%v", err)
	}
	return string(text)
}

// hasLogged reports whether a line after the mark has all the words.
func (m *member) hasLogged(mark int, words ...string) bool {
	return slices.ContainsFunc(strings.Split(m.logSince(mark), "\n"), func(line string) bool { return process.HasAll(line, words) })
}

func (m *member) awaitLog(mark int, words ...string) {
	m.r.until(fmt.Sprintf("%s to log %q", m.name, words), func() bool { return m.hasLogged(mark, words...) })
}
