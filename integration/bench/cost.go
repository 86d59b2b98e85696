package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kadm"
)

// cost measures what the ids take to hold.
// Bytes per id are totals divided by ids, so they include fixed costs: compare
// two sizes of --records to tell those apart.
type cost struct{ options }

func (c *cost) Validate() error {
	return c.wantIDsHeld()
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

	if _, err := resume(ctx, t); err != nil {
		return nil, err
	}
	afterRestart, err := t.memory(resident)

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
	}, err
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
