package monitor

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kdedup/kdedup/pipeline"
)

// StallTimeout is how long a member may have work and do none before /healthz fails.
// It is well above a failover of brokers, so that those restart nobody.
const StallTimeout = 5 * time.Minute

// Handler serves /metrics, /healthz and /readyz.
func Handler(stats func() pipeline.Stats) http.Handler {
	mux := serveMetrics(Collector(stats))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { answer(w, unhealthy(stats())) })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { answer(w, unready(stats())) })
	return mux
}

// JobsHandler is [Handler] for [pipeline.Jobs]. A probe fails if any job does, and names those; with ?group=NAME it
// asks about one. A job that has had to stop does not fail the whole process's /healthz, since a restart would
// interrupt the others and not mend it.
func JobsHandler(stats func() []pipeline.JobStats) http.Handler {
	mux := serveMetrics(JobsCollector(stats))
	mux.Handle("GET /healthz", jobsProbe{stats: stats, fault: unhealthy, bearsStops: true})
	mux.Handle("GET /readyz", jobsProbe{stats: stats, fault: unready})
	return mux
}

type jobsProbe struct {
	stats      func() []pipeline.JobStats
	fault      func(pipeline.Stats) string
	bearsStops bool
}

func (p jobsProbe) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	only := request.URL.Query().Get("group")
	var lines []string
	found, failing := false, false
	for _, job := range p.stats() {
		if only != "" && job.Group != only {
			continue
		}
		found = true
		switch fault := p.fault(job.Stats); {
		case job.Err != nil: // its text may quote a record, and a probe shows none
			lines = append(lines, job.Group+": has stopped, and the log says why")
			failing = failing || only != "" || !p.bearsStops
		case !job.Ended && fault != "":
			lines, failing = append(lines, job.Group+": "+fault), true
		}
	}
	switch {
	case !found:
		http.Error(w, "no job has that group", http.StatusNotFound)
	case failing:
		answer(w, strings.Join(lines, "\n"))
	default:
		fmt.Fprintln(w, strings.Join(append([]string{"ok"}, lines...), "\n"))
	}
}

func serveMetrics(collector prometheus.Collector) *http.ServeMux {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return mux
}

func unhealthy(stats pipeline.Stats) (fault string) {
	if silence := time.Since(stats.Alive); silence >= StallTimeout {
		return fmt.Sprintf("no progress for %v", silence.Round(time.Second))
	}
	return ""
}

func unready(stats pipeline.Stats) (fault string) {
	if !stats.Ready {
		return "joining the group, or restoring lanes"
	}
	return ""
}

func answer(w http.ResponseWriter, fault string) {
	if fault != "" {
		http.Error(w, fault, http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
