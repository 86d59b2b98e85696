package integration

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/kdedup/kdedup/integration/internal/broker"
	"github.com/kdedup/kdedup/integration/internal/process"
	"github.com/kdedup/kdedup/integration/internal/workload"
)

// metricsOf returns a function that gets a path from a member's endpoint.
func (j *job) metricsOf(member *process.Process) func(path string) (status int, body string) {
	j.awaitReady(member)
	address := regexp.MustCompile(`"serving metrics" address=(\S+)`).FindStringSubmatch(member.Log())[1]
	return func(path string) (int, string) {
		response, err := http.Get("http://" + address + path)
		check(j.t, err)
		body, err := io.ReadAll(response.Body)
		check(j.t, errors.Join(err, response.Body.Close()))
		return response.StatusCode, string(body)
	}
}

func metric(t *testing.T, scrape, series string) float64 {
	t.Helper()
	_, rest, _ := strings.Cut(scrape, "\nkdedup_"+series+" ")
	var value float64
	if _, err := fmt.Sscan(rest, &value); err != nil {
		t.Fatalf("no kdedup_%s in:\n%s", series, scrape)
	}
	return value
}

func TestMetricsAddUp(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	load := j.newLoad(workload.Spec{Partitions: 2, Duplicates: 0.3})
	load.send(5000)
	get := j.metricsOf(j.start("--metrics-addr", "127.0.0.1:0"))
	j.awaitCaughtUp()
	kept := float64(load.wantExactlyOnce().Output)
	j.await("the metrics to show the whole input", func() error {
		_, scrape := get("/metrics")
		value := func(series string) float64 { return metric(t, scrape, series) }
		got := fmt.Sprint(value("records_read_total"), value(`records_total{outcome="kept"}`), value(`records_total{outcome="dropped"}`),
			value(`filter_checks_total{result="miss"}`)+value(`filter_checks_total{result="false_positive"}`), value(`filter_checks_total{result="hit"}`),
			value("ids_held"), value("lanes"), value("lag_offsets"), value("commit_seconds_sum") > 0, value("window_covered_seconds") > 0)
		if want := fmt.Sprint(5000, kept, 5000-kept, kept, 5000-kept, kept, 2, 0, true, true); got != want {
			return fmt.Errorf("they are %s, want %s", got, want)
		}
		return nil
	})
	for _, probe := range []string{"/healthz", "/readyz"} {
		if status, body := get(probe); status != http.StatusOK {
			t.Errorf("%s gives %d: %s", probe, status, body)
		}
	}
}

func TestAnOutageIsAStallAndIdlenessIsNot(t *testing.T) {
	t.Parallel()
	own, err := broker.StartFake(t.Context())
	check(t, err)
	t.Cleanup(func() { check(t, own.Close()) })
	j := newJobOn(t, []string{own.Addr()})
	j.createInput(1, ids{0: "a"})
	get := j.metricsOf(j.start("--metrics-addr", "127.0.0.1:0"))
	awaitStall := func(what string, holds func(seconds float64, ready bool) bool) {
		j.await(what, func() error {
			_, scrape := get("/metrics")
			status, _ := get("/readyz")
			if seconds := metric(t, scrape, "stalled_seconds"); !holds(seconds, status == http.StatusOK) {
				return fmt.Errorf("stalled for %v s, and /readyz gives %d", seconds, status)
			}
			return nil
		})
	}
	j.awaitCaughtUp()
	check(t, own.Halt(t.Context()))
	awaitStall("the outage to show", func(seconds float64, ready bool) bool { return seconds > 3 && !ready })
	check(t, own.Resume(t.Context()))
	awaitStall("an idle member to count as alive", func(seconds float64, ready bool) bool { return seconds < 2 && ready })
}
