package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"
	"golang.org/x/sync/errgroup"

	"github.com/kdedup/kdedup/integration/internal/workload"
)

const (
	copyWarmUp        = 15 * time.Second
	transactionWarmUp = 40 * time.Second
)

// warmBroker has the broker's JIT do what a broker in service has long since done. Otherwise the contestants pay for
// it, and most of all those that commit often. A cluster that is somebody else's is taken to be warm.
func (r *rig) warmBroker(ctx context.Context) error {
	if r.broker == nil {
		return nil
	}
	clients, looping := errgroup.WithContext(ctx)
	for i := range 6 {
		versions := kversion.Stable()
		if i%2 == 0 {
			versions = kversion.V3_8_0() // transactions as they were before KIP-890
		}
		clients.Go(func() error { return r.transactInALoop(looping, fmt.Sprintf("%swarm-%d", r.prefix, i), versions) })
	}
	if err := clients.Wait(); err != nil {
		return fmt.Errorf("warm the broker: %w", err)
	}
	return r.withTrial(ctx, contestants[plainCopy], func(ctx context.Context, t *trial) error {
		if err := t.start(); err != nil {
			return err
		}
		began := time.Now()
		return t.await(ctx, "the broker to warm up", func() (bool, error) {
			done, err := t.caughtUp(ctx)
			return done || time.Since(began) > copyWarmUp, err
		})
	})
}

// transactInALoop passes one record from a topic to the same topic, a transaction at a time.
func (r *rig) transactInALoop(ctx context.Context, name string, versions *kversion.Versions) error {
	if err := workload.CreateTopic(ctx, r.Brokers, name, 1); err != nil {
		return err
	}
	session, err := kgo.NewGroupTransactSession(kgo.SeedBrokers(r.Brokers...), kgo.MaxVersions(versions),
		kgo.ConsumerGroup(name), kgo.ConsumeTopics(name), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.TransactionalID(name), kgo.DefaultProduceTopic(name), kgo.ProducerLinger(0), kgo.UnknownTopicRetries(-1),
		kgo.ConcurrentTransactionsBackoff(time.Millisecond))
	if err != nil {
		return err
	}
	defer session.Close()
	for began := time.Now(); time.Since(began) < transactionWarmUp; {
		if err := session.Begin(); err != nil {
			return err
		}
		if err := session.ProduceSync(ctx, kgo.StringRecord("warm")).FirstErr(); err != nil {
			return err
		}
		if _, err := session.End(ctx, kgo.TryCommit); err != nil {
			return err
		}
		brief, cancel := context.WithTimeout(ctx, time.Second)
		session.PollFetches(brief) // only so that the next transaction has an offset to commit
		cancel()
	}
	return nil
}

// touchFreeMemory writes to about as much memory as a trial's output will take in the page cache, and frees it again.
// A virtual machine may have handed its free pages back to its host, and getting each one back can double the broker's cost.
func touchFreeMemory() error {
	memory, err := syscall.Mmap(-1, 0, 3<<30, syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return fmt.Errorf("set memory aside: %w", err)
	}
	for page := range slices.Chunk(memory, os.Getpagesize()) {
		page[0] = 1
	}
	return syscall.Munmap(memory)
}
