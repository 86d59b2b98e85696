package demo

import (
	"fmt"
	"math/rand/v2"

	"github.com/segmentio/kafka-go"
)

// shop makes orders, and sends some of them again.
type shop struct {
	random       *rand.Rand
	sent, orders int
}

// order is a record's value. Sent numbers the records, so that their order can be checked.
type order struct {
	ID   int `json:"id"`
	Sent int `json:"sent"`
}

func newShop() shop { return shop{random: rand.New(rand.NewPCG(1, 2))} }

// next returns records with no key, which the writer deals to the partitions in turn.
func (s *shop) next(count int) []kafka.Message {
	messages := make([]kafka.Message, count)
	for i := range messages {
		id := s.orders
		if s.orders > 0 && s.random.IntN(5) == 0 {
			id = s.random.IntN(s.orders)
		} else {
			s.orders++
		}
		messages[i].Value = fmt.Appendf(nil, `{"id":%d,"sent":%d}`, id, s.sent)
		s.sent++
	}
	return messages
}
