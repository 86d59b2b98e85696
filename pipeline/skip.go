package pipeline

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// Skip is a range of an input partition's offsets, both ends included.
type Skip struct {
	Partition int32
	From, To  int64
}

var skipSyntax = regexp.MustCompile(`^(\d{1,9}):(\d{1,18})(?:-(\d{1,18}))?$`)

// UnmarshalText reads PARTITION:FROM or PARTITION:FROM-TO.
func (s *Skip) UnmarshalText(text []byte) error {
	fields := skipSyntax.FindStringSubmatch(string(text))
	if fields == nil {
		return fmt.Errorf("%q is not PARTITION:OFFSET or PARTITION:FROM-TO", text)
	}
	if fields[3] == "" {
		fields[3] = fields[2]
	}
	number := func(digits string) int64 {
		value, _ := strconv.ParseInt(digits, 10, 64) // the pattern has bounded it
		return value
	}
	*s = Skip{int32(number(fields[1])), number(fields[2]), number(fields[3])}
	return nil
}

func (s Skip) String() string {
	if s.From == s.To {
		return fmt.Sprintf("%d:%d", s.Partition, s.From)
	}
	return fmt.Sprintf("%d:%d-%d", s.Partition, s.From, s.To)
}

func skipOf(partition int32, span wire.Span) Skip { return Skip{partition, span.From, span.To - 1} }

// skips are the ranges of one partition.
type skips []Skip

func (c *Config) skipsIn(partition int32) (own skips) {
	for _, s := range c.Skip {
		if s.Partition == partition {
			own = append(own, s)
		}
	}
	return own
}

// past returns the first offset from this one on that is not skipped.
func (ranges skips) past(offset int64) int64 {
	for _, s := range ranges {
		if s.From <= offset && offset <= s.To {
			return ranges.past(s.To + 1)
		}
	}
	return offset
}

// retractSkips keeps a skipped record from using up its id. Another member's lane commits an id before the record
// is delivered, and the run may have stopped in between.
func (s *session) retractSkips(ctx context.Context) error {
	if len(s.config.Skip) == 0 {
		return nil
	}
	positions, err := s.mirrored(ctx, s.indexes, false)
	for _, skip := range s.config.Skip {
		retracted := false
		for _, l := range s.own() {
			if err != nil {
				return err
			}
			var news bool
			news, err = l.Retract(skip.Partition, max(skip.From, positions[skip.Partition].Next), skip.To+1)
			retracted = retracted || news
		}
		if retracted {
			s.log.Warn("ids of skipped records had been counted as kept, and no longer are; a copy in another partition that was dropped meanwhile "+
				"is lost too: kdedup verify lists those, and kdedup rebuild --repair-from delivers them", "skip", skip.String())
			s.committer.notify()
		}
	}
	return err
}
