package integration

import (
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/kdedup/kdedup/integration/internal/await"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

const defaultWindow = 24 * time.Hour

// load is a generated workload on a job's input. Its calls fail the test instead of returning errors.
type load struct {
	job      *job
	workload *workload.Workload
	window   time.Duration
}

// newLoad creates the input. Events are small unless the spec says otherwise, since most tests are about their number.
func (j *job) newLoad(spec workload.Spec) *load {
	j.t.Helper()
	spec.ValueSize = cmp.Or(spec.ValueSize, workload.MinValueSize)
	if spec.Start.IsZero() && spec.Step == 0 {
		// Records over an hour old would make every successor of a killed member wait 15 s.
		spec.Start = time.Now().Add(-20 * time.Minute)
	}
	w, err := workload.Open(patient(j.t), j.brokers, j.input, spec)
	check(j.t, err)
	j.t.Cleanup(w.Close)
	return &load{job: j, workload: w, window: defaultWindow}
}

func (l *load) sent() int { return l.workload.Sent() }

func (l *load) send(count int) {
	l.job.t.Helper()
	check(l.job.t, l.workload.Send(patient(l.job.t), count))
}

// resend sends a new copy of each of the last records.
func (l *load) resend(last int) {
	l.job.t.Helper()
	check(l.job.t, l.workload.Resend(patient(l.job.t), l.sent()-last, l.sent()))
}

// flow sends in the background until stop is called.
func (l *load) flow(perSecond int) (stop func()) {
	t := l.job.t
	stopFlow := l.workload.Flow(t.Context(), perSecond)
	t.Cleanup(func() { _ = stopFlow() }) // for a test that has already failed
	return func() {
		t.Helper()
		check(t, stopFlow())
	}
}

// report judges the output against everything sent so far.
func (l *load) report() workload.Report {
	j := l.job
	j.t.Helper()
	rules := workload.Rules{
		Scope: cmp.Or(j.scope, workload.TopicScope), Window: l.window, ReadCommitted: j.transactionsEnd[j.output] != nil,
	}
	report, err := l.workload.Check(patient(j.t), j.output, rules)
	check(j.t, err)
	return report
}

// wantExactlyOnce requires that nothing sent so far was lost, repeated, altered or reordered.
func (l *load) wantExactlyOnce() workload.Report {
	j := l.job
	j.t.Helper()
	report := l.report()
	check(j.t, report.Err())
	if report.Output == 0 || report.Output == report.Input {
		j.t.Fatalf("the load proves nothing, as it lacks events or duplicates: %v", report)
	}
	j.t.Log(report)
	return report
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), await.Patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
