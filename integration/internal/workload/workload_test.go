package workload

import (
	"context"
	"errors"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kdedup/kdedup/internal/fakekafka"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, spec Spec) *Workload {
	t.Helper()
	cluster, err := fakekafka.Start(kfake.NumBrokers(1))
	must(t, err)
	t.Cleanup(cluster.Close)
	w, err := Open(t.Context(), cluster.ListenAddrs(), "in", spec)
	must(t, err)
	t.Cleanup(w.Close)
	return w
}

// The input is a faithful copy of itself, whose only faults are its duplicates.
func TestTheInputIsWhatTheCheckerExpects(t *testing.T) {
	for name, spec := range map[string]Spec{
		"plain":        {Duplicates: 0.2},
		"scattered":    {Duplicates: 0.2, Scatter: true, Partitions: 200, NoKey: true, NoIDHeader: true},
		"transactions": {Duplicates: 0.2, TransactionRecords: 50, Aborts: 0.3},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, w := t.Context(), open(t, spec)
			must(t, w.Send(ctx, 1000))
			must(t, w.Resend(ctx, 100, 300))
			must(t, w.SendAtRate(ctx, 300, 10_000))
			must(t, w.Resend(ctx, 1100, 1400))

			read, ids := 0, map[string]bool{}
			must(t, ReadCommitted(ctx, w.brokers, "in", func(r *kgo.Record) {
				read++
				ids[string(r.Value[idStart:idEnd])] = true
			}))
			if w.Sent() != 1800 || (read < w.Sent()) != (spec.Aborts > 0) {
				t.Errorf("sent %d, and read %d", w.Sent(), read)
			}
			if original, resent := w.Record(100), w.Record(1000); string(original.Value) != string(resent.Value) {
				t.Errorf("resent %s as %s", original.Value, resent.Value)
			}
			report, err := w.Check(ctx, "in", Rules{Scope: TopicScope, ReadCommitted: spec.Aborts > 0})
			must(t, err)
			if report.Input != read || report.Output != read || report.Events != len(ids) || report.Repeated.Count != read-len(ids) {
				t.Errorf("read %d records of %d events, but the report is: %v", read, len(ids), report)
			}
			report.Repeated = Faults{}
			must(t, report.Err())
		})
	}
}

func TestLargestValuesFitABatch(t *testing.T) {
	w := open(t, Spec{ValueSize: MaxValueSize, Codec: None, Partitions: 2})
	must(t, w.Send(t.Context(), 12))
	report, err := w.Check(t.Context(), "in", Rules{Scope: PartitionScope})
	must(t, errors.Join(err, report.Err()))
}

type batchLog struct {
	mu      sync.Mutex
	largest int
	codecs  map[uint8]bool
}

func (l *batchLog) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.largest = max(l.largest, batch.NumRecords)
	l.codecs[batch.CompressionType] = true
}

func TestBatchesHaveTheSizeAndCodecsAskedFor(t *testing.T) {
	for _, test := range []struct {
		spec   Spec
		codecs map[uint8]bool
	}{
		{Spec{BatchRecords: 1, Codec: None}, map[uint8]bool{0: true}},
		{Spec{BatchRecords: 10, Codec: Mixed}, map[uint8]bool{0: true, 1: true, 2: true, 3: true, 4: true}},
	} {
		const count = 300
		w := open(t, test.spec)
		must(t, w.Send(t.Context(), count))
		log := &batchLog{codecs: map[uint8]bool{}}
		client, err := kgo.NewClient(kgo.SeedBrokers(w.brokers...), kgo.ConsumeTopics("in"), kgo.WithHooks(log))
		must(t, err)
		for read := 0; read < count; {
			fetches := client.PollFetches(t.Context())
			must(t, fetches.Err())
			read += fetches.NumRecords()
		}
		client.Close()
		if log.largest != test.spec.BatchRecords || !maps.Equal(log.codecs, test.codecs) {
			t.Errorf("%+v: batches of up to %d records, with codecs %v", test.spec, log.largest, log.codecs)
		}
	}
}

