// Package monitor shows a member's [pipeline.Stats] to Prometheus and to health probes.
// It keeps no state and registers nothing globally: each request reads the stats afresh, from its own goroutine.
package monitor

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kdedup/kdedup/dedup"
	"github.com/kdedup/kdedup/pipeline"
)

// Collector reads the stats once per scrape, so the counters of one scrape add up.
type Collector func() pipeline.Stats

// Describe implements [prometheus.Collector].
func (c Collector) Describe(descriptions chan<- *prometheus.Desc) {
	prometheus.DescribeByCollect(c, descriptions)
}

// Collect implements [prometheus.Collector].
func (c Collector) Collect(metrics chan<- prometheus.Metric) {
	collect(metrics, c(), nil)
}

// JobsCollector is [Collector] for [pipeline.Jobs]. Each series has the label "group".
type JobsCollector func() []pipeline.JobStats

// Describe implements [prometheus.Collector].
func (c JobsCollector) Describe(descriptions chan<- *prometheus.Desc) {
	prometheus.DescribeByCollect(c, descriptions)
}

// Collect implements [prometheus.Collector].
func (c JobsCollector) Collect(metrics chan<- prometheus.Metric) {
	for _, job := range c() {
		group := prometheus.Labels{"group": job.Group}
		if job.Ended {
			job.Alive = time.Now() // it has no work, so it is not stalled
		}
		collect(metrics, job.Stats, group)
		failed := 0.0
		if job.Err != nil {
			failed = 1
		}
		description := prometheus.NewDesc("kdedup_job_failed", "1 if the job has had to stop, and otherwise 0.", nil, group)
		metrics <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, failed)
	}
}

func collect(metrics chan<- prometheus.Metric, s pipeline.Stats, fixed prometheus.Labels) {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("kdedup_"+name, help, labels, fixed)
	}
	counter := func(name, help string, value int64) {
		metrics <- prometheus.MustNewConstMetric(describe(name+"_total", help), prometheus.CounterValue, float64(value))
	}
	counters := func(name, help, label string, values map[string]int64) {
		for text, value := range values {
			metrics <- prometheus.MustNewConstMetric(describe(name+"_total", help, label), prometheus.CounterValue, float64(value), text)
		}
	}
	gauge := func(name, help string, value float64) {
		metrics <- prometheus.MustNewConstMetric(describe(name, help), prometheus.GaugeValue, value)
	}
	reasons := map[string]int64{}
	for reason := dedup.HasID + 1; reason < dedup.NoIDReasons; reason++ {
		reasons[reason.String()] = s.NoIDBy[reason]
	}

	counter("records_read", "Input records that are delivered, dropped or skipped: the sum of kdedup_records_total.", s.Read)
	counters("records", "Input records, by what became of them.", "outcome",
		map[string]int64{"kept": s.Kept, "dropped": s.Dropped, "dead_lettered": s.DeadLettered, "skipped": s.Skipped})
	counters("no_id", "Records with no id.", "reason", reasons)
	counter("overused_ids", "Ids found on so many different events that their records are now treated as having no id.", s.OverusedIDs)
	counter("input_truncations", "Times that a partition of the input was found to have lost records which had been read.", s.Truncations)
	counter("late", "Kept records whose original may have been forgotten.", s.Late)
	counter("untimed", "Records with no usable timestamp.", s.Untimed)
	counter("tombstones", "Records with a null value.", s.Tombstones)
	counter("unsure", "Records sent again that may be repeats, as their destination had deleted the evidence.", s.Unsure)
	counter("unexpected", "Records in a destination that were not planned: repeats, or another writer's.", s.Unexpected)
	counters("filter_checks", "Ids put to the Bloom filters, by the result.", "result",
		map[string]int64{"miss": s.Checks.Misses, "hit": s.Checks.Hits, "false_positive": s.Checks.FalsePositives})
	counter("recoveries", "Times that uncommitted work was dropped and the lanes restored.", s.Recoveries)
	counter("replayed_ids", "Ids read back from the log.", s.Replayed)
	metrics <- prometheus.MustNewConstSummary(describe("commit_seconds", "How long commits to the log take."), uint64(s.Commits), s.CommitTime.Seconds(), nil)

	gauge("lag_offsets", "Offsets of this member's partitions that are not delivered yet, markers included.", float64(s.Lag))
	gauge("lanes", "Lanes that this member runs.", float64(s.Lanes))
	gauge("ids_held", "Ids and tombstones that they remember.", float64(s.Held))
	gauge("window_covered_seconds", "The stretch of time for which they remember every kept event.", s.Covered.Seconds())
	gauge("replay_remaining_ratio", "The share of the replay under way that is still to do, or 0.", float64(s.Replay.Total-s.Replay.Done)/float64(max(s.Replay.Total, 1)))
	gauge("stalled_seconds", "Time since the member last made progress or had nothing to do.", time.Since(s.Alive).Seconds())
}
