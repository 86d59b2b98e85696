package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

// item is the job in a config file's list, with more settings that each begin with a comma.
func (j *job) item(more string) string {
	return fmt.Sprintf("{input: %s, output: %s%s}", j.input, j.output, more)
}

// withJobs writes a config file, and returns a function that starts a command with it.
func (j *job) withJobs(items ...string) func(args ...string) *process.Process {
	path := filepath.Join(j.t.TempDir(), "kdedup.yaml")
	text := fmt.Sprintf("brokers: %s\nid: json:id\nstate-dir: %s\njobs: [%s]\n",
		strings.Join(j.brokers, ","), j.stateDir, strings.Join(items, ", "))
	check(j.t, os.WriteFile(path, []byte(text), 0o600))
	return func(args ...string) *process.Process {
		return launch(j.t, slices.Concat(j.program, args, []string{"--config", path})...)
	}
}

func TestUntilEndWaitsForAllJobs(t *testing.T) {
	t.Parallel()
	small, large := newJob(t), newJob(t)
	small.createInput(1, ids{0: "a b a"})
	load := large.newLoad(workload.Spec{Partitions: 3, Duplicates: 0.3, Scatter: true})
	load.send(40_000)
	kdedup := small.withJobs(small.item(", id: key"), large.item(""))
	run := kdedup("run", "--until-end", "--json", "--memory", "16MiB").WantSuccess()
	small.wantOutput(ids{0: "a b"})
	kept := load.wantExactlyOnce().Output
	got := process.Result[struct {
		Jobs []struct {
			Group string
			Kept  int
		}
	}](run)
	if want := fmt.Sprintf("[{%s 2} {%s %d}]", small.group, large.group, kept); fmt.Sprint(got.Jobs) != want {
		t.Errorf("the summary is %v, want %s", got.Jobs, want)
	}
	if all, named := run.Logged("level="), run.Logged("group=")+run.Logged("memory"); named < all {
		t.Errorf("a line names no group:\n%s", run.Log())
	}
	kdedup("verify", "--input", small.input).WantSuccess()
	kdedup("status", "--group", large.group).WantSuccess().WantPrinted(large.output)
}

func TestTheChartPassesJobsThrough(t *testing.T) {
	t.Parallel()
	first, second := newJob(t), newJob(t)
	values := fmt.Sprintf("config: {brokers: [%q], id: key, jobs: [%s, %s]}", strings.Join(first.brokers, ","), first.item(""), second.item(""))
	p := newPod(t, values, nil)
	first.createInput(1, ids{0: "a b a"})
	second.createInput(1, ids{0: "b b"})
	p.start()
	first.awaitCaughtUp()
	second.awaitCaughtUp()
	first.wantOutput(ids{0: "a b"})
	second.wantOutput(ids{0: "b"})
	p.exec("status", "--group", second.group).WantSuccess().WantPrinted(second.output)

	_, err := renderChart(t, "config: {brokers: a:1, id: key, jobs: [{input: a, output: b, sasl-password: x}]}")
	if !strings.Contains(fmt.Sprint(err), "a secret in a ConfigMap") {
		t.Errorf("a job's password gives %v", err)
	}
}

func TestAJobStopsAlone(t *testing.T) {
	t.Parallel()
	sound, strict := newJob(t), newJob(t)
	sound.createInput(2, ids{0: "a"})
	strict.createInput(1, ids{0: "a"})
	run := sound.withJobs(sound.item(""), strict.item(", no-id: fail"))("run", "--metrics-addr", "127.0.0.1:0")
	get := sound.metricsOf(run)
	sound.awaitCaughtUp()
	strict.awaitCaughtUp()
	strict.kafka.Produce(strict.input, withoutID())
	sound.await("the job to stop", func() error {
		if _, scrape := get("/metrics"); metric(t, scrape, fmt.Sprintf("job_failed{group=%q}", strict.group)) != 1 {
			return fmt.Errorf("the log is %s", run.Log())
		}
		return nil
	})
	run.WantLogged("level=ERROR", "group="+strict.group)

	sound.await("the other job to rest", func() error {
		_, scrape := get("/metrics")
		if seconds := metric(t, scrape, fmt.Sprintf("stalled_seconds{group=%q}", sound.group)); seconds < 3 {
			return fmt.Errorf("it looked at its input %v s ago", seconds)
		}
		return nil
	})
	sound.send(ids{1: "a b"})
	sound.awaitCaughtUp()
	sound.wantOutput(ids{0: "a", 1: "b"})
	if status, body := get("/readyz"); status != http.StatusServiceUnavailable || !strings.HasPrefix(body, strict.group) {
		t.Errorf("/readyz gives %d: %s", status, body)
	}
	if status, body := get("/healthz"); status != http.StatusOK {
		t.Errorf("/healthz gives %d: %s", status, body)
	}
	run.Terminate()
	run.WantFailure("job 2", strict.group)
}

func TestJobsSurviveTheDeathOfAMember(t *testing.T) {
	t.Parallel()
	jobs := []*job{newJob(t), newJob(t)}
	var loads []*load
	for _, j := range jobs {
		l := j.newLoad(workload.Spec{Partitions: 2, Duplicates: 0.3, Scatter: true})
		l.send(1000)
		loads = append(loads, l)
	}
	kdedup := jobs[0].withJobs(jobs[0].item(""), jobs[1].item(""))
	doomed := kdedup("run")
	kdedup("run")
	var stops []func()
	for i, j := range jobs {
		j.awaitOwners(2)
		stops = append(stops, loads[i].flow(2000))
		j.awaitProgress()
	}
	doomed.Kill()
	kdedup("run")
	for i, j := range jobs {
		stops[i]()
		j.awaitCaughtUp()
		loads[i].wantExactlyOnce()
	}
}
