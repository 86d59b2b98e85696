package pipeline_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/pipeline"
)

func Example() {
	brokers, stateDir, cleanUp := sandbox("orders", `{"id":"a"}`, `{"id":"b"}`, `{"id":"a"}`)
	defer cleanUp()

	member, err := pipeline.New(pipeline.Config{
		Brokers: brokers, Input: "orders", Output: "orders-unique",
		ID: []string{"json:id"}, Window: time.Hour,
		StateDir: stateDir, UntilEnd: true, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	err = member.Run(context.Background())
	stats := member.Stats()
	fmt.Println("kept", stats.Kept, "dropped", stats.Dropped, "error", err)
	// Output: kept 2 dropped 1 error <nil>
}

// sandbox starts an in-memory broker with a topic that holds the values.
func sandbox(topic string, values ...string) (brokers []string, stateDir string, cleanUp func()) {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	broker := kfake.MustCluster(kfake.SeedTopics(1, topic))
	producer, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...))
	check(err)
	defer producer.Close()
	for _, value := range values {
		check(producer.ProduceSync(context.Background(), &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr())
	}
	stateDir, err = os.MkdirTemp("", "kdedup")
	check(err)
	return broker.ListenAddrs(), stateDir, func() {
		broker.Close()
		check(os.RemoveAll(stateDir))
	}
}
