package exact

const (
	pageBits   = 28 // 128 GiB of entries in one table
	prefixBits = 64 - pageBits
)

// slot indexes one entry: the top bits of its key, then the number of its page.
// Slots sort by prefix and then by age.
type slot uint64

func makeSlot(key uint64, page int64) slot { return slot(key>>pageBits<<pageBits | uint64(page)) }

func (s slot) prefix() uint64 { return uint64(s) >> pageBits }
func (s slot) page() int64    { return int64(s & (1<<pageBits - 1)) }

// sorted returns slots, which come in page order, in slot order. It overwrites its argument.
func sorted(slots []slot) []slot {
	const digitBits = prefixBits / 3
	spare := make([]slot, len(slots))
	for shift := pageBits; shift < 64; shift += digitBits {
		var starts [1 << digitBits]uint32
		for _, s := range slots {
			starts[s>>shift&(1<<digitBits-1)]++
		}
		var sum uint32
		for digit, count := range starts {
			starts[digit], sum = sum, sum+count
		}
		for _, s := range slots {
			start := &starts[s>>shift&(1<<digitBits-1)]
			spare[*start] = s
			*start++
		}
		slots, spare = spare, slots
	}
	return slots
}
