package wire

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kdedup/kdedup/internal/fakekafka"
	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/security"
)

// election is a broker whose p0 can be truncated. It begins with ten records of epoch 0, each in its own batch.
type election struct {
	t      *testing.T
	ctx    context.Context
	kafka  *fakekafka.Unclean
	client *Client
}

func newElection(t *testing.T, options ...kfake.Opt) *election {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	kafka, err := fakekafka.StartUnclean(t.TempDir(), options...)
	must(t, err)
	t.Cleanup(kafka.Close)
	client, err := Connect(ctx, []string{kafka.Addr()}, security.Config{}, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(client.Close)
	_, err = client.CreateTopic(ctx, Topic{Name: p0.Topic, Partitions: 2, Replication: 1}, nil)
	must(t, err)
	e := &election{t, ctx, kafka, client}
	e.grow(10)
	return e
}

func (e *election) grow(count int) {
	writer := e.client.Another() // so that the reader's routes stay as they are
	defer writer.Close()
	for range count {
		_, err := writer.Append(e.ctx, p0, signed(batch.NoProducer, -1, 1, 1))
		must(e.t, err)
	}
}

func (e *election) truncate(at int64) { must(e.t, e.kafka.Truncate(p0.Topic, p0.Index, at)) }

func (e *election) wantDiverged(mark Mark, want map[int32]int64) {
	e.t.Helper()
	got, err := e.client.Diverged(e.ctx, p0.Topic, map[int32]Mark{0: mark, 1: {Epoch: NoEpoch}})
	if err != nil || !maps.Equal(got, want) {
		e.t.Errorf("for %+v got %v and %v, want %v", mark, got, err, want)
	}
}

// wantRead reads p0 from a mark until it diverges or reaches an offset. After each chunk it takes the next step.
func (e *election) wantRead(from Mark, until int64, want []string, steps ...func()) {
	e.t.Helper()
	var got []string
	events, ended := make(chan string), make(chan error)
	proceed := make(chan struct{})
	tell := func(format string, args ...any) {
		events <- fmt.Sprintf(format, args...)
		<-proceed
	}
	go func() {
		ended <- e.client.Read(e.ctx, Reading{
			Topic: p0.Topic, From: map[int32]int64{0: from.Next}, Until: map[int32]int64{0: until},
			Epochs: map[int32]int32{0: from.Epoch},
			Diverged: func(_ int32, at int64) error {
				tell("diverged at %d", at)
				return nil
			},
			Handle: func(chunk Chunk) error {
				chunk.Release()
				tell("%d-%d e%d", chunk.From, chunk.To, chunk.Epoch)
				return nil
			},
		})
	}()
	for {
		select {
		case event := <-events:
			if len(got) < len(steps) {
				steps[len(got)]()
			}
			got = append(got, event)
			proceed <- struct{}{}
		case err := <-ended:
			if err != nil || !slices.Equal(got, want) {
				e.t.Errorf("from %+v got %q and %v, want %q", from, got, err, want)
			}
			return
		}
	}
}

func TestAMarkIsCheckedAgainstTheLog(t *testing.T) {
	e := newElection(t)
	e.wantDiverged(Mark{10, 0}, nil)
	e.truncate(6)
	e.wantDiverged(Mark{10, 0}, map[int32]int64{0: 6})
	e.wantDiverged(Mark{10, NoEpoch}, map[int32]int64{0: 6})
	e.grow(8)
	e.wantDiverged(Mark{10, 0}, map[int32]int64{0: 6})
	e.wantDiverged(Mark{7, 0}, map[int32]int64{0: 6})
	e.wantDiverged(Mark{6, 0}, nil)
	e.wantDiverged(Mark{14, 1}, nil)
	e.wantDiverged(Mark{10, NoEpoch}, nil)

	e.wantRead(Mark{10, 0}, 14, []string{"diverged at 6"})
	e.wantRead(Mark{2, 0}, 14, []string{"2-6 e0", "6-14 e1"})
	e.wantRead(Mark{20, NoEpoch}, 30, []string{"diverged at 14"})
}

func TestAReaderHandsOnNothingFromPastADivergence(t *testing.T) {
	for name, regrown := range map[string]int{"still short": 0, "as long as before": 4, "longer": 9} {
		t.Run(name, func(t *testing.T) {
			e := newElection(t)
			e.wantRead(Mark{0, NoEpoch}, 99, []string{"0-10 e0", "diverged at 6"}, func() {
				e.truncate(6)
				e.grow(regrown)
			})
		})
	}
}

func TestAReaderGoesOnAfterACleanElection(t *testing.T) {
	e := newElection(t)
	e.wantRead(Mark{0, NoEpoch}, 13, []string{"0-10 e0", "10-13 e1"}, func() {
		e.truncate(10)
		e.grow(3)
	})
}

func TestABrokerThatLacksTheRequestShowsOnlyAShortLog(t *testing.T) {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetForLeaderEpoch.Int16(), -1)
	e := newElection(t, kfake.MaxVersions(versions))
	e.wantDiverged(Mark{10, 0}, nil)
	e.wantRead(Mark{0, NoEpoch}, 99, []string{"0-10 e0", "diverged at 6"}, func() { e.truncate(6) })
	e.wantDiverged(Mark{10, 0}, map[int32]int64{0: 6})
}

func TestADeposedLeaderIsNotBelieved(t *testing.T) {
	e := newElection(t)
	answers := e.client.vouch(e.ctx, e.kafka.Addr(), p0.Topic, []epochQuery{{index: 0, leader: 0, of: 1}})
	if err := answers[0].err; !worthRepeating(err) {
		t.Errorf("a leader that is older than the records read gave %+v, want an error that passes", answers[0])
	}
}

func TestATrailKnowsWhereALostEpochBegan(t *testing.T) {
	var read trail
	read.extend(0, 0)
	read.extend(1, 100)
	read.extend(1, 120)
	for end, want := range map[epochEnd]int64{
		{epoch: 1, offset: 150}: 150,
		{epoch: 0, offset: 150}: 100, // offsets 100 to 149 are of epoch 0 there, and were of epoch 1 here
		{epoch: 0, offset: 80}:  80,
	} {
		if got := read.shared(end); got != want {
			t.Errorf("a log with %+v shares %d offsets, want %d", end, got, want)
		}
	}
	unread := trail{valid: true, leader: 4}
	if got := unread.last(); got != 4 {
		t.Errorf("a cursor that has read nothing has epoch %d, want that of the leader that vouched for it", got)
	}
}
