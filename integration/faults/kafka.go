package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/kdedup/kdedup/integration/internal/proxy"
)

const (
	kafkaScript = ".ci/kafka"
	brokers     = 3
	// javaOptions make three brokers affordable on two cores.
	javaOptions = "-Xms256m -Xmx768m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData"
)

// usualSettings make the brokers small, and quick to notice what they would notice anyway.
var usualSettings = []string{
	"num.network.threads=2",
	"num.io.threads=4",
	"log.cleaner.dedupe.buffer.size=4000000",
	"log.cleaner.backoff.ms=1000",
	"broker.heartbeat.interval.ms=1000",
	"broker.session.timeout.ms=6000",
	"producer.id.expiration.check.interval.ms=1000",
	"offsets.retention.check.interval.ms=1000",
}

// kafka is the cluster's processes, and the members' proxies in front of them.
type kafka struct {
	r        *rig
	dir      string
	settings []string
	proxies  []*proxy.Proxy
}

func newKafka(r *rig, settings []string) *kafka {
	k := &kafka{r: r, dir: filepath.Join(r.dir, "kafka"), settings: append(settings, usualSettings...)}
	r.Cleanup(func() {
		if err := k.script("stop", k.dir); err != nil {
			r.Logf("%v", err)
		}
	})
	return k
}

func (k *kafka) script(args ...string) error {
	cmd := exec.Command(kafkaScript, args...)
	cmd.Env = append(cmd.Environ(), "KAFKA_JAVA_OPTIONS="+javaOptions, "KAFKA_SETTINGS="+strings.Join(k.settings, "\n"))
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", cmd, err, output)
	}
	return nil
}

func ports(first int) []int { return []int{first, first + 1, first + 2} }

// addresses lead straight to the brokers.
func (k *kafka) addresses() (addresses []string) {
	for _, port := range ports(k.r.Port) {
		addresses = append(addresses, fmt.Sprintf("127.0.0.1:%d", port))
	}
	return addresses
}

func (k *kafka) newProxy() *proxy.Proxy {
	const pastControllers = 20
	p, err := proxy.Start(ports(k.r.Port), ports(k.r.Port+pastControllers+brokers*len(k.proxies)))
	k.r.check(err)
	k.r.Cleanup(p.Close)
	k.proxies = append(k.proxies, p)
	return p
}

// start returns once the brokers that were down serve again.
func (k *kafka) start() {
	for _, p := range k.proxies {
		for broker := range brokers {
			k.r.check(p.Accept(broker))
		}
	}
	k.r.check(k.script("start", k.dir, strconv.Itoa(k.r.Port), strconv.Itoa(brokers)))
	k.r.Logf("  the brokers are up")
}

func (k *kafka) kill(broker int32)     { k.end("stop", broker) }
func (k *kafka) shutDown(broker int32) { k.end("shutdown", broker) }

func (k *kafka) end(verb string, broker int32) {
	k.r.Logf("  %s broker %d", verb, broker)
	k.r.check(k.script(verb, k.dir, strconv.Itoa(int(broker))))
	k.refuse(int(broker))
}

func (k *kafka) killAll() {
	k.r.check(k.script("stop", k.dir))
	for broker := range brokers {
		k.refuse(broker)
	}
}

func (k *kafka) refuse(broker int) {
	for _, p := range k.proxies {
		p.Refuse(broker)
	}
}
