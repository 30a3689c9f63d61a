package gateway

import (
	"fmt"
	"net/http"
	"time"

	"github.com/VictoriaMetrics/metrics"

	"github-backup-mcp/policy"
)

// meters are the Prometheus metrics. Every label's value is one of our own
// names, never a caller's or an upstream's, so their number is bounded.
type meters struct {
	set        *metrics.Set
	redactions *metrics.Counter
}

const metricPrefix = "github_backup_mcp_"

var latencyBuckets = []float64{.001, .005, .025, .1, .5, 2.5, 15, 60}

func newMeters() *meters {
	metrics.ExposeMetadata(true)
	set := metrics.NewSet()
	return &meters{set, set.NewCounter(metricPrefix + "redactions_total")}
}

func (m *meters) call(tool, outcome string, took time.Duration, redactions int) {
	m.set.GetOrCreateCounter(metricPrefix + `calls_total{tool="` + tool + `",outcome="` + outcome + `"}`).Inc()
	m.set.GetOrCreatePrometheusHistogramExt(metricPrefix+`call_duration_seconds{tool="`+tool+`"}`, latencyBuckets).Update(took.Seconds())
	m.redactions.Add(redactions)
}

func (m *meters) asked(mode policy.Decision) {
	m.set.GetOrCreateCounter(metricPrefix + `approvals_requested_total{mode="` + string(mode) + `"}`).Inc()
}

func (g *Gateway) serveMetrics(w http.ResponseWriter, r *http.Request) {
	// What others keep count of is read as it is now.
	now := metrics.NewSet()
	gauge := func(name string, value int) { now.NewGauge(metricPrefix+name, nil).Set(float64(value)) }
	for _, s := range g.cfg.Upstream.Stats() {
		count := func(name, labels string, n uint64) {
			now.NewCounter(fmt.Sprintf(`%s%s{service=%q%s}`, metricPrefix, name, s.Service, labels)).Set(n)
		}
		count("upstream_attempts_total", "", s.Attempts)
		count("upstream_retries_total", "", s.Retries)
		count("cache_reads_total", `,result="hit"`, s.CacheHits)
		count("cache_reads_total", `,result="miss"`, s.CacheMisses)
		count("cache_reads_total", `,result="coalesced"`, s.Joined)
		count("stale_answers_total", "", s.Stales)
		gauge(fmt.Sprintf("breaker_state{service=%q}", s.Service), map[string]int{"half-open": 1, "open": 2}[s.Breaker])
	}
	if left, limited := g.cfg.Upstream.Backend.BudgetLeft(); limited {
		gauge("backend_budget_left", left)
	}
	if pending, err := g.cfg.State.Pending(r.Context()); err == nil { // else absent, which is not zero
		gauge("approvals_pending", len(pending))
	}

	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	g.metrics.set.WritePrometheus(w)
	now.WritePrometheus(w)
	metrics.WriteProcessMetrics(w)
	metrics.WriteFDMetrics(w)
}
