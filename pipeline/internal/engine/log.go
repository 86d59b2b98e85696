package engine

import (
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
)

// Lease is the right to send, which an owner earns by a write to its log that counts.
type Lease struct{ issued time.Time }

// Holds goes by both clocks: the monotonic one stands still while a machine sleeps, and the wall clock can be set back.
func (l Lease) Holds(now time.Time) bool {
	return now.Sub(l.issued) < plan.Lease && now.Round(0).Sub(l.issued.Round(0)) < plan.Lease
}

// logWriter carries a [lane.Writer]'s records to the log.
type logWriter struct {
	step   *step
	writer *lane.Writer
	// issued is when the last attempt was. No barrier came before it if the attempt, or an earlier one, counts:
	// an acknowledgement may be read long after it was given, so the time of that proves nothing.
	issued    time.Time
	isBarrier bool
}

func (w *logWriter) busy() bool { return w.writer.Record() != nil }

func (w *logWriter) send() {
	w.issued = w.step.now
	w.step.ask(Append{Record: w.writer.Record(), Barrier: w.isBarrier})
}

func (w *logWriter) begin(entries []byte) {
	w.writer.Begin(entries)
	w.isBarrier = false
	w.send()
}

// handle takes what became of an attempt, and reports whether the barrier or the whole commit has now counted.
func (w *logWriter) handle(event Event) (counted bool, err error) {
	switch e := event.(type) {
	case Appended:
		gap, err := w.writer.Landed(e.Offset)
		if err != nil {
			return false, err
		}
		if !gap.Empty() {
			w.step.ask(ReadGap{gap})
			return false, nil
		}
	case GapRead:
		if err := w.writer.Resolve(e.Records); err != nil {
			return false, err
		}
	}
	if w.busy() {
		w.send()
	}
	return !w.busy(), nil
}
