package demo

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/batch"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// shop makes orders, and sends some of them again.
type shop struct {
	random       *rand.Rand
	sent, orders int
}

// order is a record's value. Sent numbers the records, so that the audit can check their order.
type order struct {
	ID   int `json:"id"`
	Sent int `json:"sent"`
}

func newShop() shop { return shop{random: rand.New(rand.NewPCG(1, 2))} }

func (s *shop) next(count int) wire.Writes {
	var values [partitions][][]byte
	for range count {
		id := s.orders
		if s.orders > 0 && s.random.IntN(5) == 0 {
			id = s.random.IntN(s.orders)
		} else {
			s.orders++
		}
		index := s.random.IntN(partitions)
		values[index] = append(values[index], fmt.Appendf(nil, `{"id":%d,"sent":%d}`, id, s.sent))
		s.sent++
	}
	writes := wire.Writes{}
	for index, own := range values {
		writes[wire.Partition{Topic: input, Index: int32(index)}] = batch.OfValues(own, time.Now().UnixMilli(), 64<<10)
	}
	return writes
}
