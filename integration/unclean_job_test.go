package integration

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/kdedup/kdedup/internal/fakekafka"
)

// newUncleanJob is on a kfake of its own. truncate makes an input partition lose its batches from an offset on, as in
// an unclean election: the broker restarts, and what is sent next has a higher leader epoch. Each j.send is one batch.
// To have the input grow again before a member sees that it is short, pause or stop the member first.
func newUncleanJob(t *testing.T) (j *job, truncate func(partition int32, at int64)) {
	t.Helper()
	kafka, err := fakekafka.StartUnclean(t.TempDir(), kfake.GroupMinSessionTimeout(500*time.Millisecond))
	check(t, err)
	t.Cleanup(kafka.Close)
	j = newJobOn(t, []string{kafka.Addr()})
	return j, func(partition int32, at int64) {
		t.Helper()
		check(t, kafka.Truncate(j.input, partition, at))
	}
}
