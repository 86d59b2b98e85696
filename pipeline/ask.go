package pipeline

import (
	"context"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/pool"
)

// How long a worker waits for an answer before it asks again, at first and at most.
const (
	firstSilence   = time.Second
	longestSilence = 4 * time.Second
)

// ask sends a stretch's claims to the lanes that other members run.
func (w *worker) ask(st *stretch) {
	w.askerMu.Lock()
	defer w.askerMu.Unlock()
	for index, asker := range w.askers {
		if asker != nil {
			asker.Commit(w.committed.Load())
			w.mail.postClaims(asker.Ask(st.events[index], st.To))
		}
	}
}

// askAgain repeats all open claims, since a member that has lost one lane's has probably lost its others' too.
func (w *worker) askAgain() {
	w.askerMu.Lock()
	defer w.askerMu.Unlock()
	for _, asker := range w.askers {
		if asker != nil {
			asker.Commit(w.committed.Load())
			w.mail.postClaims(asker.Open())
		}
	}
}

func (w *worker) hear(answer claim.Answer) {
	w.askerMu.Lock()
	defer w.askerMu.Unlock()
	if int(answer.Lane) < len(w.askers) && w.askers[answer.Lane] != nil && w.askers[answer.Lane].Hear(answer) {
		pool.Signal(w.heard)
	}
}

// silentLane returns a lane whose verdicts below an offset are not all in, or -1.
func (w *worker) silentLane(to int64) int {
	w.askerMu.Lock()
	defer w.askerMu.Unlock()
	for index, asker := range w.askers {
		if asker != nil && !asker.Knows(to) {
			return index
		}
	}
	return -1
}

func (w *worker) takeAnswer(index int, to int64, drops []claim.Drop) (_ []claim.Drop, lateBefore int64) {
	w.askerMu.Lock()
	defer w.askerMu.Unlock()
	taken, lateBefore := w.askers[index].Take(to)
	return append(drops, taken...), lateBefore
}

// deliverHeld delivers the stretches in order, each once its answers are in. It never waits inside a transaction.
func (w *worker) deliverHeld(ctx context.Context) error {
	for {
		held, err := w.held.Drain(ctx)
		if err != nil {
			return err
		}
		for _, st := range held {
			if err := w.awaitAnswers(ctx, st.To); err != nil {
				return err
			}
			if err := w.deliver(ctx, st); err != nil {
				return err
			}
		}
	}
}

func (w *worker) awaitAnswers(ctx context.Context, to int64) error {
	began, silence := time.Now(), firstSilence
	timer := time.NewTimer(silence)
	defer timer.Stop()
	for index := w.silentLane(to); index >= 0; index = w.silentLane(to) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-w.heard:
		case <-timer.C:
			if !w.mail.stuck() { // or repeats would only pile up
				w.askAgain()
			}
			w.mail.noteSilence(index, time.Since(began))
			silence = min(2*silence, longestSilence)
			timer.Reset(silence)
		}
	}
	return nil
}
