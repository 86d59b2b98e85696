package monitor

import (
	"fmt"
	"net/http"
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
	registry := prometheus.NewRegistry()
	registry.MustRegister(Collector(stats), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		silence := time.Since(stats().Alive)
		answer(w, silence < StallTimeout, fmt.Sprintf("no progress for %v", silence.Round(time.Second)))
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, stats().Ready, "joining the group, or restoring lanes")
	})
	return mux
}

func answer(w http.ResponseWriter, ok bool, otherwise string) {
	if !ok {
		http.Error(w, otherwise, http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
