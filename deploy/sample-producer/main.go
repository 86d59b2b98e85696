// Command sample-producer creates a topic and sends it JSON events, some of them more than once.
// Records have no key, so a copy usually lands in another partition than its original.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/segmentio/kafka-go"
)

type config struct {
	broker, topic    string
	partitions, rate int
	duplicates       float64
}

func main() {
	var c config
	flag.StringVar(&c.broker, "broker", "localhost:9092", "a broker's address")
	flag.StringVar(&c.topic, "topic", "events", "the topic, created if it is missing")
	flag.IntVar(&c.partitions, "partitions", 6, "the partitions of a new topic")
	flag.IntVar(&c.rate, "rate", 200, "records a second; 0 only creates the topic")
	flag.Float64Var(&c.duplicates, "duplicates", 0.1, "the share of records that repeat a recent event")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, c)
	stop()
	if err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, c config) error {
	if c.rate < 0 || c.duplicates < 0 || c.duplicates > 1 {
		return fmt.Errorf("-rate is %d and -duplicates is %v, want a rate of 0 or more and a share from 0 to 1", c.rate, c.duplicates)
	}
	if err := createTopic(ctx, c); err != nil {
		return fmt.Errorf("create topic %q at %s: %w", c.topic, c.broker, err)
	}
	if c.rate == 0 {
		return nil
	}
	return send(ctx, c)
}

func createTopic(ctx context.Context, c config) error {
	client := kafka.Client{Addr: kafka.TCP(c.broker), Timeout: time.Minute}
	response, err := client.CreateTopics(ctx, &kafka.CreateTopicsRequest{
		Topics: []kafka.TopicConfig{{Topic: c.topic, NumPartitions: c.partitions, ReplicationFactor: -1}},
	})
	if err != nil {
		return err
	}
	if err := response.Errors[c.topic]; !errors.Is(err, kafka.TopicAlreadyExists) {
		return err
	}
	return nil
}

// send writes a second's worth of records every second until ctx ends.
func send(ctx context.Context, c config) (err error) {
	writer := &kafka.Writer{
		Addr:         kafka.TCP(c.broker),
		Topic:        c.topic,
		RequiredAcks: kafka.RequireAll,
		BatchTimeout: 10 * time.Millisecond,
		Compression:  kafka.Lz4,
	}
	defer func() { err = errors.Join(err, writer.Close()) }()

	events := orders{duplicates: c.duplicates}
	ticks := time.Tick(time.Second)
	for second := 1; ; second++ {
		messages := make([]kafka.Message, c.rate)
		for i := range messages {
			messages[i].Value = events.next()
		}
		if err := writer.WriteMessages(ctx, messages...); err != nil {
			return fmt.Errorf("write to %q: %w", c.topic, err)
		}
		if second%10 == 0 {
			slog.Info("sent", "records", second*c.rate, "distinct", events.distinct)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
	}
}
