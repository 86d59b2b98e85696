package simulation

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/claim"
	"github.com/kdedup/kdedup/pipeline/internal/lane"
)

const window = 100 // milliseconds

// record is one of the input. It is a tombstone if it has no id.
type record struct {
	id, key string
	time    int64
	origin  dedup.Origin
}

// delivery is a record of the output.
type delivery struct {
	record
	late bool
}

type logRecord struct {
	offset int64
	value  []byte
}

// log is the committed part of a lane's log.
type log struct {
	start, end int64
	records    []logRecord
}

// append leaves a gap for the marker.
func (l *log) append(values [][]byte) (offsets []int64) {
	for _, value := range values {
		l.records, offsets = append(l.records, logRecord{l.end, value}), append(offsets, l.end)
		l.end++
	}
	l.end++
	return offsets
}

type letter struct {
	lane  int32
	value []byte
}

// world is Kafka, the network and the members' disks.
type world struct {
	random     *rand.Rand
	root       string
	definition lane.Definition
	buffer     int
	seen       coverage

	unsent    []record // the producer's
	input     [][]record
	output    [][]delivery
	positions []lane.Position
	logs      []log
	letters   []letter // in flight; some stay for long
	delayed   []letter
	answers   []claim.Answer // all that were ever sent

	generation int
	members    []*member // those of earlier generations are zombies
	spareDisks []string
	disks      int
}

// coverage counts the situations that the seeds have reached.
type coverage map[string]int

// failure ends a simulation from any depth.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func newWorld(seed uint64, root string, seen coverage) *world {
	random := rand.New(rand.NewPCG(seed, 2))
	partitions := 1 + random.IntN(4)
	w := &world{
		random: random, root: root, seen: seen, buffer: pick(random, 16, 1280, 1280, 1280, 1280, 1280),
		definition: lane.Definition{
			Epoch: 1, Window: window * time.Millisecond, Lanes: int32(1 + random.IntN(4)), PerPartition: random.IntN(10) == 0,
		},
		input: make([][]record, partitions), output: make([][]delivery, partitions), positions: make([]lane.Position, partitions),
	}
	ids, tombstones, jitter := pick(random, 3, 8, 25), pick(random, 0, 4, 15, 30), pick[int64](random, 1, 30, 2*window, 3*window)
	now, offsets, quietFrom := int64(1000), make([]int64, partitions), random.IntN(200)
	for i := range 160 {
		index := random.IntN(partitions)
		if index == 0 && i >= quietFrom && i < quietFrom+110 { // for many windows, so that the log is trimmed past its last record
			index = partitions - 1
		}
		now += random.Int64N(12)
		offsets[index] += pick[int64](random, 1, 1, 1, 3)
		r := record{time: now - random.Int64N(jitter), origin: dedup.Origin{Partition: int32(index), Offset: offsets[index] - 1}}
		number := random.IntN(ids)
		if r.key = fmt.Sprint(number % 3); tombstones == 0 || random.IntN(tombstones) > 0 {
			r.id = fmt.Sprint("id", number)
		}
		w.unsent = append(w.unsent, r)
	}
	w.produce(pick(random, 0, 0, len(w.unsent)))
	w.logs = make([]log, w.definition.Lanes)
	for index := range w.logs {
		w.logs[index].append(lane.Found(w.definition, int32(index), nil, false))
	}
	return w
}

func (w *world) note(what string) { w.seen[what]++ }

func (w *world) produce(count int) {
	count = min(count, len(w.unsent))
	for _, r := range w.unsent[:count] {
		w.input[r.origin.Partition] = append(w.input[r.origin.Partition], r)
	}
	w.unsent = w.unsent[count:]
}

func (w *world) end(partition int) int64 {
	if records := w.input[partition]; len(records) > 0 {
		return records[len(records)-1].origin.Offset + 1
	}
	return 0
}

func (w *world) owner(r record) int32 {
	return w.definition.Owner(r.origin.Partition, dedup.AppendID(nil, []byte(r.id)))
}

func (w *world) done() bool {
	for index, at := range w.positions {
		if at.Next < w.end(index) {
			return false
		}
	}
	return len(w.unsent) == 0
}

