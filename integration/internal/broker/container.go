package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"
)

const (
	officialImage  = "apache/kafka:4.4.0"
	clientPort     = "9092/tcp"
	startupTimeout = 3 * time.Minute
)

// Image is the image that [StartContainer] runs: $KAFKA_IMAGE, or the official one.
func Image() string { return cmp.Or(os.Getenv("KAFKA_IMAGE"), officialImage) }

// FindDocker returns nil if a Docker engine answers.
func FindDocker(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // how testcontainers says that it found no socket
			err = fmt.Errorf("%v", cause)
		}
	}()
	provider, err := testcontainers.NewDockerProvider()
	if err != nil {
		return err
	}
	return provider.Health(ctx) // closes the provider
}

type kafkaContainer struct {
	container *testcontainers.DockerContainer
	addr      string
	started   *wait.LogStrategy
}

// StartContainer runs Apache Kafka under a local Docker engine.
func StartContainer(ctx context.Context) (Broker, error) { return startContainer(ctx, nil, nil) }

// startContainer has more listeners, each on the same port inside and out, and more settings.
func startContainer(ctx context.Context, listeners []listener, more map[string]string) (Broker, error) {
	// Kafka must advertise its address before it starts, and keep it through a restart, so Docker cannot choose the port.
	addr, err := freeAddr()
	if err != nil {
		return nil, err
	}
	k := &kafkaContainer{
		addr:    addr.String(),
		started: wait.ForLog("Kafka Server started").WithStartupTimeout(startupTimeout),
	}
	env, published := settings(k.addr), map[string]netip.AddrPort{clientPort: addr}
	for _, l := range listeners {
		env["KAFKA_LISTENERS"] += fmt.Sprintf(",%s://:%d", l.name, l.addr.Port())
		env["KAFKA_ADVERTISED_LISTENERS"] += fmt.Sprintf(",%s://%s", l.name, l.addr)
		env["KAFKA_LISTENER_SECURITY_PROTOCOL_MAP"] += fmt.Sprintf(",%s:%s", l.name, l.protocol)
		published[fmt.Sprintf("%d/tcp", l.addr.Port())] = l.addr
	}
	maps.Copy(env, more)
	k.container, err = testcontainers.Run(ctx, Image(),
		testcontainers.WithEnv(env),
		testcontainers.WithExposedPorts(slices.Collect(maps.Keys(published))...),
		testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
			host.PortBindings = network.PortMap{}
			for port, at := range published {
				host.PortBindings[network.MustParsePort(port)] = []network.PortBinding{{HostIP: at.Addr(), HostPort: strconv.Itoa(int(at.Port()))}}
			}
		}),
		testcontainers.WithWaitStrategyAndDeadline(startupTimeout, k.started),
	)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", Image(), err), k.Close())
	}
	return k, nil
}

// settings leaves topic defaults alone, such as the limit on future timestamps: kdedup has to cope with them.
func settings(advertised string) map[string]string {
	return map[string]string{
		"KAFKA_NODE_ID":                                  "1",
		"KAFKA_PROCESS_ROLES":                            "broker,controller",
		"KAFKA_LISTENERS":                                "CLIENT://:9092,INTERNAL://127.0.0.1:19092,CONTROLLER://127.0.0.1:9093",
		"KAFKA_ADVERTISED_LISTENERS":                     "CLIENT://" + advertised + ",INTERNAL://127.0.0.1:19092",
		"KAFKA_LISTENER_SECURITY_PROTOCOL_MAP":           "CLIENT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"KAFKA_INTER_BROKER_LISTENER_NAME":               "INTERNAL",
		"KAFKA_CONTROLLER_LISTENER_NAMES":                "CONTROLLER",
		"KAFKA_CONTROLLER_QUORUM_VOTERS":                 "1@127.0.0.1:9093",
		"KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS":         "0",
		"KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS":             strconv.FormatInt(minSessionTimeout.Milliseconds(), 10),
		"KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS":             "4",
		"KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR":         "1",
		"KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS":     "4",
		"KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR": "1",
		"KAFKA_TRANSACTION_STATE_LOG_MIN_ISR":            "1",
	}
}

func freeAddr() (netip.AddrPort, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return netip.AddrPort{}, err
	}
	addr, err := netip.ParseAddrPort(listener.Addr().String())
	return addr, errors.Join(err, listener.Close())
}

func (k *kafkaContainer) Addr() string { return k.addr }

// Halt gives Kafka no time to shut down.
func (k *kafkaContainer) Halt(ctx context.Context) error {
	return k.container.Stop(ctx, new(time.Duration))
}

func (k *kafkaContainer) Resume(ctx context.Context) error {
	k.started.Occurrence++ // the log of earlier starts is still there
	return k.container.Start(ctx)
}

func (k *kafkaContainer) Close() error {
	return testcontainers.TerminateContainer(k.container, testcontainers.StopTimeout(0))
}
