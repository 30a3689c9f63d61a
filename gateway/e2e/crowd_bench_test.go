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
	agents  = 1000
	pause   = 2 * time.Second
	lapTime = time.Minute
	maxLaps = 10
)

// crowd has each agent read every pause for one lap, and returns the share of reads that
// were answered and the 99th percentile of their time.
func crowd(lap int, read func(agent int, random *rand.Rand) bool) (percent float64, p99 time.Duration) {
	var (
		running  sync.WaitGroup
		answered atomic.Int64
		reads    = int(lapTime / pause)
		times    = make([]time.Duration, agents*reads)
		began    = time.Now()
	)
	for agent := range agents {
		running.Go(func() {
			random := rand.New(rand.NewPCG(uint64(lap), uint64(agent)))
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

// BenchmarkCrowd puts 1,000 agents on a cold gateway, whose Backend admits 100 requests
// a minute. It goes on for one lap after the first with under 1% of answers incomplete.
// The baseline is the same crowd, at the same time, asking a second such Backend itself.
func BenchmarkCrowd(b *testing.B) {
	history := demo.Generate(time.Now(), 400, 162, 1)
	services, direct := rig.NewServices(b, history, demo.Options{RateLimit: 100}), demo.New(history, demo.Options{RateLimit: 100}).Backend()
	var refused, stale, partial atomic.Int64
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
		percent, _ := crowd(0, func(_ int, random *rand.Rand) bool {
			_, _, uri := mixedRead(history, random)
			w := httptest.NewRecorder()
			direct.ServeHTTP(w, httptest.NewRequest(http.MethodGet, uri, nil))
			return w.Code == http.StatusOK
		})
		b.ReportMetric(percent, "baseline-answered-%")
	})
	began, least := time.Now(), 100.0
	var wholeAudit sync.Once
	for lap, warm := 0, false; ; lap++ {
		percent, p99 := crowd(lap, func(agent int, random *rand.Rand) bool {
			name, arguments, _ := mixedRead(history, random)
			doc := clients[agent].Call(name, arguments)
			if doc.Get("stale") == "true" {
				stale.Add(1)
			}
			switch complete := doc.Get("complete"); {
			case complete == "":
				b.Logf("%s %s: %s", name, arguments, doc.Raw)
				return false
			case complete == "false":
				partial.Add(1)
			case name == "audit_backup_coverage":
				wholeAudit.Do(func() { b.ReportMetric(time.Since(began).Seconds(), "whole-audit-s") })
			}
			return true
		})
		least = min(least, percent)
		incomplete := 100 * float64(partial.Swap(0)) / float64(agents*lapTime/pause)
		b.Logf("minute %d: %.2f%% answered, %.2f%% incomplete, %d stale, p99 %v", lap+1, percent, incomplete, stale.Swap(0), p99.Round(time.Millisecond))
		if warm || lap+1 == maxLaps {
			b.ReportMetric(float64(lap+1), "minutes")
			b.ReportMetric(incomplete, "last-incomplete-%")
			b.ReportMetric(p99.Seconds()*1000, "last-p99-ms")
			break
		}
		warm = incomplete < 1
	}
	baseline.Wait()
	b.ReportMetric(least, "least-answered-%")
	b.ReportMetric(float64(refused.Load()), "429s")
	b.ReportMetric(mebibytes(b, p.Process.Pid, "VmHWM"), "peak-MiB")
	b.ReportMetric(0, "ns/op")
}
