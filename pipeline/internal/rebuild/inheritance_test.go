package rebuild

import (
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

const someTime = 1_700_000_000_000

var (
	oneLane = spec.Definition{Incarnation: 7, ID: []string{"key"}, Window: time.Hour, Lanes: 1}
	// secondEra is where source 1 of [eventful] goes on after a truncation.
	secondEra = spec.InEra(1, 3)
)

func event(id string, source int32, offset int64) dedup.Event {
	return dedup.Event{ID: dedup.AppendID(nil, []byte(id)), Time: someTime, Origin: dedup.Origin{Partition: source, Offset: offset}}
}

// eventful is a group of one lane whose log has an id of each kind. Source 0 is delivered below 20, and at 21.
func eventful(t *testing.T) *memoryCluster {
	c, writer := new(memoryCluster), lane.NewWriter()
	check(t, writer.Flush(c.Log(0)))
	check(t, writer.Write(c.Log(0), lane.Founding(&oneLane, 0)))
	l, err := lane.Open(t.TempDir(), 0, oneLane, 4) // two ids fill its first generation
	check(t, err)
	defer func() { check(t, l.Close()) }()
	logs := &Logs{cluster: c, writers: []*lane.Writer{writer}, holdings: make([]dedup.Holding, 1)}
	check(t, logs.Open(l))
	check(t, l.Remember([]dedup.Event{event("expired", 0, 1), event("stray", 0, 5)}))
	check(t, logs.Commit(l, 0))

	check(t, l.Remember([]dedup.Event{
		event("plain", 0, 10), event("retracted", 0, 11), event("undelivered", 0, 20), event("sent", 0, 21), event("ahead", 0, 22),
		event("truncated", 1, 8), event("second-era", 1, secondEra),
	}))
	check(t, l.Tombstone([]byte("deleted"), dedup.Origin{Offset: 12}, someTime))
	check(t, l.Tombstone([]byte("planned"), dedup.Origin{Offset: 23}, someTime))
	l.Plans().Set(0, &plan.Progress{Reached: spec.Position{Next: 20}, Sent: 22, Aside: []plan.Run{
		{Span: span(20, 21), Fate: spec.DeadLetter}, {Span: span(21, 22), Fate: spec.Done},
	}})
	l.Plans().Set(1, &plan.Progress{Reached: spec.Position{Next: secondEra + 1}, Eras: []int64{secondEra}})
	check(t, logs.Commit(l, 0))
	strays := base64.StdEncoding.EncodeToString(dedup.AppendEvents(nil, []dedup.Event{event("stray", 0, 5)}))
	check(t, logs.write(0, lane.Journal(fmt.Appendf(nil,
		`x{"oldest":1,"stamp":%d,"tombstones":{"0":2},"retracted":[{"partition":0,"from":11,"to":12}],"strays":%q}`, someTime-5, strays))))
	return c
}

type plainHeirs []*lane.Lane

func (plainHeirs) LeavesOut(dedup.ID) bool { return false }

func (h plainHeirs) Remember(index int32, events []dedup.Event) error {
	return h[index].Remember(events)
}

func (h plainHeirs) RememberTombstone(index int32, tombstone dedup.Event) error {
	return h[index].RememberTombstone(tombstone)
}

var errNoInheritance = errors.New("the log is not used")

// inherit rebuilds with an output that has nothing, and returns the new lanes.
func (c *memoryCluster) inherit(t *testing.T, lanes int32) (heirs plainHeirs, err error) {
	logs, err := Take(c, logCount)
	if err != nil {
		return nil, err
	}
	log, wanted := slog.New(slog.DiscardHandler), oneLane
	wanted.Lanes = lanes
	old, err := logs.Settle(log)
	check(t, err)
	d, sources := Succeed(wanted, old.Definition, old.Sources, nil)
	h, err := logs.Inherit(old, d, sources, Reach{Short: true}, false, log)
	check(t, err)
	if h == nil {
		return nil, errNoInheritance
	}
	if err := logs.Begin(d, sources); err != nil {
		return nil, err
	}
	for index := range d.Lanes {
		heirs = append(heirs, openLane(t, index, d))
		check(t, logs.Open(heirs[index]))
	}
	_, err = logs.Carry(heirs)
	check(t, err)
	return heirs, logs.Finish(heirs, sources, h.Missed, 0)
}

// heldIDs lists the ids and the tombstones' keys in the logs of the latest incarnation.
func (c *memoryCluster) heldIDs(t *testing.T) string {
	var names []string
	_, logged := c.surveys(t)
	for index := range logged.Definition.Lanes {
		survey := lane.Survey{Incarnation: logged.Definition.Incarnation, Visit: func(e dedup.Event, tombstone bool) {
			if !tombstone && logged.Definition.Owner(e.Origin.Partition, e.ID) != index {
				t.Errorf("lane %d has the id %q", index, e.ID)
			}
			names = append(names, e.ID.Parts()...)
		}}
		records, _ := c.Log(index).Read(span(c.starts[index], int64(len(c.logs[index]))))
		for _, record := range records {
			check(t, survey.Read(record))
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestTheDeliveredIDsAreInheritedWhereverARebuildIsKilled(t *testing.T) {
	for write, killed := 1, true; killed; write++ {
		c := eventful(t)
		c.writesLeft = write
		_, err := c.inherit(t, 3)
		killed = errors.Is(err, errKilled)
		c.writesLeft = 1 + write*7%23
		if _, err := c.inherit(t, 3); !errors.Is(err, errKilled) {
			check(t, err)
		}
		c.writesLeft = 0
		lanes, err := c.inherit(t, 3)
		check(t, err)

		if got, want := c.heldIDs(t), "deleted plain second-era sent stray truncated"; got != want {
			t.Fatalf("killed at write %d, the logs hold %q, want %q", write, got, want)
		}
		for key, want := range map[string]int64{"deleted": 13, "any other, for the tombstone that has expired": 3} {
			if since, err := lanes[0].Since([]byte(key), dedup.Origin{Offset: 30}); since != want || err != nil {
				t.Fatalf("killed at write %d, the key %q counts since %d, want %d (%v)", write, key, since, want, err)
			}
		}
		if got, want := lanes[2].LateBefore(), someTime-5+time.Hour.Milliseconds(); got != want {
			t.Fatalf("killed at write %d, records are late before %d, want %d", write, got, want)
		}
		if got := lanes[1].Positions()[1].Next; got != secondEra+1 || c.published[1].Next != spec.InKafka(got) {
			t.Fatalf("killed at write %d, source 1 goes on at %d, and its offset is %d", write, got, c.published[1].Next)
		}
		if slices.Contains(c.starts[:], 0) {
			t.Fatalf("killed at write %d, the logs begin at %v", write, c.starts)
		}
	}
}

func TestALogThatIsNotWholeIsNotInherited(t *testing.T) {
	for name, spoil := range map[string]func(*memoryCluster){
		"a generation is deleted": func(c *memoryCluster) { c.logs[0], c.starts[0] = c.logs[0][:len(c.logs[0])-1], 2 },
		"its ids are damaged": func(c *memoryCluster) {
			writer := lane.NewWriter()
			check(t, writer.Flush(c.Log(0)))
			check(t, writer.Write(c.Log(0), lane.Journal([]byte("?"))))
		},
		"a rebuild from the output was killed": func(c *memoryCluster) {
			c.writesLeft = 4*logCount + 2
			if err := c.rebuild(t, oneLane, nil); !errors.Is(err, errKilled) {
				t.Fatal(err)
			}
		},
	} {
		c := eventful(t)
		spoil(c)
		if _, err := c.inherit(t, 2); !errors.Is(err, errNoInheritance) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
