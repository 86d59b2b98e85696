package overuse

import "github.com/kdedup/kdedup/dedup"

// sieve picks out the ids that are dropped twice with different payloads, in fixed memory. Most duplicates are
// dropped once, or are identical, and so never cost a tally.
// Its pages are made when they are first needed, since a process may have hundreds of lanes with few drops.
type sieve [1 << sieveBits / pageSlots]*[pageSlots]sieveSlot

type sieveSlot struct {
	original uint32 // a hash; zero if the slot is free
	payload  uint16
}

const sieveBits, pageSlots = 13, 32

func (s *sieve) slot(index uint64) *sieveSlot {
	page := &s[index/pageSlots]
	if *page == nil {
		*page = new([pageSlots]sieveSlot)
	}
	return &(*page)[index%pageSlots]
}

// differs notes a drop, and returns the payload of an earlier one for the same original, if that was another.
func (s *sieve) differs(drop, original dedup.Origin, payload uint16) (earlier uint16, differs bool) {
	hash := mix(original)
	slot, mark := s.slot(hash>>(64-sieveBits)), uint32(hash>>16)|1
	switch {
	case slot.original == mark && slot.payload != payload:
		slot.original = 0
		return slot.payload, true
	// Only one drop in eight takes another's slot, so that an id which comes seldom is still there the next time.
	case slot.original == 0 || mix(drop)>>61 == 0:
		slot.original, slot.payload = mark, payload
	}
	return 0, false
}

func mix(at dedup.Origin) uint64 {
	const golden = 0x9e3779b97f4a7c15
	hash := (uint64(at.Offset) + uint64(at.Partition+1)*golden) * golden
	return (hash ^ hash>>32) * golden
}
