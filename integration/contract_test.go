package integration

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kdedup/kdedup/integration/internal/statedir"
)

// contractCase is a line of a file in testdata. It holds in both scopes, unless its flags or its input allow only one.
type contractCase struct {
	Name      string
	Flags     []string
	Compacted bool
	Records   []contractRecord

	// A case has one of these three outcomes.
	Kept    []int // indexes into Records, with each of those repeated as its Times says
	AtLeast int   `json:"at_least"` // records come out
	Refused int   // the exit status of a run that writes nothing

	// These are patterns for what the run prints to standard error.
	Says      string
	NeverSays string `json:"never_says"`
}

type contractRecord struct {
	Partition  int32
	Key, Value *string
	Hex        string // a binary value
	Headers    [][2]*string
	At         float64 // seconds from a recent time
	MS         *int64  // or else the timestamp itself
	Times      int     // it is sent so often, and {n} in its value counts from 0
	Aborted    bool    // written in a transaction that aborts
	Restart    bool    // first, a member handles the records before this one and loses its state directory
}

func TestContract(t *testing.T) { runCases(t, "testdata/contract.jsonl") }

// TestDefaults has inputs and flags that are mistakes, or look like them.
func TestDefaults(t *testing.T) { runCases(t, "testdata/defaults.jsonl") }

func runCases(t *testing.T, path string) {
	t.Parallel()
	file, err := os.Open(path)
	check(t, err)
	defer func() { check(t, file.Close()) }()
	lines := json.NewDecoder(file)
	lines.DisallowUnknownFields()
	for lines.More() {
		var c contractCase
		check(t, lines.Decode(&c))
		t.Run(c.Name, func(t *testing.T) {
			if slices.Contains(c.Flags, "--scope") || c.Compacted || c.Refused != 0 {
				t.Parallel()
				c.run(t, newJob(t))
			} else {
				inBothScopes(t, c.run)
			}
		})
	}
}

func (c contractCase) run(t *testing.T, j *job) {
	want := c.send(t, j)
	member := j.start(append([]string{"--until-end"}, c.Flags...)...)
	switch {
	case c.Refused == 1:
		member.WantFailure()
		j.wantNothingWritten()
	case c.Refused == 2:
		member.WantWrongUsage()
		j.wantNothingWritten()
	case c.AtLeast > 0:
		kept := member.WantSuccess().Summary().Kept
		if got := len(j.read(j.output)); got != kept || got < c.AtLeast {
			t.Errorf("the output has %d records and the summary %d, want at least %d", got, kept, c.AtLeast)
		}
	default:
		member.WantSuccess().Summary()
		if got, want := describe(j.read(j.output)), describe(want); got != want {
			t.Errorf("the output is\n%swant\n%s", got, want)
		}
	}
	if !regexp.MustCompile(c.Says).MatchString(member.Log()) {
		t.Errorf("the run did not say %q", c.Says)
	}
	if c.NeverSays != "" && regexp.MustCompile(c.NeverSays).MatchString(member.Log()) {
		t.Errorf("the run said %q", c.NeverSays)
	}
}

// send makes the input, and returns the records that Kept names, as they would be read from the output.
func (c contractCase) send(t *testing.T, j *job) (kept []*kgo.Record) {
	last := slices.MaxFunc(c.Records, func(a, b contractRecord) int { return cmp.Compare(a.Partition, b.Partition) })
	j.createInputForAnyTime(int(last.Partition) + 1)
	if c.Compacted {
		j.kafka.Configure(j.input, "cleanup.policy", "compact")
	}
	produce := j.kafka.Produce
	if slices.ContainsFunc(c.Records, func(r contractRecord) bool { return r.MS != nil }) {
		produce = j.kafka.ProduceAnyTime
	}

	// Neighbours share a batch unless an abort or a restart comes between them.
	var batch []*kgo.Record
	flush := func() {
		produce(j.input, batch...)
		batch = nil
	}
	base := time.Now().Add(-10 * time.Minute).Truncate(time.Second)
	for i, r := range c.expanded() {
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
			record := r.record(t, base)
			record.Timestamp = time.Unix(0, record.Timestamp.UnixMilli()*1e6) // which overflows as franz-go's reading does
			kept = append(kept, record)
		}
	}
	flush()
	slices.SortStableFunc(kept, func(a, b *kgo.Record) int { return cmp.Compare(a.Partition, b.Partition) })
	return kept
}

// expanded returns the records, each as often as it is sent.
func (c contractCase) expanded() (records []contractRecord) {
	for _, r := range c.Records {
		for n := range max(r.Times, 1) {
			one := r
			if r.Times > 0 && r.Value != nil {
				one.Value = new(strings.ReplaceAll(*r.Value, "{n}", strconv.Itoa(n)))
			}
			records = append(records, one)
		}
	}
	return records
}

func (r contractRecord) record(t *testing.T, base time.Time) *kgo.Record {
	record := &kgo.Record{
		Partition: r.Partition,
		Key:       nullable(r.Key),
		Value:     nullable(r.Value),
		Timestamp: time.UnixMilli(base.UnixMilli() + int64(math.Round(r.At*1000))),
	}
	if r.MS != nil {
		record.Timestamp = time.UnixMilli(*r.MS)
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
