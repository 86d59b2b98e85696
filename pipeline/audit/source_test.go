package audit_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/internal/fakekafka"
	"github.com/kdedup/kdedup/pipeline/audit"
)

func TestReadRightsSuffice(t *testing.T) {
	broker, err := fakekafka.Start(kfake.NumBrokers(1), kfake.SeedTopics(1, "in", "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	producer, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...))
	if err != nil {
		t.Fatal(err)
	}
	for _, topic := range []string{"in", "in", "out"} {
		if err := producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte("x"), Timestamp: time.UnixMilli(1)}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	producer.Close()
	broker.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		switch key := kmsg.Key(request.Key()); key {
		case kmsg.DescribeConfigs:
			response := request.ResponseKind().(*kmsg.DescribeConfigsResponse)
			response.Resources = []kmsg.DescribeConfigsResponseResource{{ErrorCode: kerr.TopicAuthorizationFailed.Code}}
			return response, nil, true
		case kmsg.ApiVersions, kmsg.Metadata, kmsg.ListOffsets, kmsg.Fetch:
		default:
			t.Errorf("an audit sent %s", key.Name())
		}
		return nil, nil, false
	})

	var log strings.Builder
	config := audit.Config{Brokers: broker.ListenAddrs(), Input: "in", ID: []string{"value"}, Logger: slog.New(slog.NewTextHandler(&log, nil))}
	if r, err := audit.Scan(t.Context(), audit.ScanConfig{Config: config, Top: 1}); err != nil || r.Duplicates != 1 {
		t.Errorf("the scan gives %+v and %v", r, err)
	}
	if r, err := audit.Verify(t.Context(), audit.VerifyConfig{Config: config, Output: "out"}); err != nil || r.Verdict != audit.Right {
		t.Errorf("the verification gives %+v and %v", r, err)
	}
	if !strings.Contains(log.String(), "--scope partition") {
		t.Errorf("the log does not say what to do for a compacted topic: %s", &log)
	}
}

func TestVerifySaysThatItMayNotReadTheGroup(t *testing.T) {
	broker, err := fakekafka.Start(kfake.NumBrokers(1), kfake.SeedTopics(1, "in", "out", "kdedup-in-out.kdedup-log"))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	producer, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...))
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	for _, sent := range [][2]string{{"in", "a"}, {"in", "b"}, {"out", "a"}} {
		record := &kgo.Record{Topic: sent[0], Value: []byte(sent[1]), Timestamp: time.UnixMilli(1)}
		if err := producer.ProduceSync(t.Context(), record).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	broker.ControlKey(kmsg.OffsetFetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		response := request.ResponseKind().(*kmsg.OffsetFetchResponse)
		response.ErrorCode = kerr.GroupAuthorizationFailed.Code
		return response, nil, true
	})

	config := audit.Config{Brokers: broker.ListenAddrs(), Input: "in", ID: []string{"value"}}
	for _, group := range []string{"", "kdedup-in-out"} {
		r, err := audit.Verify(t.Context(), audit.VerifyConfig{Config: config, Output: "out", Group: group})
		if err != nil || r.Verdict != audit.NotProven || r.Pending != 1 || !strings.Contains(r.NoGroup, "Describe on the group") {
			t.Errorf("with the group %q, the verification gives %+v and %v", group, r, err)
		}
	}
}