func (w *world) clocks() (clocks dedup.Clocks) {
	for _, at := range w.positions {
		clocks.Highest = max(clocks.Highest, at.Clock)
	}
	clocks.Lowest = clocks.Highest
	for index, at := range w.positions {
		if at.Next < w.end(index) {
			clocks.Lowest = min(clocks.Lowest, at.Clock)
		}
	}
	return clocks
}

// rebalance starts a generation. The members of the last one die, or go on as zombies.
func (w *world) rebalance() {
	w.generation++
	for _, m := range slices.Clone(w.members) {
		if w.random.IntN(3) > 0 {
			w.kill(m)
		}
	}
	shares := make([][]int32, 1+w.random.IntN(3))
	for index := range w.definition.Lanes {
		share := &shares[w.random.IntN(len(shares))]
		*share = append(*share, index)
	}
	for _, lanes := range shares {
		w.members = append(w.members, newMember(w, lanes, w.takeDisk()))
	}
}

func (w *world) takeDisk() string {
	if last := len(w.spareDisks) - 1; last >= 0 && w.random.IntN(4) > 0 {
		disk := w.spareDisks[last]
		w.spareDisks = w.spareDisks[:last]
		return disk
	}
	w.disks++
	return fmt.Sprintf("%s/%d", w.root, w.disks)
}

func (w *world) kill(m *member) {
	for _, l := range m.lanes {
		check(l.Close())
	}
	w.members, w.spareDisks = slices.DeleteFunc(w.members, func(other *member) bool { return other == m }), append(w.spareDisks, m.disk)
}

func (w *world) close() error {
	for _, m := range slices.Clone(w.members) {
		w.kill(m)
	}
	return os.RemoveAll(w.root)
}

// post carries one letter, badly.
func (w *world) post() {
	if len(w.letters) == 0 {
		return
	}
	i := pick(w.random, 0, 0, 0, w.random.IntN(len(w.letters)))
	l := w.letters[i]
	w.letters = slices.Delete(w.letters, i, i+1)
	if w.random.IntN(4) == 0 {
		w.delayed = append(w.delayed, l)
	}
	if w.random.IntN(8) > 0 {
		w.hand(l)
	}
}

// hand gives a letter to everyone who believes that they run its lane.
func (w *world) hand(l letter) {
	for _, m := range w.members {
		m.receive(l)
	}
}

func (w *world) step() {
	m := pick(w.random, w.members...)
	switch roll := w.random.IntN(200); {
	case roll < 5:
		w.produce(8)
	case roll < 30:
		m.someWorker((*worker).read)
	case roll < 60:
		m.someWorker((*worker).deliver)
	case roll < 68:
		m.someWorker((*worker).askAgain)
	case roll < 135:
		w.post()
	case roll < 145 && len(w.delayed) > 0:
		for range pick(w.random, 1, 1, 20) {
			w.hand(pick(w.random, w.delayed...))
		}
	case roll < 192:
		m.advanceTransaction(w.random.IntN(15) > 0)
	case roll < 194:
		m.checkpoint()
	case roll < 198:
		m.trim()
	default:
		w.rebalance()
	}
}

// haunt sends every delayed letter to members that know only what is left of the logs.
func (w *world) haunt() {
	for _, m := range slices.Clone(w.members) {
		m.trim()
		w.kill(m)
	}
	w.spareDisks = nil
	w.rebalance()
	w.letters = slices.Concat(w.delayed, w.letters)
	for range 4 { // two transactions: the first closes before the letters arrive
		w.settle()
	}
}

// settle lets the group finish with no more faults, and reports whether it did.
func (w *world) settle() bool {
	w.produce(len(w.unsent))
	for range 1000 {
		for _, m := range slices.Clone(w.members) {
			for _, worker := range m.workers {
				worker.read()
				worker.askAgain()
				worker.deliver()
			}
			m.advanceTransaction(true)
		}
		letters := w.letters
		w.letters = nil
		for _, l := range letters {
			w.hand(l)
		}
		if w.done() {
			return true
		}
	}
	return false
}
