package spill

import "bytes"

// Merged reads tuples in sorted order.
type Merged struct{ heap []head }

// head is a run's next tuple.
type head struct {
	prefix uint64
	tuple  []byte
	rest   *Cursor
}

func (h *head) before(other *head) bool {
	if h.prefix != other.prefix {
		return h.prefix < other.prefix
	}
	return bytes.Compare(h.tuple, other.tuple) < 0
}

// Merge returns all that was added to one sorter or more, and frees their buffers.
func Merge(sorters ...*Sorter) *Merged {
	var runs []*Tape
	for _, s := range sorters {
		s.spill()
		runs, s.arena, s.slots, s.scratch = append(runs, s.runs...), nil, nil, nil
	}
	file := sorters[0].file
	for fanIn := file.space.limits.FanIn; len(runs) > fanIn; {
		count := min(fanIn, len(runs)-fanIn+1)
		runs = append(runs[count:], file.Drain(merge(runs[:count])))
	}
	return merge(runs)
}

// Drain writes sorted tuples to a tape, which can be read more than once.
func (f *File) Drain(sorted *Merged) *Tape {
	tape := f.NewTape()
	for tuple := sorted.Next(); tuple != nil; tuple = sorted.Next() {
		tape.Append(tuple)
	}
	tape.Seal()
	return tape
}

func merge(runs []*Tape) *Merged {
	m := &Merged{}
	for _, run := range runs {
		rest := run.Read()
		if tuple := rest.Next(); tuple != nil {
			m.heap = append(m.heap, head{prefixOf(tuple), tuple, rest})
		}
	}
	for i := len(m.heap)/2 - 1; i >= 0; i-- {
		m.sink(i)
	}
	return m
}

func (m *Merged) sink(at int) {
	for child := 2*at + 1; child < len(m.heap); at, child = child, 2*child+1 {
		if child+1 < len(m.heap) && m.heap[child+1].before(&m.heap[child]) {
			child++
		}
		if !m.heap[child].before(&m.heap[at]) {
			return
		}
		m.heap[at], m.heap[child] = m.heap[child], m.heap[at]
	}
}

// Peek returns what Next will.
func (m *Merged) Peek() []byte {
	if len(m.heap) == 0 {
		return nil
	}
	return m.heap[0].tuple
}

// Next is as [Cursor.Next].
func (m *Merged) Next() []byte {
	if len(m.heap) == 0 {
		return nil
	}
	top := &m.heap[0]
	tuple := top.tuple
	if top.tuple = top.rest.Next(); top.tuple != nil {
		top.prefix = prefixOf(top.tuple)
	} else {
		*top, m.heap = m.heap[len(m.heap)-1], m.heap[:len(m.heap)-1]
	}
	m.sink(0)
	return tuple
}
