package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/kdedup/kdedup/pipeline"
	"github.com/kdedup/kdedup/pipeline/monitor"
)

// runJobs is Run for a config file that lists jobs.
func (c *runCommand) runJobs(ctx context.Context, con *console, file *configFile) error {
	each, err := file.eachJob(c)
	if err != nil {
		return usageError{err}
	}
	screen := newScreen(con.err)
	log := screen.logger()
	limit := currentMemoryLimit()
	config := pipeline.JobsConfig{Memory: cmp.Or(int(c.Memory), limit.budget())}
	for _, job := range each {
		job.Memory = 0
		config.Jobs = append(config.Jobs, job.config(log))
	}
	jobs, err := pipeline.NewJobs(config)
	if err != nil {
		return usageError{err}
	}
	limit.announce(log, config.Memory)
	if c.MetricsAddr != "" {
		stop, err := serve(c.MetricsAddr, monitor.JobsHandler(jobs.Stats), log)
		if err != nil {
			return err
		}
		defer stop()
	}
	began := time.Now()
	progress := func() pipeline.Stats { return sumProgress(jobs.Stats()) }
	stopReporting := startReporting(jobsLogger(jobs.Stats, log, c.ReportInterval), progress, log, screen, c.ReportInterval)
	err = jobs.Run(ctx)
	stopReporting()
	return cmp.Or(err, c.printJobs(con, jobs.Stats(), time.Since(began)))
}

// jobsLogger is countsLogger for several jobs. It leaves out the idle ones, whose lines would bury the others'.
func jobsLogger(stats func() []pipeline.JobStats, log *slog.Logger, interval time.Duration) func() {
	read := map[string]int64{}
	return func() {
		for _, job := range stats() {
			more := job.Read - read[job.Group]
			read[job.Group] = job.Read
			if more > 0 || (!job.Ended && (job.Lag > 0 || job.Replay.Total > 0)) {
				logCounts(log.With("group", job.Group), job.Stats, float64(more)/interval.Seconds())
			}
		}
	}
}

// sumProgress adds up what the progress bar goes by.
func sumProgress(jobs []pipeline.JobStats) (sum pipeline.Stats) {
	for _, job := range jobs {
		sum.Read += job.Read
		if !job.Ended {
			sum.Lag += job.Lag
			sum.Replay.Done += job.Replay.Done
			sum.Replay.Total += job.Replay.Total
		}
	}
	return sum
}

func (c *runCommand) printJobs(con *console, jobs []pipeline.JobStats, took time.Duration) error {
	type jobSummary struct {
		Group string `json:"group"`
		summary
		Error string `json:"error,omitempty"`
	}
	var summaries []jobSummary
	for _, job := range jobs {
		s := jobSummary{Group: job.Group, summary: summarize(job.Stats)}
		if job.Err != nil {
			s.Error = job.Err.Error()
		}
		summaries = append(summaries, s)
	}
	if c.JSON {
		return json.NewEncoder(con.out).Encode(struct {
			Jobs    []jobSummary `json:"jobs"`
			Seconds float64      `json:"seconds"`
		}{summaries, took.Seconds()})
	}
	table := newTable(con.out)
	for _, s := range summaries {
		outcome := describeCounts(s.Counts)
		if s.Error != "" {
			outcome += ", and had to stop"
		}
		fmt.Fprintf(table, "%s\t%s\n", s.Group, outcome)
	}
	return table.Flush()
}
