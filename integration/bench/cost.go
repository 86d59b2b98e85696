package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// cost measures what the ids take to hold, and to get back after a restart.
// Bytes per id are totals divided by ids, so they include fixed costs: compare
// two sizes of --records to tell those apart.
type cost struct{ options }

func (c *cost) Validate() error {
	if slices.Contains(c.Contestants, "copy") {
		return errors.New("cost cannot measure copy, which holds no ids")
	}
	return nil
}

func (*cost) measure(ctx context.Context, t *trial) ([]figure, error) {
	if err := t.startAndCatchUp(ctx); err != nil {
		return nil, err
	}
	afterDrain, err := t.memory(resident)
	if err != nil {
		return nil, err
	}
	if err := t.stop(ctx); err != nil {
		return nil, err
	}
	onDisk, diskErr := directoryBytes(t.stateRoot())
	inKafka, kafkaErr := t.topicBytes(ctx, t.stateTopic())
	report, checkErr := t.check(ctx)
	if err := errors.Join(diskErr, kafkaErr, checkErr); err != nil {
		return nil, err
	}
	ids := float64(report.Output) // each kept record is remembered

	diskKept, err := resume(ctx, t)
	if err != nil {
		return nil, err
	}
	afterRestart, err := t.memory(resident)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(t.stop(ctx), os.RemoveAll(t.stateRoot())); err != nil {
		return nil, err
	}
	diskLost, err := resume(ctx, t)

	perID := func(name string, bytes float64) figure {
		return figure{name: name + ", B per id", value: bytes / ids, decimals: 1, compared: true}
	}
	return []figure{
		{name: "ids held", value: ids},
		{name: "memory after draining, MiB", value: afterDrain / mebibyte},
		{name: "memory after a restart, MiB", value: afterRestart / mebibyte},
		perID("memory after draining", afterDrain),
		perID("memory after a restart", afterRestart),
		perID("state directory", onDisk),
		perID("state topic, one replica", inKafka),
		seconds("start until output, disk kept", diskKept),
		seconds("start until output, disk lost", diskLost),
	}, err
}

// resume times a stopped contestant from its start until every partition has new output.
func resume(ctx context.Context, t *trial) (time.Duration, error) {
	const recordsPerPartition = 400 // leaves a new event on each, even at 95 % duplicates
	if err := t.input.Send(ctx, recordsPerPartition*int(t.Partitions)); err != nil {
		return 0, err
	}
	output, err := t.watch(ctx)
	if err != nil {
		return 0, err
	}
	defer output.close()
	began := time.Now()
	if err := t.start(); err != nil {
		return 0, err
	}
	flowing, err := output.awaitFlow(ctx, began)
	if err != nil {
		return 0, err
	}
	return flowing.Sub(began), t.catchUp(ctx)
}

func directoryBytes(dir string) (sum float64, err error) {
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			sum += float64(info.Size())
		}
		return err
	})
	return sum, err
}

// topicBytes counts the largest replica of each partition.
func (r *rig) topicBytes(ctx context.Context, topic string) (sum float64, err error) {
	brokers, err := r.admin.DescribeAllLogDirs(ctx, nil)
	if err != nil {
		return 0, fmt.Errorf("find the size of %s: %w", topic, err)
	}
	sizes := map[int32]int64{}
	for _, dirs := range brokers {
		dirs.EachPartition(func(replica kadm.DescribedLogDirPartition) {
			if replica.Topic == topic {
				sizes[replica.Partition] = max(sizes[replica.Partition], replica.Size)
			}
		})
	}
	if len(sizes) == 0 {
		return 0, fmt.Errorf("no broker holds %s", topic)
	}
	for _, size := range sizes {
		sum += float64(size)
	}
	return sum, nil
}
