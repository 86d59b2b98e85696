package claim

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/varint"
)

const (
	magic   = "ki"
	version = 1

	kindClaim    = 'C'
	kindAnswer   = 'A'
	kindWithdrew = 'W' // an answer with Withdrew set
)

// Message is a record of the inbox. Exactly one of Claim and Answer is set.
type Message struct {
	// Epoch names the group's state. Messages about any other are void.
	Epoch  int64
	Claim  *Claim
	Answer *Answer
}

// Encode returns the claim as a record of the inbox.
func (c Claim) Encode(epoch int64) []byte {
	out := append(make([]byte, 0, 64+24*len(c.Events)), magic...)
	out = varint.Append(append(out, version, kindClaim), epoch, int64(c.Lane), int64(c.Partition), c.From, c.To, c.Committed)
	return dedup.AppendEvents(out, c.Events)
}

// Encode returns the answer as a record of the inbox.
func (a Answer) Encode(epoch int64) []byte {
	kind := byte(kindAnswer)
	if a.Withdrew {
		kind = kindWithdrew
	}
	out := varint.Append(append([]byte(magic), version, kind), epoch, int64(a.Lane), int64(a.Partition), a.From, a.To, a.LateBefore)
	return AppendDrops(out, a.Drops)
}

// Parse reads a record of the inbox. A claim's events go into scratch, and point into value.
func Parse(value []byte, scratch []dedup.Event) (m Message, err error) {
	body, ours := bytes.CutPrefix(value, []byte(magic))
	if !ours || len(body) < 2 {
		return m, errors.New("it was not written by kdedup")
	}
	if body[0] != version {
		return m, fmt.Errorf("it has format version %d, and this kdedup knows %d: run the same release on all members", body[0], version)
	}
	r := varint.Reader{Rest: body[2:]}
	m.Epoch = r.Int()
	lane, partition, from, to := int32(r.Int()), int32(r.Int()), r.Int(), r.Int()
	sound := lane >= 0 && partition >= 0 && from >= 0 && from < to
	switch body[1] {
	case kindClaim:
		m.Claim = &Claim{Lane: lane, Partition: partition, From: from, To: to, Committed: r.Int()}
		m.Claim.Events, err = dedup.ParseEvents(scratch[:0], r.Rest)
		m.Claim.Withdraws = withdraws(m.Claim.Events)
		for _, e := range m.Claim.Events {
			sound = sound && e.Origin.Partition == partition && e.Origin.Offset >= from && e.Origin.Offset < to
			from = e.Origin.Offset + 1
		}
	case kindAnswer, kindWithdrew:
		m.Answer = &Answer{Lane: lane, Partition: partition, From: from, To: to, LateBefore: r.Int(), Drops: ReadDrops(&r), Withdrew: body[1] == kindWithdrew}
		sound = sound && riseWithin(m.Answer.Drops, from, to)
	default:
		sound = false
	}
	if err != nil || r.Err != nil || !sound {
		return Message{}, errors.New("it is malformed")
	}
	return m, nil
}

// AppendDrops appends a list of drops, which must be in order.
func AppendDrops(dst []byte, drops []Drop) []byte {
	dst = varint.Append(dst, int64(len(drops)))
	next := int64(0)
	for _, d := range drops {
		dst = varint.Append(dst, d.Offset-next, int64(d.Original.Partition), d.Offset-d.Original.Offset)
		next = d.Offset + 1
	}
	return dst
}

// ReadDrops is the inverse of AppendDrops. It does not check their order.
func ReadDrops(r *varint.Reader) []Drop {
	drops := make([]Drop, r.Count())
	next := int64(0)
	for i := range drops {
		offset := next + r.Int()
		drops[i], next = Drop{offset, dedup.Origin{Partition: int32(r.Int()), Offset: offset - r.Int()}}, offset+1
	}
	return drops
}
