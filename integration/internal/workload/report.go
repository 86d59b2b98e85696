package workload

import (
	"errors"
	"fmt"
	"strings"
)

const maxExamples = 5

// Report is what a check found. Faults are counted in records.
type Report struct {
	Input  int // committed records in the input
	Events int // distinct ids among them
	Output int // records in the output

	Duplicates  int // records in the topic for duplicates
	DeadLetters int // records in the topic for dead letters
	Compacted   int // records that are in no topic and that no kept copy explains, but that compaction may have taken

	Lost      Faults // dropped, with no kept copy in scope and less than a window away; or missing from a side topic
	Displaced Faults // dropped in favour of nothing but later records of its own partition
	Repeated  Faults // delivered twice, or kept in scope and less than a window from another kept copy
	Altered   Faults // key, value, headers, timestamp or partition differ from the input's
	Reordered Faults // directly follows a record that was sent after it
	Foreign   Faults // aborted, never sent, or without a sequence number

	Misrouted     Faults // in the wrong one of the output and the side topics
	Transactional Faults // markers, and records of transactions; not counted under [Rules.ReadCommitted]
}

// Faults counts one kind of fault, and describes the first few.
type Faults struct {
	Count    int
	Examples []string
}

func (f *Faults) add(describe func() string) {
	f.Count++
	if len(f.Examples) < maxExamples {
		f.Examples = append(f.Examples, describe())
	}
}

type namedFaults struct {
	name string
	Faults
}

func (r Report) faults() []namedFaults {
	return []namedFaults{
		{"lost", r.Lost}, {"repeated", r.Repeated}, {"altered", r.Altered},
		{"reordered", r.Reordered}, {"displaced", r.Displaced}, {"foreign", r.Foreign},
		{"misrouted", r.Misrouted}, {"transactional", r.Transactional},
	}
}

// String gives the counts on one line.
func (r Report) String() string {
	var counts []string
	for _, kind := range r.faults() {
		counts = append(counts, fmt.Sprintf("%d %s", kind.Count, kind.name))
	}
	return fmt.Sprintf("%d records of %d events in, %d out: %s", r.Input, r.Events, r.Output, strings.Join(counts, ", "))
}

// Err is nil if there is no fault. Otherwise it gives the counts and the examples.
func (r Report) Err() error {
	var examples []string
	for _, kind := range r.faults() {
		for _, example := range kind.Examples {
			examples = append(examples, kind.name+": "+example)
		}
	}
	if len(examples) == 0 {
		return nil
	}
	return errors.New(r.String() + "\n\t" + strings.Join(examples, "\n\t"))
}
