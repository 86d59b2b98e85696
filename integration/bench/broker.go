package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const kafkaScript = ".ci/kafka"

// broker is a Kafka broker that the benchmark started.
type broker struct {
	dir string
	pid int
}

func (r *rig) startBroker(ctx context.Context) error {
	r.broker = &broker{dir: filepath.Join(r.dir, "kafka")}
	address, err := r.tool(ctx, kafkaScript, "start", r.broker.dir, strconv.Itoa(r.Port))
	if err != nil {
		return err
	}
	r.Brokers = []string{address}
	pid, err := os.ReadFile(filepath.Join(r.broker.dir, "0", "pid"))
	if err == nil {
		r.broker.pid, err = strconv.Atoi(strings.TrimSpace(string(pid)))
	}
	if err != nil {
		return fmt.Errorf("find the broker's process: %w", err)
	}
	return nil
}

func (r *rig) stopBroker(ctx context.Context) error {
	_, err := r.tool(ctx, kafkaScript, "stop", r.broker.dir)
	return err
}

// brokerCPU is in seconds, and NaN if the cluster is somebody else's.
func (r *rig) brokerCPU() (float64, error) {
	if r.broker == nil {
		return math.NaN(), nil
	}
	return cpuSeconds(r.broker.pid)
}
