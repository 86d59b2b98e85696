package pipeline

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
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

func (s Skip) String() string { return spec.Skip(s).String() }
