package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kdedup/kdedup/integration/internal/workload"
)

// options are the flags that all scenarios share.
type options struct {
	Contestants    []string      `default:"${contestants}" enum:"kdedup-partition,kdedup-topic,kdedup-topic-3,streams,copy" help:"Who runs: ${enum}."`
	Rounds         int           `default:"1" help:"Trials per contestant; the table gives medians."`
	Brokers        []string      `placeholder:"HOST:PORT" help:"Use this cluster instead of starting a broker."`
	Port           int           `default:"29500" help:"Port of the broker to start; its controller takes this plus 10."`
	Binary         string        `type:"existingfile" help:"Measure this kdedup instead of building one. It inherits KDEDUP_* variables."`
	Baseline       string        `type:"existingfile" help:"Also measure this other kdedup, beside each kdedup contestant. Its output is read read_committed."`
	CommitInterval time.Duration `default:"${commit}" help:"Commit interval of streams and copy. kdedup keeps its defaults."`
	StreamsSetting []string      `placeholder:"NAME=VALUE" sep:"none" help:"Override a setting of Kafka Streams."`
	Timeout        time.Duration `default:"30m" help:"Give up on a trial after this long."`

	Records      int     `group:"Workload" default:"${records}" help:"Records in the input before a contestant starts."`
	Partitions   int32   `group:"Workload" default:"${partitions}" help:"Partitions of the input and the output."`
	ValueSize    int     `group:"Workload" default:"${size}" help:"Mean bytes per value, 100 to 800000."`
	Duplicates   float64 `group:"Workload" default:"0.02" help:"Share of the records that are copies, 0 to 0.95."`
	Scatter      bool    `group:"Workload" help:"Send copies to any partition. Only topic scope then finds them all."`
	Codec        string  `group:"Workload" default:"lz4" enum:"none,gzip,snappy,lz4,zstd,mixed" help:"One of ${enum}. The peers write the same codec, or lz4 for mixed."`
	BatchRecords int     `group:"Workload" help:"Most records in an input batch (default: what fits in 1 MB)."`
	ID           string  `group:"Workload" default:"json:id" enum:"json:id,key,header:id" help:"Where contestants find the id: ${enum}."`
	Seed         uint64  `group:"Workload" default:"1" help:"Seed of the events."`

	later int // records that a scenario will send, if they span more than an hour
}

func (o *options) settings() *options { return o }

func (o *options) validate() error {
	errs := []error{o.spec().Validate()}
	if o.Rounds < 1 || o.Records < 1 || o.Partitions < 1 {
		errs = append(errs, fmt.Errorf("rounds, records and partitions are %d, %d and %d, want at least 1 of each",
			o.Rounds, o.Records, o.Partitions))
	}
	if len(o.Contestants) == 0 || len(slices.Compact(slices.Sorted(slices.Values(o.Contestants)))) < len(o.Contestants) {
		errs = append(errs, fmt.Errorf("contestants are %v, want at least one, and none twice", o.Contestants))
	}
	return errors.Join(errs...)
}

func (o *options) wantIDsHeld() error {
	if slices.Contains(o.Contestants, plainCopy) {
		return errors.New("copy holds no ids: leave it out of --contestants")
	}
	return nil
}

// wantOneMember is for the commands that follow one kdedup through one long trial.
func (o *options) wantOneMember() error {
	if o.Baseline != "" {
		return errors.New("this command follows one kdedup: leave out --baseline")
	}
	if len(o.Contestants) != 1 || o.Rounds != 1 || !contestants[o.Contestants[0]].loneKdedup() {
		return errors.New("this command takes one round of either kdedup-topic or kdedup-partition")
	}
	return nil
}

func (o *options) spec() workload.Spec {
	const step = 100 * time.Microsecond
	return workload.Spec{
		Seed:         o.Seed,
		Partitions:   o.Partitions,
		ValueSize:    o.ValueSize,
		Duplicates:   o.Duplicates,
		Scatter:      o.Scatter,
		NoIDHeader:   o.ID != "header:id",
		Codec:        workload.Codec(o.Codec),
		BatchRecords: o.BatchRecords,
		Step:         step,
		// The extra hour is room for the records that a scenario sends.
		Start: time.Now().Add(-time.Hour - time.Duration(o.Records+o.later)*step),
	}
}

// outputCodec is what the peers write: Streams cannot vary its codec.
func (o *options) outputCodec() string {
	if workload.Codec(o.Codec) == workload.Mixed {
		return string(workload.LZ4)
	}
	return o.Codec
}

// recordsFor is about how many records hold so many ids.
func (o *options) recordsFor(ids int) int { return int(float64(ids) / (1 - o.Duplicates)) }

func (o *options) describe() string {
	text := fmt.Sprintf("%d records of %d B, %d partitions, %s, id %s, %.4g %% duplicates",
		o.Records+o.later, o.ValueSize, o.Partitions, o.Codec, o.ID, 100*o.Duplicates)
	if o.Scatter {
		text += " on any partition"
	}
	if o.BatchRecords > 0 {
		text += fmt.Sprintf(", %d per batch", o.BatchRecords)
	}
	return text
}