func TestFlowKeepsToItsRateAndStopsCleanly(t *testing.T) {
	const rate = 2000
	w, began := open(t, Spec{}), time.Now()
	stop := w.Flow(t.Context(), rate)
	for w.Sent() < 400 && w.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	must(t, stop())
	if most := 1 + int(time.Since(began).Seconds()*rate); w.Sent() > most {
		t.Errorf("sent %d records, want at most %d", w.Sent(), most)
	}
	report, err := w.Check(t.Context(), "in", Rules{Scope: TopicScope})
	must(t, errors.Join(err, report.Err()))
}

func TestCheckWaitsForAnOpenTransaction(t *testing.T) {
	w := open(t, Spec{TransactionRecords: 10})
	must(t, w.Send(t.Context(), 100))
	must(t, w.producer.BeginTransaction())
	w.producer.Produce(t.Context(), kgo.StringRecord("stray"), nil)
	must(t, w.producer.Flush(t.Context()))

	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	if report, err := w.Check(ctx, "in", Rules{Scope: TopicScope, ReadCommitted: true}); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("with a transaction open: %v, error %v", report, err)
	}
	must(t, w.producer.EndTransaction(t.Context(), kgo.TryCommit))
	report, err := w.Check(t.Context(), "in", Rules{Scope: TopicScope, ReadCommitted: true})
	must(t, err)
	if report.Foreign.Count != 1 {
		t.Errorf("want the stray record counted: %v", report)
	}
}

func TestByDefaultEveryTraceOfATransactionIsAFault(t *testing.T) {
	w := open(t, Spec{Partitions: 1, TransactionRecords: 10, Aborts: 0.5})
	must(t, w.Send(t.Context(), 100))
	report, err := w.Check(t.Context(), "in", Rules{Scope: TopicScope})
	must(t, err)
	const markers = 10
	if report.Transactional.Count != 100+markers || report.Input == 100 || report.Foreign.Count != 100-report.Input {
		t.Errorf("want every record and marker counted, and the aborted records as foreign too: %v", report)
	}
}

func TestCheckRefusesWhatItCannotJudge(t *testing.T) {
	w := open(t, Spec{})
	if _, err := w.Check(t.Context(), "missing", Rules{Scope: TopicScope}); err == nil {
		t.Error("checked a missing topic")
	}
	if _, err := w.Check(t.Context(), "in", Rules{}); err == nil {
		t.Error("checked with no scope")
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := w.Send(cancelled, 10); err == nil {
		t.Fatal("sent with a cancelled context")
	}
	if _, err := w.Check(t.Context(), "in", Rules{Scope: TopicScope}); err == nil {
		t.Error("checked after a send of unknown outcome")
	}
}

func TestAFailedCommitCountsAsItTurnedOut(t *testing.T) {
	for _, commits := range []bool{false, true} {
		cluster, err := fakekafka.Start(kfake.NumBrokers(1))
		must(t, err)
		t.Cleanup(cluster.Close)
		ctx := t.Context()
		w, err := Open(ctx, cluster.ListenAddrs(), "in", Spec{TransactionRecords: 100})
		must(t, err)
		t.Cleanup(w.Close)
		other, err := kgo.NewClient(kgo.SeedBrokers(w.brokers...), kgo.MaxVersions(kversion.V3_0_0()))
		must(t, err)
		t.Cleanup(other.Close)
		cluster.ControlKey(kmsg.EndTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			cluster.DropControl()
			if end, ok := request.(*kmsg.EndTxnRequest); ok && commits {
				again := *end
				cluster.SleepControl(func() { _, _ = again.RequestWith(ctx, other) }) // the count below shows a failure
			}
			return &kmsg.EndTxnResponse{Version: request.GetVersion(), ErrorCode: kerr.ProducerFenced.Code}, nil, true
		})
		must(t, w.Send(ctx, 300))
		report, err := w.Check(ctx, "in", Rules{Scope: TopicScope, ReadCommitted: true})
		must(t, errors.Join(err, report.Err()))
		if want := map[bool]int{false: 200, true: 300}[commits]; report.Input != want {
			t.Errorf("with a refused commit that took effect %t, %d records count, want %d", commits, report.Input, want)
		}
	}
}
