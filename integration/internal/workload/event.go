package workload

import (
	"strconv"
	"strings"
	"sync"
)

// The id's place in every value.
const (
	opening = `{"id":"`
	idStart = len(opening)
	idEnd   = idStart + 36
)

var (
	eventTypes = strings.Fields("order.created order.paid order.shipped order.refunded cart.updated page.viewed user.signed_in search.made")
	countries  = strings.Fields("US DE GB FR JP BR IN CA AU NL SE ES MX KR PL ZA")
	platforms  = strings.Fields("ios android web macos windows linux")
	currencies = strings.Fields("USD EUR GBP JPY BRL INR")
)

// appendEvent appends a JSON object of about size bytes. It holds as many of
// the nested members as fit, and a note fills the rest.
func appendEvent(b []byte, d dice, size int) []byte {
	// The most that each optional part can take, with the note's frame.
	const userRoom, contextRoom, itemRoom = 110, 170, 215
	end := len(b) + size - size/10 + d.below(size/5+1)

	b = appendUUID(append(b, opening...), &d)
	b = append(append(b, `","type":"`...), d.pick(eventTypes)...)
	b = append(b, '"')
	if end-len(b) >= userRoom {
		b = appendUser(b, &d)
	}
	if end-len(b) >= contextRoom {
		b = appendContext(b, &d)
	}
	if end-len(b) >= itemRoom {
		b = appendItem(append(b, `,"items":[`...), &d)
		for end-len(b) >= itemRoom {
			b = appendItem(append(b, ','), &d)
		}
		b = append(b, ']')
	}
	b = append(b, `,"note":"`...)
	return append(appendProse(b, &d, end-len(b)-len(`"}`)), `"}`...)
}

func appendUser(b []byte, d *dice) []byte {
	b = appendNumber(append(b, `,"user":{"id":`...), d, 50_000_000)
	b = appendProse(append(b, `,"name":"`...), d, 8+d.below(12))
	b = append(append(b, `","country":"`...), d.pick(countries)...)
	b = strconv.AppendBool(append(b, `","member":`...), d.chance(0.3))
	return append(b, '}')
}

func appendContext(b []byte, d *dice) []byte {
	b = appendUUID(append(b, `,"context":{"session":"`...), d)
	b = appendNumber(append(b, `","ip":"10.`...), d, 256)
	b = appendNumber(append(b, '.'), d, 256)
	b = appendNumber(append(b, '.'), d, 256)
	b = append(append(b, `","device":{"os":"`...), d.pick(platforms)...)
	b = appendNumber(append(b, `","build":`...), d, 9000)
	b = appendNumber(append(b, `},"elapsed_ms":`...), d, 30_000)
	return append(b, '}')
}

func appendItem(b []byte, d *dice) []byte {
	b = strconv.AppendUint(append(b, `{"sku":"`...), d.roll()>>14, 32)
	b = appendProse(append(b, `","title":"`...), d, 20+d.below(50))
	b = appendNumber(append(b, `","quantity":`...), d, 12)
	b = appendNumber(append(b, `,"price":`...), d, 2000)
	b = appendNumber(append(b, '.'), d, 100)
	b = append(append(b, `,"currency":"`...), d.pick(currencies)...)
	return append(b, `"}`...)
}

func appendNumber(b []byte, d *dice, limit int) []byte {
	return strconv.AppendInt(b, int64(d.below(limit)), 10)
}

// appendUUID appends a version 4 UUID. It touches only its caller's memory, and
// the race detector would charge for every byte.
//
//go:norace
func appendUUID(b []byte, d *dice) []byte {
	const digits = "0123456789abcdef"
	halves := [2]uint64{d.roll()&^0xf000 | 0x4000, d.roll()>>2 | 1<<63}
	for i := range 32 {
		if i == 8 || i == 12 || i == 16 || i == 20 {
			b = append(b, '-')
		}
		b = append(b, digits[halves[i/16]>>(60-i%16*4)&15])
	}
	return b
}

func appendProse(b []byte, d *dice, length int) []byte {
	text := prose()
	from := d.below(len(text) - length)
	return append(b, text[from:from+length]...)
}

// prose is made-up text in which a few words are common and most are rare. It
// is long enough that the records of one batch seldom quote the same passage.
var prose = sync.OnceValue(func() string {
	const length, rarestRank = 4 << 20, 14
	syllables := strings.Fields("a al an ar be ca co de di el en er fa fi go ha in is ke la li lo ma me mi na ne no " +
		"o on or pa pe qu ra re ri ro sa se si st ta te th ti to tr u un ve wa wi y")
	d := newDice(0, forProse, 0)
	words := make([]string, 1<<rarestRank)
	for i := range words {
		for range 1 + d.below(4) {
			words[i] += d.pick(syllables)
		}
		words[i] += " "
	}
	var text strings.Builder
	for text.Len() < length {
		text.WriteString(d.pick(words[:2<<d.below(rarestRank)]))
	}
	return text.String()
})
