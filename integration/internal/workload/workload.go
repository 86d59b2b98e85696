package workload

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Workload is the sender of one topic's records, and the judge of their copies.
type Workload struct {
	brokers  []string
	topic    string
	spec     Spec
	options  []kgo.Opt // of the producer
	producer *kgo.Client

	mu     sync.Mutex
	stream stream
	failed error // a send whose outcome is unknown
}

// Open prepares to send to a topic, and makes it with [CreateTopic] if it is missing.
func Open(ctx context.Context, brokers []string, topic string, spec Spec) (*Workload, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	spec = spec.withDefaults()
	compressor, err := spec.Codec.Compressor()
	if err != nil {
		return nil, err
	}
	if err := CreateTopic(ctx, brokers, topic, spec.Partitions); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return nil, err
	}
	options := []kgo.Opt{
		kgo.SeedBrokers(brokers...),
		kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.WithCompressor(compressor),
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(chunkBytes / MinValueSize),
		kgo.MetadataMinAge(retryPause),
		kgo.UnknownTopicRetries(-1),
	}
	if spec.TransactionRecords > 0 {
		options = append(options, kgo.TransactionalID("workload-"+topic))
	}
	producer, err := kgo.NewClient(options...)
	if err != nil {
		return nil, fmt.Errorf("make a producer for %s: %w", topic, err)
	}
	return &Workload{brokers: brokers, topic: topic, spec: spec, options: options, producer: producer, stream: stream{spec: spec}}, nil
}

// Close releases the connections, and leaves the topic.
func (w *Workload) Close() { w.producer.Close() }

// Sent counts the records that Kafka has acknowledged, aborted ones included.
// It is also the next sequence number.
func (w *Workload) Sent() int { return w.snapshot().sent }

// Record makes again the record that was sent with a sequence number.
func (w *Workload) Record(seq int) *kgo.Record {
	r := new(kgo.Record)
	w.snapshot().fill(r, seq)
	return r
}

func (w *Workload) snapshot() *stream {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.stream
	return &s
}

// Err is the failure of a send, if there was one.
func (w *Workload) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failed
}
