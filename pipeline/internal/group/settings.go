package group

import (
	"errors"
	"fmt"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// CheckName refuses a name from which those of the internal topics cannot be made.
func CheckName(group string) error {
	return wire.CheckName("--group", group, wire.LongestTopic-len(spec.InboxTopic("")))
}

// CheckWindowAndScope refuses what no group can have. Zero values stand for the defaults.
func CheckWindowAndScope(window time.Duration, scope string) (faults error) {
	if window != 0 && window < time.Millisecond {
		faults = fmt.Errorf("--window is %v, want at least 1ms", window)
	}
	if scope != "" && scope != "topic" && scope != "partition" {
		faults = errors.Join(faults, fmt.Errorf("--scope is %q, want topic or partition", scope))
	}
	return faults
}
