package fakekafka

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Unclean is one broker whose partitions can lose their ends, as in an unclean leader election.
type Unclean struct {
	cluster *kfake.Cluster
	addr    string
	dir     string
	options []kfake.Opt
	cuts    map[place]cut
}

type place struct {
	topic     string
	partition int32
}

// cut is where a partition ended after its last election, and the leader epoch of its last batch then.
type cut struct {
	end   int64
	epoch int32
}

// StartUnclean runs the broker, with its data in dir.
func StartUnclean(dir string, options ...kfake.Opt) (*Unclean, error) {
	u := &Unclean{addr: "127.0.0.1:0", dir: dir, options: options, cuts: map[place]cut{}}
	return u, u.start(func() error { return nil })
}

// Addr is the HOST:PORT for clients. It never changes.
func (u *Unclean) Addr() string { return u.addr }

// Close stops the broker.
func (u *Unclean) Close() { u.cluster.Close() }

// Truncate restarts the broker without a partition's batches from an offset on, and gives that partition a higher
// leader epoch. The offset must lie between two batches, or at the partition's start or end.
func (u *Unclean) Truncate(topic string, partition int32, at int64) error {
	deposed := u.cluster.PartitionInfo(topic, partition).Epoch
	u.cluster.Close()
	last, err := cutFiles(filepath.Join(u.dir, "partitions", fmt.Sprintf("%s-%d", topic, partition)), at)
	if err != nil {
		return err
	}
	u.cuts[place{topic, partition}] = cut{end: at, epoch: last}
	return u.start(func() error {
		if end := u.cluster.PartitionInfo(topic, partition).HighWatermark; end != at {
			return fmt.Errorf("partition %d of %s ends at %d, and cannot be cut at %d", partition, topic, end, at)
		}
		for u.cluster.PartitionInfo(topic, partition).Epoch <= deposed {
			if err := u.cluster.MoveTopicPartition(topic, partition, 0); err != nil {
				return err
			}
		}
		return nil
	})
}

// start lets no client in until prepare has returned.
func (u *Unclean) start(prepare func() error) (err error) {
	open := make(chan struct{})
	defer close(open)
	listen := func(network, _ string) (net.Listener, error) {
		listener, err := net.Listen(network, u.addr)
		return gatedListener{listener, open}, err
	}
	own := []kfake.Opt{kfake.NumBrokers(1), kfake.DataDir(u.dir), kfake.ListenFn(listen)}
	if u.cluster, err = Start(append(own, u.options...)...); err != nil {
		return err
	}
	u.addr = u.cluster.ListenAddrs()[0]
	for p, c := range u.cuts {
		answerForEmptyEpoch(u.cluster, p, c)
	}
	return prepare()
}

type gatedListener struct {
	net.Listener
	open <-chan struct{}
}

func (l gatedListener) Accept() (net.Conn, error) {
	<-l.open
	return l.Listener.Accept()
}

// answerForEmptyEpoch does as Kafka does, whose leader notes where its epoch begins even before it has written anything.
// Until then kfake would not know where the epochs before it end.
func answerForEmptyEpoch(cluster *kfake.Cluster, p place, c cut) {
	cluster.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		now := cluster.PartitionInfo(p.topic, p.partition)
		asked, ok := request.(*kmsg.OffsetForLeaderEpochRequest)
		if !ok || now == nil || now.HighWatermark > c.end {
			return nil, nil, false
		}
		for _, topic := range asked.Topics {
			for i, q := range topic.Partitions {
				if (place{topic.Topic, q.Partition}) == p && q.LeaderEpoch >= c.epoch {
					topic.Partitions[i].LeaderEpoch = now.Epoch
				}
			}
		}
		return nil, nil, false
	})
}

// cutFiles cuts a partition's segments, and returns the epoch of the last batch left. kfake makes the rest of the
// partition's state anew if it finds no snapshot.
func cutFiles(dir string, at int64) (last int32, err error) {
	const (
		framing    = 12 // a batch's first offset and its length
		indexEntry = 15
	)
	segments, err := filepath.Glob(filepath.Join(dir, "*.dat"))
	if err != nil {
		return 0, err
	}
	for _, segment := range segments {
		data, err := os.ReadFile(segment)
		if err != nil {
			return 0, err
		}
		var size, count int64
		for b := new(kmsg.RecordBatch); b.ReadFrom(data[size:]) == nil && b.FirstOffset < at; count++ {
			size += framing + int64(b.Length)
			last = max(last, b.PartitionLeaderEpoch)
		}
		index := strings.TrimSuffix(segment, ".dat") + ".idx"
		if err := errors.Join(os.Truncate(segment, size), os.Truncate(index, count*indexEntry)); err != nil {
			return 0, err
		}
	}
	return last, os.RemoveAll(filepath.Join(dir, "snapshot.json"))
}
