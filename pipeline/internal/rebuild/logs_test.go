package rebuild

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

const logCount = 3

var errKilled = errors.New("killed")

// memoryCluster has logs whose offsets are their indexes, and a destination that holds four records of producer 1.
type memoryCluster struct {
	logs   [logCount][][]byte
	starts [logCount]int64
	open   bool
	// writesLeft counts down to the write at which the caller is killed.
	writesLeft int
	calls      []string // but for appends and trims
	published  map[int32]spec.Position
}

func (c *memoryCluster) write() error {
	c.writesLeft--
	if c.writesLeft == 0 {
		return errKilled
	}
	return nil
}

func (c *memoryCluster) called(name string) error {
	c.calls = append(c.calls, name)
	return nil
}

func (c *memoryCluster) Confirm() error              { return c.called("confirm") }
func (c *memoryCluster) Fence(int32) error           { return c.called("fence") }
func (c *memoryCluster) Sleep(d time.Duration) error { return c.called(d.String()) }
func (c *memoryCluster) Announce(int64, int64) error {
	return errors.Join(c.write(), c.called("announce"))
}
func (c *memoryCluster) Log(index int32) lane.Log { return memoryLog{c, index} }

func (c *memoryCluster) Held(int32) (map[int32]spec.Span, bool, error) {
	held := map[int32]spec.Span{}
	for index, log := range c.logs {
		held[int32(index)] = span(c.starts[index], int64(len(log)))
	}
	return held, c.open, nil
}

func (c *memoryCluster) Scan(spans map[int32]spec.Span, visit func(int32, lane.Record) error) (err error) {
	for index, span := range spans {
		records, _ := c.Log(index).Read(span)
		for _, record := range records {
			err = errors.Join(err, visit(index, record))
		}
	}
	return err
}

func (c *memoryCluster) Trim(index int32, below int64) error {
	if err := c.write(); err != nil {
		return err
	}
	c.starts[index] = below
	return nil
}

func (c *memoryCluster) Look(plan.Target, int64) (spec.Sight, error) {
	return spec.Sight{End: 4, Batches: []spec.Seen{{Span: span(0, 4), Producer: 1}}}, c.called("look")
}

func (c *memoryCluster) Publish(_ int64, positions map[int32]spec.Position, _ []End) error {
	if err := c.write(); err != nil {
		return err
	}
	c.published = positions
	return nil
}

type memoryLog struct {
	cluster *memoryCluster
	index   int32
}

func (l memoryLog) Append(value []byte) (int64, error) {
	if err := l.cluster.write(); err != nil {
		return 0, err
	}
	log := &l.cluster.logs[l.index]
	*log = append(*log, value)
	return int64(len(*log) - 1), nil
}

