package claim

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/varint"
)

const (
	magic   = "ki"
	version = 2

	kindClaim  = 'C'
	kindFirst  = 'F' // a claim with First set
	kindAnswer = 'A'
	kindDenial = 'D' // an answer with Contradicted set
	kindProbe  = 'P'

	payloadBytes = 2
)

// Message is a record of the inbox. At most one of Claim and Answer is set.
type Message struct {
	// Incarnation names the group's state. Messages about any other are void.
	Incarnation int64
	Claim       *Claim
	Answer      *Answer
}

// Probe returns a record of the inbox that says nothing, for trying out the broker.
func Probe() []byte { return append([]byte(magic), version, kindProbe) }

func (q Question) encode(kind byte, incarnation int64, room int) []byte {
	out := append(append(make([]byte, 0, 64+room), magic...), version, kind)
	return varint.Append(out, incarnation, int64(q.Lane), int64(q.Source), q.Attempt, q.From, q.To-q.From)
}

// Encode returns the claim as a record of the inbox.
func (c Claim) Encode(incarnation int64) []byte {
	kind := byte(kindClaim)
	if c.First {
		kind = kindFirst
	}
	out := varint.Append(c.encode(kind, incarnation, 26*len(c.Events)), c.From-c.Delivered, int64(c.Leader), c.From-c.Since)
	out = varint.Append(AppendSpans(out, c.From, c.Freed), int64(payloadBytes*len(c.Events)))
	for i := range c.Events {
		out = binary.LittleEndian.AppendUint16(out, c.Payloads.Digest(c.Events[i].Origin.Offset))
	}
	return dedup.AppendEvents(out, c.Events)
}

// Encode returns the answer as a record of the inbox.
func (a Answer) Encode(incarnation int64) []byte {
	kind := byte(kindAnswer)
	if a.Contradicted {
		kind = kindDenial
	}
	return AppendDrops(varint.Append(a.encode(kind, incarnation, 8*len(a.Drops)), a.LateBefore), a.From, a.Drops)
}

// Parse reads a record of the inbox. A claim's events go into scratch, and point into value.
// A probe gives an empty message, and so does one of an earlier version, whose sender has left the group.
func Parse(value []byte, scratch []dedup.Event) (m Message, err error) {
	body, ours := bytes.CutPrefix(value, []byte(magic))
	switch {
	case !ours || len(body) < 2 || body[0] == 0:
		return m, errors.New("it was not written by kdedup")
	case body[0] > version:
		return m, fmt.Errorf("it has format version %d, and this kdedup knows %d: run the same release on all members", body[0], version)
	case body[0] < version || body[1] == kindProbe:
		return m, nil
	}
	r := varint.Reader{Rest: body[2:]}
	m.Incarnation = r.Int()
	q := Question{Lane: int32(r.Int()), Source: int32(r.Int()), Attempt: r.Int()}
	q.From = r.Int()
	q.To = q.From + r.Int()
	sound := false
	switch body[1] {
	case kindClaim, kindFirst:
		m.Claim = &Claim{Question: q, First: body[1] == kindFirst}
		sound = m.Claim.read(&r, scratch)
	case kindAnswer, kindDenial:
		m.Answer = &Answer{Question: q, LateBefore: r.Int(), Drops: ReadDrops(&r, q.From), Contradicted: body[1] == kindDenial}
		sound = riseWithin(m.Answer.Drops, q.From, q.To)
	}
	if !sound || r.Err != nil || q.Lane < 0 || q.Source < 0 || q.From < 0 || q.Empty() {
		return Message{}, errors.New("it is malformed")
	}
	return m, nil
}

func (c *Claim) read(r *varint.Reader, scratch []dedup.Event) (sound bool) {
	c.Delivered = c.From - r.Int()
	c.Reign = Reign{Leader: spec.Leader(r.Int()), Since: c.From - r.Int()}
	if c.Freed, sound = ReadSpans(r, c.Span); !sound {
		return false
	}
	payloads := r.Bytes()
	var err error
	c.Events, err = dedup.ParseEvents(scratch[:0], r.Rest)
	if err != nil || len(payloads) != payloadBytes*len(c.Events) {
		return false
	}
	c.Payloads = sentPayloads{c.Events, payloads}
	from := c.From
	for _, e := range c.Events {
		if e.Withdrawn || e.Origin.Partition != c.Source || e.Origin.Offset < from || e.Origin.Offset >= c.To {
			return false
		}
		from = e.Origin.Offset + 1
	}
	return true
}

// sentPayloads are those of a claim from another member.
type sentPayloads struct {
	events  []dedup.Event
	digests []byte
}

func (p sentPayloads) Digest(offset int64) uint16 {
	index, _ := findEvent(p.events, offset)
	return binary.LittleEndian.Uint16(p.digests[payloadBytes*index:])
}

// AppendSpans appends a set of offsets, none of which lies below from.
func AppendSpans(dst []byte, from int64, set spec.Spans) []byte {
	dst = varint.Append(dst, int64(len(set)))
	for _, span := range set {
		dst, from = varint.Append(dst, span.From-from, span.To-span.From), span.To
	}
	return dst
}

// ReadSpans is the inverse of AppendSpans, for a set that must lie within a span.
func ReadSpans(r *varint.Reader, within spec.Span) (set spec.Spans, sound bool) {
	for range r.Count() {
		span := spec.Span{From: within.From + r.Int()}
		span.To = span.From + r.Int()
		if span.Empty() || span.Within(within) != span {
			return nil, false
		}
		set, within.From = append(set, span), span.To
	}
	return set, r.Err == nil
}

// AppendDrops appends a list of drops, which must be in order and not below from.
func AppendDrops(dst []byte, from int64, drops []Drop) []byte {
	dst = varint.Append(dst, int64(len(drops)))
	for _, d := range drops {
		dst = varint.Append(dst, d.Offset-from, int64(d.Original.Partition), d.Offset-d.Original.Offset)
		from = d.Offset + 1
	}
	return dst
}

// ReadDrops is the inverse of AppendDrops. It does not check their order.
func ReadDrops(r *varint.Reader, from int64) []Drop {
	drops := make([]Drop, r.Count())
	for i := range drops {
		offset := from + r.Int()
		drops[i], from = Drop{offset, dedup.Origin{Partition: int32(r.Int()), Offset: offset - r.Int()}}, offset+1
	}
	return drops
}
