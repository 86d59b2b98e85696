package simulation

import (
	"fmt"
	"io"
	"math"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
	"github.com/kdedup/kdedup/pipeline/internal/plan"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

const (
	storm = time.Minute
	// afterStorm is longer than any pause or delay that begins in the storm.
	afterStorm = 50 * time.Second
	// patience is how long the group may take to catch up. Each refused record may cost it a wait until it is quiet.
	patience = 15 * time.Minute
)

// outcome is what became of a history.
type outcome struct {
	seed     uint64
	weather  weather
	breaches []breach
	seen     coverage
	// end is when it was over, and events how many it had.
	end    time.Duration
	events int
}

// trial says which history to run.
type trial struct {
	seed uint64
	// forced is as for parseWeather. If it is empty, the seed chooses.
	forced string
	// killRebuildAt is [rebuilder.killAt].
	killRebuildAt int
	trace         io.Writer
}

// simulate runs a history, with its disks in a directory that it removes.
func (t trial) simulate(root string) (result outcome) {
	if t.forced == "" && t.seed%4 == 3 {
		t.forced = favourites[t.seed/4%uint64(len(favourites))]
	}
	forced, err := parseWeather(t.forced)
	if err != nil {
		return outcome{seed: t.seed, breaches: []breach{{failed, err.Error()}}}
	}
	c := newChance(t.seed, forced)
	c.trace = t.trace
	k, w := newKafka(c), newWitness(c)
	m := &members{chance: c, kafka: k, witness: w, operator: newOperator(c, k, w), root: root, definition: drawDefinition(c)}
	m.buffer = pick(c, 16, 1280, 1280, 1280)
	r := &rebuilder{chance: c, kafka: k, witness: w, group: m, killAt: t.killRebuildAt}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case breach:
			w.breaches = append(w.breaches, cause)
		default:
			w.accuse(failed, "%v\n%s", cause, debug.Stack())
		}
		m.killAll()
		for _, stop := range r.stops {
			stop()
		}
		check(os.RemoveAll(root))
		result = outcome{t.seed, c.weather, w.breaches, c.seen, c.now, c.planned}
	}()
	c.logf("weather %v; %d lanes; input %v", c.weather, m.definition.Lanes, k.input.all)
	begin(m)
	r.schedule()
	rage(m)
	if !settle(m) {
		w.accuse(stuck, "the group is at %v of %v, although the faults have stopped", k.offsets, k.input.ends())
	}
	judgeAll(c, k, w, m.definition)
	return result
}

func drawDefinition(c *chance) *spec.Definition {
	d := &spec.Definition{
		Incarnation: 1, Cluster: "cluster", Group: "group", Input: inputTopic, Output: topics[spec.Keep],
		ID: []string{"header:" + idHeader}, Window: pick(c, dedup.Forever, time.Hour),
		PerPartition: c.weather[partitionScope], Lanes: pick[int32](c, 1, 2, 2, mostLanes),
	}
	if c.weather[expiry] {
		d.Window = shortWindow
	}
	if c.weather[repair] {
		d.ID = []string{"header:" + wrongHeader}
	}
	if c.weather[longCommits] { // every snapshot then needs two records
		d.Cluster = strings.Repeat("c", spec.InternalBatchLimit)
	}
	return d
}

// begin makes the group, and starts its owners.
func begin(m *members) {
	c, k := m.chance, m.kafka
	k.input.write(pick(c, 0, 0, 10, k.input.beforeFinale()/2))
	switch {
	case c.weather[upgrade]:
		k.input.write(k.input.beforeFinale() / 3)
		k.oldMember = startOldMember(c, k, writeOldScript(m))
		m.witness.dropsUnlisted = true
	case c.weather.hasAny(sequenceWrap, lastEpoch):
		for index := range m.definition.Lanes {
			foundWithOldStreams(m, index)
		}
	}
	m.staff()
	c.every(time.Second, m.tellTime)
}

// foundWithOldStreams founds a lane whose streams have nearly used up their sequences, or their epochs.
func foundWithOldStreams(m *members, index int32) {
	c, k, d := m.chance, m.kafka, m.definition
	log, writer := k.logs[index], lane.NewWriter()
	check(writer.Flush(log))
	check(writer.Write(log, lane.Founding(d, index)))
	l, err := lane.Open(m.newDisk(), index, *d, m.buffer)
	check(err)
	defer func() { check(l.Close()) }()
	check(log.replay(l, log.end()))
	for source := index; source < k.partitions(); source += d.Lanes {
		target := plan.Target{Topic: d.Output, Partition: source}
		s := plan.Stream{Target: target, Producer: k.newProducer(), Number: 1, LastTime: dawn.UnixMilli()}
		if c.weather[sequenceWrap] {
			s.Number = pick[int64](c, 1, 2)<<31 - 1 - c.Int64N(8)
		}
		if c.weather[lastEpoch] {
			s.Epoch = math.MaxInt16 - pick[int16](c, 0, 0, 1)
		}
		last := &stored{newest: s.LastTime} // of one record, which has been deleted
		last.Seen = spec.Seen{Span: spec.Span{From: -1}, Producer: s.Producer, Epoch: s.Epoch, Sequence: s.Sequence() - 1}
		k.output(source).producers[s.Producer] = producerState{last: []*stored{last}}
		l.Plans().Open(source, s)
	}
	change, err := l.Prepare(dedup.Clocks{})
	check(err)
	check(writer.Write(log, change.Entries))
}

// rage lets the faults strike while the input is written.
func rage(m *members) {
	c, in := m.chance, m.kafka.input
	bursts := pick(c, 10, 30)
	burst := 2*in.beforeFinale()/bursts + 1
	c.every(storm/time.Duration(bursts), func() { m.produce(min(1+c.IntN(burst), in.beforeFinale())) })
	c.every(time.Second, func() {
		m.kafka.disturb()
		if c.strikes(delays, 2) {
			m.echo(pick(c, 1, 1, 10))
		}
		if len(m.owners) > 0 {
			pick(c, m.owners...).tempt(30)
		}
	})
	c.run(storm)
	c.stormy = false
	c.logf("the storm is over")
}

// settle reports whether the group catches up. The finale comes when no stale batch is on its way any more,
// so that any harm which one has done must show.
func settle(m *members) bool {
	c, in := m.chance, m.kafka.input
	m.produce(in.beforeFinale())
	if !c.weather.faultless() {
		c.run(afterStorm)
	}
	if !c.runUntil(patience, m.caughtUp) {
		return false
	}
	if !c.weather.faultless() && c.oneIn(2) { // owners that know only what is left of the logs hear old claims
		m.killAll()
		m.spareDisks = [mostLanes][]string{}
		m.staff()
		c.run(time.Second)
		m.echo(30)
		c.run(time.Second)
	}
	m.produce(len(in.all) - in.written)
	return c.runUntil(patience, m.caughtUp)
}

func (o outcome) String() string {
	return fmt.Sprintf("seed %d: %v\n\tin the weather %v", o.seed, o.breaches[0], o.weather)
}
