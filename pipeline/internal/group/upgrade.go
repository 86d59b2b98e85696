package group

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// TransactionalIDs lists those under which version 1 wrote to so many lanes.
func (g Group) TransactionalIDs(lanes int32) []string {
	ids := make([]string, lanes)
	for index := range ids {
		ids[index] = fmt.Sprintf("%s.%d", g.Name, index)
	}
	return ids
}

// AwaitStable waits until no transaction is open below an offset of a lane's log. Only version 1 has opened any.
func (g Group) AwaitStable(ctx context.Context, index int32, until int64, log *slog.Logger) error {
	const patience, reminder = 3 * time.Second, 30 * time.Second
	p := g.logPartition(index)
	pause, warnAfter := wire.Backoff{First: 10 * time.Millisecond, Longest: 250 * time.Millisecond}, patience
	for {
		stable, err := g.Client.Offsets(ctx, p.Topic, []int32{index}, wire.Stable)
		if err != nil || stable[index] >= until {
			return err
		}
		if err := wire.Sleep(ctx, pause.Next()); err != nil {
			return err
		}
		if pause.Waited() > warnAfter {
			warnAfter += reminder
			log.Warn("waiting for an earlier owner's transaction to end", "topic", p.Topic, "lane", index, "offset", stable[index],
				"hint", "Kafka ends it within the transaction timeout; if it outlasts that, it hangs: find it with "+
					"kafka-transactions.sh find-hanging, abort it in the log and in the output, "+
					"and run kdedup rebuild --repair-from TIME, with a time before it hung")
		}
	}
}
