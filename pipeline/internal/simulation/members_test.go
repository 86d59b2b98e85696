package simulation

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/decode"
	"github.com/kdedup/kdedup/pipeline/internal/engine"
	"github.com/kdedup/kdedup/pipeline/internal/group"
	"github.com/kdedup/kdedup/pipeline/internal/identity"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/security"
)

// members is the group: its coordinator, its inbox, and the machines that its owners run on.
type members struct {
	chance   *chance
	kafka    *kafka
	witness  *witness
	operator *operator

	definition *spec.Definition
	// rebuilding says that a rebuild has yet to succeed, and halted that no owners are started.
	rebuilding, halted bool

	root       string
	buffer     int
	owners     []*owner // zombies too
	started    int
	spareDisks [mostLanes][]string

	// echoes are records of the inbox that may come again at any time.
	echoes []letter

	keeper group.Timekeeper
}

type letter struct {
	lane  int32
	value []byte
}

func ruleOf(parts []string) *identity.Rule {
	rule, err := identity.ParseRule(parts, security.Registry{}, nil)
	check(err)
	return rule
}

func (m *members) newDisk() string {
	m.started++
	return filepath.Join(m.root, fmt.Sprint(m.started))
}

// staff starts an owner for each lane that has none.
func (m *members) staff() {
	for index := range m.definition.Lanes {
		if !m.halted && !slices.ContainsFunc(m.owners, func(o *owner) bool { return o.index == index && !o.evicted }) {
			m.start(index)
		}
	}
}

func (m *members) start(index int32) {
	c, d := m.chance, m.definition
	o := &owner{
		chance: c, kafka: m.kafka, group: m, witness: m.witness,
		index: index, log: m.kafka.logs[index], disk: m.newDisk(),
		rules: decode.Rules{Job: m.operator.job(), Definition: d, Rule: ruleOf(d.ID)},
	}
	o.name = fmt.Sprintf("owner %d.%d", index, m.started)
	if d.Repair != nil && d.Repair.ID != nil {
		o.rules.RepairedRule = ruleOf(d.Repair.ID)
	}
	if spare := m.spareDisks[index]; len(spare) > 0 && !c.oneIn(4) {
		which := pick(c, len(spare)-1, c.IntN(len(spare)))
		o.disk = spare[which]
		m.spareDisks[index] = slices.Delete(spare, which, which+1)
	}
	job := o.rules.Job
	c.logf("%s starts with skips %v, side topics %q %q, no-id %q", o.name, job.Skip, job.Duplicates, job.DeadLetter, job.NoID)
	m.owners = append(m.owners, o)
	o.begin(nil)
}

// replace gives an owner's lane to another, and does not tell it.
func (m *members) replace(o *owner) {
	o.evicted, o.cutOff = true, o.cutOff || m.chance.oneIn(2)
	m.staff()
}

// reinstate gives a lane back to an owner that has joined the group again.
func (m *members) reinstate(o *owner) {
	for _, other := range m.owners {
		other.evicted = other.evicted || other.index == o.index
	}
	o.evicted, o.cutOff = false, false
	o.beginAgain()
}

func (m *members) bury(o *owner) {
	c := m.chance
	m.owners = slices.DeleteFunc(m.owners, func(other *owner) bool { return other == o })
	m.spareDisks[o.index] = append(m.spareDisks[o.index], o.disk)
	c.after(c.upTo(pick(c, 10*ms, 10*ms, 3*time.Second)), m.staff)
}

func (m *members) killAll() {
	for _, o := range slices.Clone(m.owners) {
		o.end()
	}
}

// post sends a claim or an answer.
func (m *members) post(lane int32, value []byte) {
	c := m.chance
	if c.weather[delays] && c.oneIn(4) {
		m.echoes = append(m.echoes, letter{lane, value})
	}
	if !c.strikes(losses, 8) {
		m.hand(letter{lane, value})
	}
}

// hand gives a letter to everyone who believes that they own its lane.
func (m *members) hand(l letter) {
	for _, o := range m.owners {
		if o.index == l.lane {
			o.later(m.chance.latency(), func() { o.receive(l.value) })
		}
	}
}

// echo repeats old letters.
func (m *members) echo(count int) {
	for range min(count, len(m.echoes)) {
		m.hand(pick(m.chance, m.echoes...))
	}
}

// produce writes more input, and wakes those who wait for it.
func (m *members) produce(count int) {
	m.kafka.input.write(count)
	for _, o := range m.owners {
		for source := range m.kafka.partitions() {
			o.fetch(source)
		}
	}
}

// truncate has an unclean election in a partition of the input, which may grow again before any owner sees that.
func (m *members) truncate(partition int32) {
	c, in := m.chance, m.kafka.input
	in.elect(partition, 1+c.IntN(8))
	m.produce(min(pick(c, 0, 3, 12), in.beforeFinale()))
}

// tellTime does what each member does once a second.
func (m *members) tellTime() {
	positions := maps.Clone(m.kafka.offsets)
	clocks, _, known := m.keeper.Read(positions, m.chance.wall().UnixMilli())
	if known && !m.definition.Repairing(positions) {
		m.witness.horizon = max(m.witness.horizon, m.kafka.input.timePassed(positions, m.keeper.Ends))
	} else {
		clocks.Lowest = 0
	}
	m.keeper.Ends = m.kafka.input.ends()
	for _, o := range m.owners {
		if !o.outdated() {
			o.replier()(m.chance.moment(), engine.Clocked{Clocks: clocks})
		}
	}
}

// caughtUp reports whether the group's offsets are at the input's end.
func (m *members) caughtUp() bool {
	for source := range m.kafka.partitions() {
		at := m.kafka.offsets[source]
		if at.Next < m.kafka.input.end(source) || m.kafka.input.histories[source].endOf(at.Leader) < at.Next {
			return false
		}
	}
	return !m.rebuilding
}
