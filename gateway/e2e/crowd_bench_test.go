package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/upstream/demo"
)

const (
	agents    = 200
	pause     = 2 * time.Second
	crowdTime = 2 * time.Minute
)

// crowd has each agent read every pause, and returns the share of reads that
// were answered and the 99th percentile of their time.
func crowd(read func(agent int, random *rand.Rand) bool) (percent float64, p99 time.Duration) {
	var (
		running  sync.WaitGroup
		answered atomic.Int64
		reads    = int(crowdTime / pause)
		times    = make([]time.Duration, agents*reads)
		began    = time.Now()
	)
	for agent := range agents {
		running.Go(func() {
			random := rand.New(rand.NewPCG(7, uint64(agent)))
			for i := range reads {
				time.Sleep(time.Until(began.Add(pause*time.Duration(i) + pause*time.Duration(agent)/agents)))
				asked := time.Now()
				if read(agent, random) {
					answered.Add(1)
				}
				times[agent*reads+i] = time.Since(asked)
			}
		})
	}
	running.Wait()
	slices.Sort(times)
	return 100 * float64(answered.Load()) / float64(len(times)), times[len(times)*99/100]
}

// mixedRead picks a tool call, and the one request that is the least it needs of the Backend.
func mixedRead(h *demo.History, random *rand.Rand) (name, arguments, uri string) {
	run := h.Runs[len(h.Runs)-1-random.IntN(20)].ID
	repo := h.Results[random.IntN(len(h.Results))].RepoFullName
	reads := [][3]string{
		{"get_system_health", "", "/api/backups/latest"},
		{"get_dashboard_summary", "", "/api/dashboard/stats"},
		{"get_backup_metrics", fmt.Sprintf(`{"days":%d}`, []int{7, 30}[random.IntN(2)]), "/api/metrics"},
		{"list_tracked_repositories", "", "/api/repos"},
		{"list_backup_runs", "", "/api/backups?limit=20"},
		{"list_backup_runs", `{"status":"failed"}`, "/api/backups?limit=20"},
		{"get_backup_run_details", fmt.Sprintf(`{"run_id":%d}`, run), fmt.Sprint("/api/backups/", run)},
		{"get_execution_logs", `{"level":"ERROR"}`, "/api/logs?level=error"},
		{"get_execution_logs", rig.With("", "repository", repo), "/api/logs"},
		{"diagnose_backup_failure", "", "/api/backups/latest"},
		{"get_repository_history", rig.With("", "repo_name", repo), "/api/logs"},
		{"audit_backup_coverage", "", "/api/repos"},
	}
	read := reads[random.IntN(len(reads))]
	return read[0], read[1], read[2]
}

// BenchmarkCrowd puts 200 agents on a Backend that admits 100 requests a minute.
// The baseline is the same crowd, at the same time, asking a second such Backend itself.
func BenchmarkCrowd(b *testing.B) {
	history := demo.Generate(time.Now(), 400, 162, 1)
	services, direct := rig.NewServices(b, history, demo.Options{RateLimit: 100}), demo.New(history, demo.Options{RateLimit: 100}).Backend()
	var refused, stale, partial atomic.Int64
	var partialTools sync.Map
	services.Backend.Inject(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		if service.ServeHTTP(w, r); w.Header().Get("Retry-After") != "" {
			refused.Add(1)
		}
	})
	h := newHost(b, services.Env()...)
	h = h.with("MCP_STATE_DIR=" + h.home + "/state")
	p := h.serve("--transport", "http")
	store := rig.Must(state.Open(state.Config{Dir: h.home + "/state"}))(b)
	defer store.Close()
	clients := make([]rig.Client, agents)
	for i := range clients {
		token, _, err := store.MintToken(b.Context(), fmt.Sprint("agent-", i), policy.Reader, 0)
		clients[i] = rig.Client{T: b, URL: p.url + "/mcp", Token: rig.Must(token, err)(b), Transport: new(http.Transport)}
	}

	var baseline sync.WaitGroup
	baseline.Go(func() {
		percent, _ := crowd(func(_ int, random *rand.Rand) bool {
			_, _, uri := mixedRead(history, random)
			w := httptest.NewRecorder()
			direct.ServeHTTP(w, httptest.NewRequest(http.MethodGet, uri, nil))
			return w.Code == http.StatusOK
		})
		b.ReportMetric(percent, "baseline-answered-%")
	})
	percent, p99 := crowd(func(agent int, random *rand.Rand) bool {
		name, arguments, _ := mixedRead(history, random)
		doc := clients[agent].Call(name, arguments)
		if doc.Get("stale") == "true" {
			stale.Add(1)
		}
		if doc.Get("complete") == "false" {
			partial.Add(1)
			partialTools.Store(name, true)
		}
		if doc.Get("as_of") == "" {
			b.Logf("%s %s: %s", name, arguments, doc.Raw)
		}
		return doc.Get("as_of") != ""
	})
	baseline.Wait()
	for name := range partialTools.Range {
		b.Log("some answers were incomplete:", name)
	}
	b.ReportMetric(percent, "answered-%")
	b.ReportMetric(float64(stale.Load()), "stale")
	b.ReportMetric(float64(partial.Load()), "incomplete")
	b.ReportMetric(float64(refused.Load()), "429s")
	b.ReportMetric(p99.Seconds()*1000, "p99-ms")
	b.ReportMetric(mebibytes(b, p.Process.Pid, "VmHWM"), "peak-MiB")
	b.ReportMetric(0, "ns/op")
}
