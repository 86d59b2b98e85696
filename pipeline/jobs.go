package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/kdedup/kdedup/pipeline/internal/spec"
	"github.com/kdedup/kdedup/pipeline/internal/wire"
)

// JobsConfig describes one process's members of several groups.
type JobsConfig struct {
	// Jobs are each a group of their own. They leave Memory zero, and their loggers get the attribute "group".
	Jobs []Config
	// Memory is roughly how many bytes of records all of them hold at once. The default is [DefaultMemory].
	Memory int
}

// Jobs runs several groups' members, each with the guarantee of a [Pipeline]. They share connections and a memory
// budget, and one that has nothing to do costs far less than a Pipeline does.
type Jobs struct {
	pipelines []*Pipeline

	mu   sync.Mutex
	ends map[*Pipeline]error
}

// JobError is a fault of one job.
type JobError struct {
	// Index is the job's place in [JobsConfig.Jobs].
	Index int
	Group string
	Err   error
}

func (e *JobError) Error() string {
	return fmt.Sprintf("job %d, group %q: %v", e.Index+1, e.Group, e.Err)
}

func (e *JobError) Unwrap() error { return e.Err }

// JobStats describes one job at one moment.
type JobStats struct {
	Stats
	Group string
	// Ended says that the job runs no more, and Err why, if it had to stop.
	Ended bool
	Err   error
}

// DefaultGroup is the group of a [Config] that names none.
func DefaultGroup(input, output string) string { return spec.DefaultGroup(input, output) }

// NewJobs checks a configuration, and reports each faulty job as a *[JobError]. It touches neither Kafka nor the disk.
func NewJobs(config JobsConfig) (*Jobs, error) {
	memory := cmp.Or(config.Memory, DefaultMemory)
	if len(config.Jobs) == 0 {
		return nil, errors.New("there are no jobs: give at least one")
	}
	if memory < minMemory {
		return nil, fmt.Errorf("--memory is %d bytes, want at least %d MiB", memory, minMemory>>20)
	}
	jobs := &Jobs{ends: map[*Pipeline]error{}}
	var faults []error
	for index, job := range config.Jobs {
		job.Group = cmp.Or(job.Group, DefaultGroup(job.Input, job.Output))
		if err := jobs.add(job, memory); err != nil {
			faults = append(faults, &JobError{index, job.Group, err})
		}
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return jobs, nil
}

func (j *Jobs) add(job Config, memory int) error {
	if job.Memory != 0 {
		return errors.New("it has a Memory of its own, but the jobs share one budget: set JobsConfig.Memory")
	}
	job.Memory = memory
	job.Logger = cmp.Or(job.Logger, slog.Default()).With("group", job.Group)
	p, err := New(job)
	if err != nil {
		return err
	}
	for _, earlier := range j.pipelines {
		if err := checkApart(p.config, earlier.config); err != nil {
			return err
		}
	}
	j.pipelines = append(j.pipelines, p)
	if j.feeds(p.config, p.config, map[*Config]bool{}) {
		return fmt.Errorf("what it writes comes back to its input %q through other jobs, and would go round for ever", job.Input)
	}
	return nil
}

// checkApart refuses two jobs that would spoil each other's work. They may share an input, or a side topic.
func checkApart(job, earlier *Config) error {
	if job.Group == earlier.Group {
		return errors.New("an earlier job has that group too: give each job a group of its own")
	}
	for _, topic := range job.destinations() {
		shared := slices.Contains(earlier.destinations(), topic) && sameCluster(job, earlier)
		if shared && (topic == job.Output || topic == earlier.Output) {
			return fmt.Errorf("group %q writes to %q too, but an output has one writer: give each job an output of its own",
				earlier.Group, topic)
		}
	}
	return nil
}

// feeds reports whether what one job writes reaches another's input, at once or through further jobs.
func (j *Jobs) feeds(from, to *Config, visited map[*Config]bool) bool {
	visited[from] = true
	return slices.ContainsFunc(j.pipelines, func(p *Pipeline) bool {
		next := p.config
		reads := slices.Contains(from.destinations(), next.Input) && sameCluster(from, next)
		return reads && (next == to || (!visited[next] && j.feeds(next, to, visited)))
	})
}

func (c *Config) destinations() []string { return []string{c.Output, c.Duplicates, c.DeadLetter} }

// sameCluster can tell only by the addresses.
func sameCluster(a, b *Config) bool {
	return slices.ContainsFunc(a.Brokers, func(address string) bool { return slices.Contains(b.Brokers, address) })
}

// Run is [Pipeline.Run] for all the jobs, and returns when the last has ended. A job that must stop logs why and
// stops alone. The result joins a *[JobError] for each of those.
func (j *Jobs) Run(ctx context.Context) error {
	j.mu.Lock()
	clear(j.ends)
	j.mu.Unlock()
	crowd := wire.NewCrowd()
	defer crowd.Close()
	faults := make([]error, len(j.pipelines))
	var running sync.WaitGroup
	for index, p := range j.pipelines {
		running.Go(func() {
			err := p.run(ctx, crowd.Connect)
			if err != nil {
				p.config.Logger.Error("the job has stopped; any others go on", "cause", err.Error())
				faults[index] = &JobError{index, p.config.Group, err}
			}
			j.mu.Lock()
			defer j.mu.Unlock()
			j.ends[p] = err
		})
	}
	running.Wait()
	return errors.Join(faults...)
}

// Stats lists the jobs in the order of their configuration. It may be called at any time, from any goroutine.
func (j *Jobs) Stats() []JobStats {
	j.mu.Lock()
	defer j.mu.Unlock()
	all := make([]JobStats, len(j.pipelines))
	for i, p := range j.pipelines {
		err, ended := j.ends[p]
		all[i] = JobStats{Stats: p.Stats(), Group: p.config.Group, Ended: ended, Err: err}
	}
	return all
}
