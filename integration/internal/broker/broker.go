// Package broker starts a one-node cluster for tests: Apache Kafka in a container, or franz-go's in-memory kfake.
package broker

import (
	"context"
	"time"
)

// minSessionTimeout lets tests shorten the wait for a dead member, which is 6 s at best by default.
const minSessionTimeout = 500 * time.Millisecond

// Broker is a cluster of one node on loopback.
type Broker interface {
	// Addr is the HOST:PORT for clients. It outlives a halt.
	Addr() string
	// Halt takes the broker away, and keeps its data.
	Halt(context.Context) error
	// Resume brings a halted broker back.
	Resume(context.Context) error
	// Close removes the broker and its data.
	Close() error
}
