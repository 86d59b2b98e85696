package integration

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/statedir"
)

// contractCase is a line of testdata/contract.jsonl. One whose flags name no scope holds in both.
type contractCase struct {
	Name    string
	Flags   []string
	Records []contractRecord
	Kept    []int // indexes into Records
}

type contractRecord struct {
	Partition  int32
	Key, Value *string
	Hex        string // a binary value
	Headers    [][2]*string
	At         float64 // seconds from a recent time
	Aborted    bool    // written in a transaction that aborts
	Restart    bool    // first, a member handles the records before this one and loses its state directory
}

func TestContract(t *testing.T) {
	t.Parallel()
	file, err := os.Open("testdata/contract.jsonl")
	check(t, err)
	defer func() { check(t, file.Close()) }()
	lines := json.NewDecoder(file)
	lines.DisallowUnknownFields()
	for lines.More() {
		var c contractCase
		check(t, lines.Decode(&c))
		t.Run(c.Name, func(t *testing.T) {
			if slices.Contains(c.Flags, "--scope") {
				t.Parallel()
				c.run(t, newJob(t))
			} else {
				inBothScopes(t, c.run)
			}
		})
	}
}

func (c contractCase) run(t *testing.T, j *job) {
	last := slices.MaxFunc(c.Records, func(a, b contractRecord) int { return cmp.Compare(a.Partition, b.Partition) })
	j.createInputForAnyTime(int(last.Partition) + 1)

	// Neighbours share a batch unless an abort or a restart comes between them.
	var batch, want []*kgo.Record
	flush := func() {
		j.kafka.Produce(j.input, batch...)
		batch = nil
	}
	base := time.Now().Add(-10 * time.Minute).Truncate(time.Second)
	for i, r := range c.Records {
		if r.Restart {
			flush()
			j.runToEnd(c.Flags...)
			statedir.Lose(t, j.stateDir)
		}
		if r.Aborted {
			flush()
			j.kafka.Begin(j.input, r.record(t, base))(kgo.TryAbort)
		} else {
			batch = append(batch, r.record(t, base))
		}
		if slices.Contains(c.Kept, i) {
			want = append(want, r.record(t, base))
		}
	}
	flush()
	j.runToEnd(c.Flags...).Summary()

	slices.SortStableFunc(want, func(a, b *kgo.Record) int { return cmp.Compare(a.Partition, b.Partition) })
	if got, want := describe(j.read(j.output)), describe(want); got != want {
		t.Errorf("the output is\n%swant\n%s", got, want)
	}
}

func (r contractRecord) record(t *testing.T, base time.Time) *kgo.Record {
	record := &kgo.Record{
		Partition: r.Partition,
		Key:       nullable(r.Key),
		Value:     nullable(r.Value),
		Timestamp: time.UnixMilli(base.UnixMilli() + int64(math.Round(r.At*1000))),
	}
	if r.Hex != "" {
		var err error
		record.Value, err = hex.DecodeString(r.Hex)
		check(t, err)
	}
	for _, header := range r.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: *header[0], Value: nullable(header[1])})
	}
	return record
}

func nullable(text *string) []byte {
	if text == nil {
		return nil
	}
	return []byte(*text)
}

// describe prints all that the contract preserves, and tells null from empty.
func describe(records []*kgo.Record) string {
	quote := func(b []byte) string {
		if b == nil {
			return "null"
		}
		return strconv.QuoteToASCII(string(b))
	}
	var text strings.Builder
	for _, r := range records {
		fmt.Fprintf(&text, "partition=%d time=%d key=%s value=%s", r.Partition, r.Timestamp.UnixMilli(), quote(r.Key), quote(r.Value))
		for _, header := range r.Headers {
			fmt.Fprintf(&text, " %q=%s", header.Key, quote(header.Value))
		}
		text.WriteByte('\n')
	}
	return text.String()
}
