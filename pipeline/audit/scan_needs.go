package audit

import "math"

// Needs estimates what a run with the scan's window would take at the topic's busiest.
type Needs struct {
	// IDs is how many the group would hold. With an endless window it counts those read, and goes on growing.
	IDs int64 `json:"ids"`
	// Extrapolated says that the records read cover too little time, so their rate was carried on.
	Extrapolated bool `json:"extrapolated"`
	// MemoryBytes and DiskBytes are for a lone member. Several share all but [MemberBytes] each.
	MemoryBytes int64 `json:"memory_bytes"`
	DiskBytes   int64 `json:"disk_bytes"`
	// KafkaBytes is the log topic with all its replicas.
	KafkaBytes int64 `json:"kafka_bytes"`
}

// MemberBytes is the memory of a member that holds no ids.
const MemberBytes = 300 << 20

// What an id costs, on disk and in the log on top of its own bytes.
const (
	heapPerID = 3.1
	diskPerID = 14
	logPerID  = 3
	// windowsHeld is the most that a run remembers, since it forgets a quarter of a window at a time.
	windowsHeld = 1.25
)

// load counts the kept ids by time, in equal bins between the stream's first clock and its last.
type load struct {
	window       window
	from, to     int64
	bins         []int64
	ids, idBytes int64
}

func newLoad(w window, reels []*reel) load {
	const bins = 1 << 16
	l := load{window: w, from: math.MaxInt64, bins: make([]int64, bins)}
	for _, r := range reels {
		if r.firstClock > 0 {
			l.from, l.to = min(l.from, r.firstClock), max(l.to, r.clock.recent)
		}
	}
	l.from = min(l.from, l.to)
	return l
}

func (l *load) binWidth() int64 { return (l.to-l.from)/int64(len(l.bins)) + 1 }

func (l *load) add(e *entry) {
	l.bins[(min(max(e.time, l.from), l.to)-l.from)/l.binWidth()]++
	l.ids, l.idBytes = l.ids+1, l.idBytes+int64(len(e.id))
}

// peak returns the most ids that are held at once.
func (l *load) peak() (ids float64, extrapolated bool) {
	held, covered := windowsHeld*float64(l.window), float64(l.to-l.from)
	switch {
	case l.window == endless || covered == 0:
		return float64(l.ids), false
	case covered < held:
		return float64(l.ids) * held / covered, true
	}
	width := float64(l.binWidth())
	across := int(math.Ceil(held / width))
	var sum, most int64
	for i, count := range l.bins {
		if sum += count; i >= across {
			sum -= l.bins[i-across]
		}
		most = max(most, sum)
	}
	return float64(most) * held / (float64(across) * width), false
}

func (l *load) needs(replication int) Needs {
	ids, extrapolated := l.peak()
	length := float64(l.idBytes) / float64(max(l.ids, 1))
	times := func(each float64) int64 { return int64(min(math.Ceil(ids*each), math.MaxInt64/2)) }
	return Needs{
		IDs: times(1), Extrapolated: extrapolated, MemoryBytes: MemberBytes + times(heapPerID),
		DiskBytes: times(length + diskPerID), KafkaBytes: times((length + logPerID) * float64(replication)),
	}
}
