package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// fence shuts out the earlier owners of the session's lanes, and takes the lowest lane's id to write under.
// Whoever fences last wins, so a member that the group has dropped must not.
func (s *session) fence(ctx context.Context) error {
	if len(s.run) == 0 {
		return nil
	}
	if err := s.client.Confirm(ctx, s.seat); err != nil {
		return err
	}
	fencing := wire.Fencing{Timeout: s.transactionTimeout(), Group: s.config.Group}
	fencing.Topics = slices.DeleteFunc([]string{s.config.logTopic(), s.config.Output, s.config.Duplicates, s.config.DeadLetter}, func(name string) bool { return name == "" })
	for _, index := range s.run {
		fencing.IDs = append(fencing.IDs, fmt.Sprintf("%s.%d", s.config.Group, index))
	}
	producer, err := s.client.Fence(ctx, fencing)
	if stranded, ok := errors.AsType[*wire.StrandedError](err); ok && (stranded.Interruption != nil || ctx.Err() == nil) {
		return s.explainStranded(stranded)
	}
	s.producer = producer
	return err
}

func (m *member) explainStranded(e *wire.StrandedError) error {
	repair := m.command("rebuild") + " --repair-from TIME, with a time before it hung"
	if e.Interruption != nil {
		return fmt.Errorf("%w\nKafka may abort those committed records: start this member again, and run kdedup verify; if that finds a fault, run %s", e, repair)
	}
	return fmt.Errorf("%w\nwhether it was committed is not known any more, and a guess could lose events: abort it with kafka-transactions.sh, "+
		"in the log and in the output; then run %s", e, repair)
}

// transactionTimeout outlasts a broker's restart. A dead member's transaction does not wait for it: the next owner fences it.
func (m *member) transactionTimeout() time.Duration {
	return max(2*m.config.SessionTimeout, time.Minute).Truncate(time.Second)
}
