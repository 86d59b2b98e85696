package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"syscall"

	"github.com/twmb/franz-go/pkg/kadm"
)

// growthStep is how many records are sent between looks at a growing member.
const growthStep = 5_000_000

// withOneMember runs one long checked trial of a kdedup that serves its metrics.
func withOneMember(ctx context.Context, o *options, use func(context.Context, *trial) error) error {
	return withRig(ctx, o, func(r *rig) error {
		if err := r.fill(ctx); err != nil {
			return err
		}
		return r.checkedTrial(ctx, contestants[o.Contestants[0]], func(ctx context.Context, t *trial) error {
			t.flags = []string{"--metrics-addr", t.metricsAddress()}
			return use(ctx, t)
		})
	})
}

func (t *trial) metricsAddress() string { return fmt.Sprintf("127.0.0.1:%d", t.Port+1) }

// metric reads one series, named with its labels as the endpoint writes them.
func (t *trial) metric(ctx context.Context, series string) (float64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+t.metricsAddress()+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	request.Close = true // the next call may be to another process
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	text, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return 0, err
	}
	return numberAfter(string(text), series+" ")
}

// grow starts the member, feeds it until so many records have been sent in all, and stops it.
// It deletes the input that is done with, to bound the disk.
func (t *trial) grow(ctx context.Context, records int) error {
	if err := t.start(); err != nil {
		return err
	}
	for t.input.Sent() < records {
		if err := t.input.Send(ctx, min(growthStep, records-t.input.Sent())); err != nil {
			return err
		}
		committed, err := t.committed(ctx)
		if err := errors.Join(err, t.hold(ctx, 0)); err != nil {
			return err
		}
		slog.Info("growing", "sent", t.input.Sent(), "committed", committed.records())
		var done kadm.Offsets
		for partition, offset := range committed {
			done.AddOffset(t.inputTopic(), int32(partition), offset, -1)
		}
		deleted, err := t.admin.DeleteRecords(ctx, done)
		if err := errors.Join(err, deleted.Error()); err != nil {
			return fmt.Errorf("delete the input that is done with: %w", err)
		}
	}
	if err := t.catchUp(ctx); err != nil {
		return err
	}
	return t.stopShort(ctx, t.input.Sent())
}

// topUp leaves a stopped member so many records to do. Being fresh, they are
// in the page cache however much came before them.
func (t *trial) topUp(ctx context.Context, backlog int) error {
	err := t.input.Send(ctx, t.handled.records()+backlog-t.input.Sent())
	syscall.Sync()
	return err
}

// cacheState reads a stopped member's files into the page cache, or drops them from it.
func (t *trial) cacheState(ctx context.Context, cached bool) error {
	eachFile := []string{"find", t.stateRoot(), "-type", "f", "-exec", "dd", "if={}", "of=/dev/null", "bs=1M", "status=none"}
	if !cached {
		eachFile = append(eachFile, "iflag=nocache", "count=0")
	}
	_, err := t.tool(ctx, append(eachFile, ";")...)
	return err
}
