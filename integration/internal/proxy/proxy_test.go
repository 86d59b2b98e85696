package proxy

import (
	"net"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kdedup/kdedup/integration/internal/cluster"
	"github.com/kdedup/kdedup/internal/fakekafka"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func portOf(t *testing.T, address string) int {
	t.Helper()
	_, text, err := net.SplitHostPort(address)
	must(t, err)
	port, err := strconv.Atoi(text)
	must(t, err)
	return port
}

func TestAnOverdueRequestIsLostOnlyIfItIsBound(t *testing.T) {
	fake, err := fakekafka.Start(kfake.NumBrokers(1), kfake.SeedTopics(1, "bound", "free"))
	must(t, err)
	t.Cleanup(fake.Close)
	listener, err := net.Listen("tcp", address(0))
	must(t, err)
	must(t, listener.Close())
	p, err := Start([]int{portOf(t, fake.ListenAddrs()[0])}, []int{portOf(t, listener.Addr().String())})
	must(t, err)
	t.Cleanup(p.Close)

	kafka := cluster.Connect(t, fake.ListenAddrs())
	produceTo := func(name string) Match {
		topic := Topic{name, kafka.TopicID(name)}
		return func(x *Exchange) bool { return x.Key() == kmsg.Produce && x.Names(topic) }
	}
	p.Bound(produceTo("bound"), 0)
	for topic, want := range map[string]bool{"bound": false, "free": true} {
		client, err := kgo.NewClient(kgo.SeedBrokers(p.Addresses()...))
		must(t, err)
		trap := p.Trap(AtRequest, produceTo(topic))
		client.Produce(t.Context(), &kgo.Record{Topic: topic}, nil)
		<-trap.Sprung()
		client.Close()
		<-trap.Abandoned()
		if answered := trap.Deliver(); answered != want || (kafka.Ends(topic).Sum() == 1) != want {
			t.Errorf("%s: answered is %t, and the topic ends at %v", topic, answered, kafka.Ends(topic))
		}
	}
}
