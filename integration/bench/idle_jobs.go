package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/kdedup/kdedup/integration/internal/workload"
)

// idleJobs measures what many jobs in one process cost while no records come. Each has an input of its own.
type idleJobs struct {
	idle
	Jobs int `default:"100" help:"Jobs in the process."`
}

func (i *idleJobs) Validate() error {
	if i.Jobs < 1 {
		return errors.New("want --jobs of at least 1")
	}
	return i.wantOneMember()
}

func (i *idleJobs) run(ctx context.Context) error {
	return withRig(ctx, &i.options, func(r *rig) (err error) {
		var jobs []*trial
		defer func() {
			for _, job := range jobs {
				job.input.Close()
				err = errors.Join(err, job.close(ctx))
			}
			cleaning, cancel := cleanUpContext(ctx)
			defer cancel()
			err = errors.Join(err, r.deleteTopics(cleaning, r.prefix))
		}()
		for number := range i.Jobs {
			own := *r
			own.inputs = number
			if own.input, err = workload.Open(ctx, r.Brokers, own.inputTopic(), r.spec()); err != nil {
				return err
			}
			group := fmt.Sprintf("%s%d-group", r.prefix, number)
			jobs = append(jobs, &trial{rig: &own, contestant: contestants[r.Contestants[0]], group: group})
			if err := own.input.Send(ctx, r.Records); err != nil {
				return err
			}
		}
		return i.measureJobs(ctx, jobs)
	})
}

// measureJobs runs the process as the first job's member.
func (i *idleJobs) measureJobs(ctx context.Context, jobs []*trial) error {
	ctx, cancel := context.WithTimeout(ctx, i.Timeout)
	defer cancel()
	host := jobs[0]
	config := filepath.Join(host.dir, "jobs.yaml")
	if err := os.WriteFile(config, []byte(i.configOf(jobs)), 0o600); err != nil {
		return err
	}
	process, err := startMember([]string{host.Binary, "run", "--config", config, "--state-dir", host.stateRoot()})
	if err != nil {
		return err
	}
	host.running = []*member{process}
	for _, job := range jobs {
		if err := host.await(ctx, job.group+" to catch up", func() (bool, error) { return job.caughtUp(ctx) }); err != nil {
			return fmt.Errorf("%w\n%s", err, host.logs())
		}
	}
	figures, err := i.measureAtRest(ctx, host)
	if err := errors.Join(err, host.stop(ctx)); err != nil {
		return err
	}
	for _, job := range jobs {
		if _, err := job.check(ctx); err != nil {
			return fmt.Errorf("%s: %w", job.group, err)
		}
	}
	results := newTable("")
	results.add(fmt.Sprint(len(jobs), " jobs"), figures)
	printResults("each job: "+i.describe(), 1, results.markdown())
	return nil
}

func (i *idleJobs) configOf(jobs []*trial) string {
	var text strings.Builder
	fmt.Fprintf(&text, "brokers: %s\nid: %s\nscope: %s\nwindow: %v\njobs:\n", strings.Join(i.Brokers, ","), i.ID, jobs[0].scope, window)
	for _, job := range jobs {
		fmt.Fprintf(&text, "  - {input: %s, output: %s, group: %s}\n", job.inputTopic(), job.outputTopic(), job.group)
	}
	return text.String()
}