func (l memoryLog) Read(span spec.Span) (records []lane.Record, _ error) {
	for offset := span.From; offset < span.To; offset++ {
		records = append(records, lane.Record{Offset: offset, Value: l.cluster.logs[l.index][offset]})
	}
	return records, nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func span(from, to int64) spec.Span { return spec.Span{From: from, To: to} }

var original = spec.Definition{Incarnation: 7, ID: []string{"key"}, Window: time.Hour, Lanes: 2, Start: map[int32]int64{0: 5, 1: 10, 2: 0}}

// crashed is a group whose lane 0 has no plan. The owner of lane 1 died with records 10-19 of source 1 planned.
// Four have reached the output, and record 11, which is a dead letter, has not reached its topic.
func crashed(t *testing.T) *memoryCluster {
	c := new(memoryCluster)
	for index := range original.Lanes {
		writer := lane.NewWriter()
		check(t, writer.Flush(c.Log(index)))
		check(t, writer.Write(c.Log(index), lane.Founding(&original, index)))
		if index == 0 {
			continue
		}
		l := openLane(t, index, &original)
		logs := &Logs{cluster: c, writers: []*lane.Writer{nil, writer}, holdings: make([]dedup.Holding, 2)}
		check(t, logs.Open(l))
		l.Plans().Open(1, plan.Stream{Producer: 1})
		l.Plans().Open(1, plan.Stream{Producer: 2})
		l.Plans().Plan(1, plan.Step{End: spec.Position{Next: 20}, Runs: []plan.Run{
			{Span: span(10, 11)}, {Span: span(11, 12), Fate: spec.DeadLetter, Stream: 1, Reason: "why"}, {Span: span(12, 20)},
		}})
		check(t, logs.Commit(l, 0))
	}
	return c
}

func openLane(t *testing.T, index int32, d *spec.Definition) *lane.Lane {
	l, err := lane.Open(t.TempDir(), index, *d, 100)
	check(t, err)
	t.Cleanup(func() { check(t, l.Close()) })
	return l
}

// rebuild gives each lane one id.
func (c *memoryCluster) rebuild(t *testing.T, wanted spec.Definition, repairFrom map[int32]int64) error {
	logs, err := Take(c, logCount)
	if err != nil {
		return err
	}
	old, err := logs.Settle(slog.New(slog.DiscardHandler))
	check(t, err)
	d, sources := Succeed(wanted, old.Definition, old.Sources, repairFrom)
	if err := logs.Begin(d, sources); err != nil {
		return err
	}
	var lanes []*lane.Lane
	for index := range d.Lanes {
		l := openLane(t, index, d)
		check(t, logs.Open(l))
		check(t, l.Remember([]dedup.Event{{ID: dedup.AppendID(nil, []byte("id")), Time: 1, Origin: spec.Adopted(index, 0)}}))
		if err := logs.Commit(l, 0); err != nil {
			return err
		}
		lanes = append(lanes, l)
	}
	return logs.Finish(lanes, sources, 0, 0)
}

func (c *memoryCluster) surveys(t *testing.T) (map[int32]*lane.Survey, group.Logged) {
	surveys := map[int32]*lane.Survey{}
	for index := range int32(logCount) {
		surveys[index] = &lane.Survey{Visit: func(dedup.Event, bool) {}}
	}
	held, _, _ := c.Held(logCount)
	check(t, c.Scan(held, func(index int32, record lane.Record) error { return surveys[index].Read(record) }))
	return surveys, group.Sum(surveys, held)
}

// spell gives each source's position, and the records that are set aside with their fates.
func spell(sources plan.Table) string {
	var words []string
	for source := range int32(len(sources)) {
		words = append(words, fmt.Sprint(sources[source].Reached.Next))
		for _, run := range sources[source].Aside {
			words = append(words, fmt.Sprintf("(%d-%d %s)", run.From, run.To-1, [...]string{"keep", "drop", "letter", "pass", "done"}[run.Fate]))
		}
	}
	return strings.Join(words, " ")
}

func (c *memoryCluster) wantFinished(t *testing.T, lanes int32, want string) {
	t.Helper()
	surveys, logged := c.surveys(t)
	if got := spell(logged.Sources); got != want || logged.Rebuilding || !logged.Complete || logged.Definition.Lanes != lanes {
		t.Fatalf("the sources are %s, want %s, in %+v", got, want, logged)
	}
	if got, want := fmt.Sprint(c.published), fmt.Sprint(logged.Sources.Positions()); got != want {
		t.Errorf("the offsets are %s, want %s", got, want)
	}
	for index, survey := range surveys {
		if dropped := index >= lanes; survey.Rebuilding() != dropped || (survey.Holding().IDs == 0) != dropped || c.starts[index] == 0 {
			t.Errorf("lane %d begins at %d, with %+v", index, c.starts[index], survey)
		}
		for source := range survey.Sources() {
			if logged.Definition.Home(source) != index {
				t.Errorf("lane %d has source %d", index, source)
			}
		}
	}
}

// wantOneIncarnationToRun requires that no old lane can deliver once lane 0 has handed on its positions.
func (c *memoryCluster) wantOneIncarnationToRun(t *testing.T) {
	t.Helper()
	surveys, logged := c.surveys(t)
	for index, survey := range surveys {
		if d := survey.Definition; d != nil && d.Incarnation != logged.Definition.Incarnation && !survey.Rebuilding() {
			t.Fatalf("lane %d could still run under an earlier incarnation", index)
		}
	}
}

func TestARebuildThatIsKilledTwiceIsCompletedByAThird(t *testing.T) {
	for name, c := range map[string]struct {
		lanes      int32
		repairFrom map[int32]int64
		want       string
	}{
		"more lanes":  {3, nil, "5 11 (11-11 letter) (12-14 done) 0"},
		"fewer lanes": {1, nil, "5 11 (11-11 letter) (12-14 done) 0"},
		"a repair":    {2, map[int32]int64{0: 0, 1: 3, 2: 0}, "0 3 (11-11 letter) 0"},
	} {
		t.Run(name, func(t *testing.T) {
			wanted := original
			wanted.Lanes = c.lanes
			for write, killed := 1, true; killed; write++ {
				cluster := crashed(t)
				cluster.writesLeft = write
				killed = errors.Is(cluster.rebuild(t, wanted, c.repairFrom), errKilled)
				cluster.wantOneIncarnationToRun(t)
				cluster.writesLeft = 1 + write*7%19
				if err := cluster.rebuild(t, wanted, c.repairFrom); !errors.Is(err, errKilled) {
					check(t, err)
				}
				cluster.wantOneIncarnationToRun(t)

				// Once the deciding write is made, the repair need not be asked for again.
				repairFrom := c.repairFrom
				if _, logged := cluster.surveys(t); logged.Definition.Rebuilt {
					repairFrom = nil
				}
				cluster.writesLeft = 0
				check(t, cluster.rebuild(t, wanted, repairFrom))
				cluster.wantFinished(t, c.lanes, c.want)
				if _, logged := cluster.surveys(t); c.repairFrom != nil && fmt.Sprint(logged.Definition.Repair.Until) != "map[0:5 1:15 2:0]" {
					t.Fatalf("killed at write %d, the repair is %+v", write, logged.Definition.Repair)
				}
			}
		})
	}
}

func TestARebuildWaitsAndFencesOnlyWhenItMust(t *testing.T) {
	c := crashed(t)
	check(t, c.rebuild(t, original, nil))
	check(t, c.rebuild(t, original, nil))
	c.open = true
	check(t, c.rebuild(t, original, nil))
	c.open = false
	c.logs[2], c.starts[2] = [][]byte{[]byte("kl\x01S" + `{"definition":{"epoch":3,"lanes":3}}`)}, 0
	check(t, c.rebuild(t, original, nil))
	want := "confirm 15s look look announce, confirm announce, confirm fence confirm announce, confirm fence confirm announce"
	if got := strings.ReplaceAll(strings.Join(c.calls, " "), "announce ", "announce, "); got != want {
		t.Errorf("the calls are %s", got)
	}
}

func TestARebuildThatWasOvertakenChangesNothing(t *testing.T) {
	c := crashed(t)
	paused, err := Take(c, logCount)
	check(t, err)
	check(t, c.rebuild(t, original, nil))
	c.starts = [logCount]int64{1, 1, 1} // so that it meets the other's barrier
	d, sources := Succeed(original, nil, plan.Table{0: {}}, nil)
	if err := paused.Begin(d, sources); !errors.Is(err, lane.ErrLost) {
		t.Errorf("got %v", err)
	}
	c.wantFinished(t, 2, "5 11 (11-11 letter) (12-14 done) 0")
}

func TestOnlyALaneThatWasNeverFoundedStandsAtItsStart(t *testing.T) {
	c := crashed(t)
	c.starts[1] = int64(len(c.logs[1]))
	if _, logged := c.surveys(t); logged.Complete || logged.Sources[1] != nil {
		t.Errorf("with lane 1's log deleted, the logs say %+v", logged)
	}
	c.logs[1], c.starts[1] = nil, 0
	c.writesLeft = 2*logCount + 3 // just after the deciding write
	if err := c.rebuild(t, original, nil); !errors.Is(err, errKilled) {
		t.Fatal(err)
	}
	if surveys, logged := c.surveys(t); !logged.Definition.Rebuilt || !surveys[1].Rebuilding() {
		t.Errorf("lane 1 could still be founded: %+v", surveys[1])
	}
	check(t, c.rebuild(t, original, nil))
	c.wantFinished(t, 2, "5 10 0")
}

func TestAnUnfinishedRepairOfVersion1IsWoundBack(t *testing.T) {
	snapshot := `{"definition":{"epoch":3,"lanes":1,"start":{"0":2},"repair":{"until":{"0":9}}},"rebuilding":true}`
	for write, killed := 1, true; killed; write++ {
		c := &memoryCluster{writesLeft: write}
		c.logs[0] = [][]byte{[]byte("kl\x01S" + snapshot), []byte("kl\x01P\x00\x12\x00\x00")}
		killed = errors.Is(c.rebuild(t, original, nil), errKilled)
		if _, logged := c.surveys(t); spell(logged.Sources) != "2" || logged.Definition.RepairUntil(0) != 9 {
			t.Fatalf("killed at write %d, it stands at %s with %+v", write, spell(logged.Sources), logged.Definition.Repair)
		}
	}
}

func TestARepairJudgesAgainWhatTheOldRuleDecided(t *testing.T) {
	settled := plan.Table{0: {Reached: spec.Position{Next: 10, Clock: 5, Latest: 6}, Sent: 16, Aside: []plan.Run{
		{Span: span(8, 11), Fate: spec.DeadLetter}, {Span: span(11, 12), Fate: spec.Drop}, {Span: span(12, 13), Fate: spec.Keep},
		{Span: span(13, 16), Fate: spec.Done}, {Span: span(20, 21), Fate: spec.Pass},
	}}}
	otherID, from := original, map[int32]int64{0: 4}
	otherID.ID = []string{"value"}
	for name, c := range map[string]struct {
		wanted     spec.Definition
		repairFrom map[int32]int64
		want       string
	}{
		"no repair":    {otherID, nil, "10 (10-10 letter) (11-11 drop) (13-15 done) map[0:16] <nil>"},
		"the same id":  {original, from, "4 (10-10 letter) (11-11 drop) map[0:4] &{[] map[0:16]}"},
		"with another": {otherID, from, "4 (10-10 letter) map[0:4] &{[key] map[0:16]}"},
	} {
		before := settled.Clone()
		d, sources := Succeed(c.wanted, &original, settled, c.repairFrom)
		if got := fmt.Sprint(spell(sources), " ", d.Start, " ", d.Repair); got != c.want || sources[0].Reached.Latest != 6 {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
		if !slices.Equal(settled[0].Aside, before[0].Aside) {
			t.Fatalf("%s: it has changed its argument", name)
		}
	}
}
