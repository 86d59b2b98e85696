package plan

import (
	"slices"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
)

// Resumption is where reading goes on: at the position, or where the next era begins if that is not reached yet.
func (p *Progress) Resumption() int64 {
	if len(p.Eras) == 0 {
		return p.Reached.Next
	}
	return max(p.Reached.Next, p.Eras[len(p.Eras)-1])
}

// Locate puts one of Kafka's offsets into the era of the record that the partition holds there now.
func (p *Progress) Locate(offset int64) int64 {
	for _, start := range slices.Backward(p.Eras) {
		if spec.InKafka(start) <= offset {
			return spec.InEra(spec.Era(start), offset)
		}
	}
	return offset
}

// Contradicts reports whether a leader's first record lies at an offset where one of an earlier leader is on record.
func (p *Progress) Contradicts(leader spec.Leader, first int64) bool {
	return p.Leader != 0 && p.Leader < leader && (len(p.Recalled.From(first)) > 0 || len(runsFrom(p.Aside, first)) > 0)
}

// beginEra goes on at one of Kafka's offsets, in the next era. It passes over the rest of this one, which frees the ids
// of any records there that were judged and never delivered. It reports whether that could be done.
func (p *Progress) beginEra(offset int64) bool {
	era := spec.Era(p.Reached.Next)
	if len(p.Steps) > 0 || era >= spec.LastEra || offset < 0 || spec.Era(offset) > 0 {
		return false
	}
	start := spec.InEra(era+1, offset)
	p.Eras, p.Leader = append(p.Eras, start), 0
	var rest []Run
	aside := Offsets(p.Aside, func(*Run) bool { return true })
	for _, span := range aside.Lacks(spec.Span{From: p.Reached.Next, To: start}) {
		rest = append(rest, Run{Span: span, Fate: spec.Pass})
	}
	return p.setAside(rest)
}

// InKafka returns the progress of a source with no steps in Kafka's offsets, for an incarnation that begins in era 0.
func (p *Progress) InKafka() *Progress {
	from := p.Resumption()
	era, plain := spec.Era(from), p.Clone()
	plain.Reached.Next, plain.Sent = spec.InKafka(from), max(spec.InEra(-era, p.Sent), 0)
	plain.Recalled, plain.Aside, plain.Eras = p.Recalled.InKafka(era), nil, nil
	for _, run := range runsFrom(p.Aside, from) {
		run.Span = spec.Span{From: spec.InKafka(max(run.From, from)), To: spec.InKafka(run.To)}
		plain.Aside = append(plain.Aside, run)
	}
	return plain
}
