package integration

import (
	"testing"
	"time"

	"github.com/kdedup/kdedup/integration/internal/cluster"
)

func TestStart(t *testing.T) {
	t.Parallel()
	// The events of a partition are a minute apart, from this time on.
	first := time.Now().Add(-time.Hour).Truncate(time.Second)
	at := func(d time.Duration) string { return first.Add(d).Format(time.RFC3339) }
	const earlier = "an-earlier-consumer"

	for _, c := range []struct {
		name, start string
		want        ids
	}{
		{"earliest", "earliest", ids{0: "a b c new", 1: "d e"}},
		{"latest", "latest", ids{0: "new a"}},
		{"a record's time", at(time.Minute), ids{0: "b c new a", 1: "e"}},
		{"a time past one partition's end", at(90 * time.Second), ids{0: "c new a"}},
		{"another group", "group:" + earlier, ids{0: "c new a", 1: "e"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t)
			j.kafka.CreateTopic(j.input, 2, nil)
			for _, partition := range []ids{{0: "a b c"}, {1: "d e"}} {
				events := partition.events()
				for i, event := range events {
					event.Timestamp = first.Add(time.Duration(i) * time.Minute)
				}
				j.kafka.Produce(j.input, events...)
			}
			j.kafka.Commit(earlier, j.input, cluster.Offsets{0: 2, 1: 1})
			j.runToEnd("--start", c.start)

			// Only a new group heeds --start, even if its first run had nothing to do.
			j.send(ids{0: "new a"})
			j.runToEnd("--start", "latest")
			j.wantOutput(c.want)
		})
	}
}

func TestStartFromAnUnknownGroupIsRefused(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.createInput(1, ids{0: "a"})
	j.start("--start", "group:nobody").WantFailure("nobody")
	j.wantNothingWritten()
}
