package monitor

import (
	"encoding/json"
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
	served := get(pipeline.Stats{}, "/metrics").Body.String()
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
