package workload

// dice is SplitMix64. Seeding it is nearly free, so every decision about a
// record has dice of its own and can be made again in any order.
type dice uint64

// purpose keeps apart the decisions about one sequence number.
type purpose uint64

const (
	forCopy purpose = iota + 1
	forOriginal
	forPartition
	forEvent
	forAbort
	forProse
	forShape
	forReinsertion
	forPadding
)

func newDice(seed uint64, p purpose, n int) dice {
	return dice(mix(mix(mix(seed)+uint64(p)) + uint64(n)))
}

func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (d *dice) roll() uint64 {
	*d += 0x9e3779b97f4a7c15
	return mix(uint64(*d))
}

func (d *dice) below(n int) int { return int(d.roll() % uint64(n)) }

func (d *dice) chance(p float64) bool { return float64(d.roll()>>11) < p*(1<<53) }

func (d *dice) pick(choices []string) string { return choices[d.below(len(choices))] }
