package wire

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/pipeline/internal/pool"
)

// vigil waits for records on behalf of all resting readers, with one fetch and so one connection for each broker.
// It only wakes them, at any news and at any doubt. They then fetch, and judge errors, for themselves.
type vigil struct {
	client *Client
	ctx    context.Context
	stop   context.CancelFunc
	loops  sync.WaitGroup

	mu       sync.Mutex
	sleepers map[string]map[*sleeper]bool // by address; a broker has a loop for as long as it has an entry
}

// sleeper is one reader's wait at one broker.
type sleeper struct {
	topic kmsg.FetchRequestTopic
	wake  chan<- struct{}
}

// topicKey is a topic as a response names it: by its id, or in old versions by its name.
type topicKey struct {
	name string
	id   [16]byte
}

type watchedPartition struct {
	topicKey
	index int32
}

func newVigil(client *Client) *vigil {
	v := &vigil{client: client, sleepers: map[string]map[*sleeper]bool{}}
	v.ctx, v.stop = context.WithCancel(context.Background())
	return v
}

func (v *vigil) close() {
	v.stop()
	v.loops.Wait()
	v.client.Close()
}

// enrol has a sleeper watched from the broker's next fetch on, which is at most a long poll away.
func (v *vigil) enrol(address string, s *sleeper) (withdraw func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.sleepers[address] == nil {
		v.sleepers[address] = map[*sleeper]bool{}
		v.loops.Go(func() { v.keep(address) })
	}
	v.sleepers[address][s] = true
	return func() { v.withdraw(address, s) }
}

func (v *vigil) withdraw(address string, s *sleeper) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.sleepers[address], s)
}

func (v *vigil) keep(address string) {
	for {
		v.mu.Lock()
		sleepers := slices.Collect(maps.Keys(v.sleepers[address]))
		if len(sleepers) == 0 {
			delete(v.sleepers, address)
			v.mu.Unlock()
			return
		}
		v.mu.Unlock()
		began := time.Now()
		v.poll(address, sleepers)
		_ = Sleep(v.ctx, pace-time.Since(began)) // once that has ended, a poll wakes all
	}
}

// poll makes one fetch, and wakes each sleeper unless the broker says that it has nothing for it.
func (v *vigil) poll(address string, sleepers []*sleeper) {
	rouse := func(s *sleeper) {
		v.withdraw(address, s)
		pool.Signal(s.wake)
	}
	request, asking := jointRequest(sleepers, rouse)
	response, frame, err := sendFramed[*kmsg.FetchResponse](v.ctx, v.client, address, request)
	defer pool.Put(frame)
	quietAt := map[watchedPartition]int64{}
	if err == nil && response.ErrorCode == 0 {
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if p.ErrorCode == 0 && len(p.RecordBatches) == 0 {
					quietAt[watchedPartition{topicKey{topic.Topic, topic.TopicID}, p.Partition}] = p.LastStableOffset
				}
			}
		}
	}
	for _, s := range asking {
		key := topicKey{name: s.topic.Topic}
		if request.Version >= firstWithTopicIDs {
			key = topicKey{id: s.topic.TopicID}
		}
		hasNews := func(p kmsg.FetchRequestTopicPartition) bool {
			stable, quiet := quietAt[watchedPartition{key, p.Partition}]
			return !quiet || stable > p.FetchOffset
		}
		if slices.ContainsFunc(s.topic.Partitions, hasNews) {
			rouse(s)
		}
	}
}

// jointRequest asks for each partition once, since a broker answers once. Jobs may share an input, and a sleeper
// that is at another place in it than an earlier one is turned away.
func jointRequest(sleepers []*sleeper, turnAway func(*sleeper)) (request *kmsg.FetchRequest, asking []*sleeper) {
	type place struct {
		offset int64
		epoch  int32
	}
	request = waitingFetch(leastPortion / 8 * 7)
	asked := map[watchedPartition]place{}
	for _, s := range sleepers {
		key := topicKey{s.topic.Topic, s.topic.TopicID}
		differs := func(p kmsg.FetchRequestTopicPartition) bool {
			at, taken := asked[watchedPartition{key, p.Partition}]
			return taken && at != place{p.FetchOffset, p.CurrentLeaderEpoch}
		}
		if slices.ContainsFunc(s.topic.Partitions, differs) {
			turnAway(s)
			continue
		}
		topic := kmsg.FetchRequestTopic{Topic: key.name, TopicID: key.id}
		for _, p := range s.topic.Partitions {
			partition := watchedPartition{key, p.Partition}
			if _, taken := asked[partition]; !taken {
				asked[partition] = place{p.FetchOffset, p.CurrentLeaderEpoch}
				topic.Partitions = append(topic.Partitions, p)
			}
		}
		if len(topic.Partitions) > 0 {
			request.Topics = append(request.Topics, topic)
		}
		asking = append(asking, s)
	}
	return request, asking
}
