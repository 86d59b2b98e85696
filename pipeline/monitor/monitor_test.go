package monitor

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kdedup/kdedup/pipeline"
)

func get(stats pipeline.Stats, path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	Handler(func() pipeline.Stats { return stats }).ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response
}

func getOfJobs(path string, jobs ...pipeline.JobStats) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	JobsHandler(func() []pipeline.JobStats { return jobs }).ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response
}

func TestProbesOfJobs(t *testing.T) {
	working := pipeline.JobStats{Group: "a", Stats: pipeline.Stats{Ready: true, Alive: time.Now()}}
	for name, c := range map[string]struct {
		other pipeline.JobStats
		want  string // of /healthz and /readyz, and then of both for that job alone
	}{
		"replaying": {pipeline.JobStats{Stats: pipeline.Stats{Alive: time.Now()}}, "200 503 200 503"},
		"stalled":   {pipeline.JobStats{Stats: pipeline.Stats{Ready: true}}, "503 200 503 200"},
		"done":      {pipeline.JobStats{Ended: true}, "200 200 200 200"},
		"failed":    {pipeline.JobStats{Ended: true, Err: errors.New("payload")}, "200 503 503 503"},
	} {
		c.other.Group = "b"
		var got []string
		for _, path := range []string{"/healthz", "/readyz", "/healthz?group=b", "/readyz?group=b"} {
			response := getOfJobs(path, working, c.other)
			got = append(got, fmt.Sprint(response.Code))
			body, named := response.Body.String(), response.Code != 200 || c.other.Err != nil
			if strings.Contains(body, "b: ") != named || strings.Contains(body, "payload") {
				t.Errorf("%s: %s says %q", name, path, body)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
		if code := getOfJobs("/readyz?group=a", working, c.other).Code; code != 200 {
			t.Errorf("%s: the other job gives %d", name, code)
		}
	}
	if code := getOfJobs("/readyz?group=c", working).Code; code != 404 {
		t.Errorf("an unknown group gives %d", code)
	}
}

func TestEverySeriesOfAJobNamesItsGroup(t *testing.T) {
	scrape := getOfJobs("/metrics", pipeline.JobStats{Group: "a"}, pipeline.JobStats{Group: "b", Ended: true, Err: errors.New("x")})
	body := scrape.Body.String()
	for _, series := range regexp.MustCompile(`(?m)^kdedup_.*`).FindAllString(body, -1) {
		if !strings.Contains(series, `group="`) {
			t.Errorf("%s has no group", series)
		}
	}
	for _, want := range []string{`kdedup_job_failed{group="a"} 0`, `kdedup_job_failed{group="b"} 1`} {
		if !strings.Contains(body, want) {
			t.Errorf("there is no %s", want)
		}
	}
}

func TestProbes(t *testing.T) {
	for name, c := range map[string]struct {
		stats          pipeline.Stats
		healthy, ready int
	}{
		"at work":   {pipeline.Stats{Ready: true, Alive: time.Now()}, 200, 200},
		"replaying": {pipeline.Stats{Alive: time.Now()}, 200, 503},
		"stalled":   {pipeline.Stats{Ready: true, Alive: time.Now().Add(-StallTimeout)}, 503, 200},
	} {
		if healthy, ready := get(c.stats, "/healthz").Code, get(c.stats, "/readyz").Code; healthy != c.healthy || ready != c.ready {
			t.Errorf("%s: /healthz gives %d and /readyz %d", name, healthy, ready)
		}
	}
}

// Each series that the alerts, the dashboard and the manual name must be served, and the manual must name them all.
func TestQueriesMatchTheMetrics(t *testing.T) {
	served := get(pipeline.Stats{}, "/metrics").Body.String() + getOfJobs("/metrics", pipeline.JobStats{Group: "g"}).Body.String()
	selector := regexp.MustCompile(`\b(kdedup_[a-z_]+)(?:\{([a-z]+)=\\?"([a-z_]+)\\?")?`)
	var manual string
	for _, path := range []string{"../../deploy/alerts.yml", "../../deploy/dashboard.json", "../../docs/monitoring.md"} {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if strings.HasSuffix(path, ".json") && !json.Valid(text) {
			t.Errorf("%s is not JSON", path)
		}
		manual = string(text)
		selectors := selector.FindAllStringSubmatch(manual, -1)
		for _, s := range selectors {
			series := "(?m)^" + s[1] + "[ {]"
			if s[2] != "" {
				series += fmt.Sprintf("%s=%q", s[2], s[3])
			}
			if !regexp.MustCompile(series).MatchString(served) {
				t.Errorf("%s names %s, which is not served", path, s[0])
			}
		}
		if len(selectors) == 0 {
			t.Errorf("%s names no metric", path)
		}
	}
	for _, name := range regexp.MustCompile(`(?m)^kdedup_[a-z_]+`).FindAllString(served, -1) {
		if !strings.Contains(manual, name) {
			t.Errorf("the manual lacks %s", name)
		}
	}
}

func TestPromtoolAcceptsTheMetricsAndAlerts(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("KAFKA_REQUIRED") == "" {
		t.Skip("needs promtool")
	}
	for _, args := range [][]string{{"check", "metrics"}, {"check", "rules", "../../deploy/alerts.yml"}} {
		promtool := exec.CommandContext(t.Context(), "promtool", args...)
		promtool.Stdin = get(pipeline.Stats{}, "/metrics").Body
		if output, err := promtool.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, output)
		}
	}
}
