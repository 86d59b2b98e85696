package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/google/uuid"
)

// orders makes up events, and repeats one of the last thousand as a retrying client would.
type orders struct {
	duplicates float64
	distinct   int
	recent     [1000][]byte
}

func (o *orders) next() []byte {
	if o.distinct > 0 && rand.Float64() < o.duplicates {
		return o.recent[rand.N(min(o.distinct, len(o.recent)))]
	}
	event := fmt.Appendf(nil, `{"id":%q,"type":"order.placed","time":%q,"customer":%d,"cents":%d}`,
		uuid.NewString(), time.Now().UTC().Format(time.RFC3339), rand.N(10_000), 100+rand.N(20_000))
	o.recent[o.distinct%len(o.recent)] = event
	o.distinct++
	return event
}
