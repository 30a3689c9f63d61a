package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

// busyHistory is healthy. One repository in a hundred changes before each run,
// and one change in twenty makes its archive a little smaller.
func busyHistory(runs, repos int) *demo.History {
	const gap = 6 * time.Hour
	h, random, sizes := new(demo.History), rand.New(rand.NewPCG(1, 1)), make([]int64, repos)
	for run := range runs {
		var attempts []demo.Attempt
		for i := range sizes {
			switch {
			case run == 0:
				sizes[i] = 1e6 + random.Int64N(20e6)
			case random.IntN(100) > 0:
				continue
			case random.IntN(20) == 0:
				sizes[i] -= 1000
			default:
				sizes[i] += random.Int64N(10_000)
			}
			attempts = append(attempts, demo.Attempt{Repo: fmt.Sprintf("org-%d/repo-%04d", i%3, i), Size: sizes[i]})
		}
		h.AddRun(time.Now().Add(-time.Hour-time.Duration(runs-1-run)*gap), repos, attempts...)
	}
	return h
}

// forHistories runs bench for a quiet and a busy history, on a Backend that admits 100 requests a minute.
func forHistories(b *testing.B, runs, repos int, bench func(*testing.B, *rig.Service, *host)) {
	for _, name := range []string{"quiet", "busy"} {
		b.Run(name, func(b *testing.B) {
			history := demo.Generate(time.Now(), runs, repos, 1)
			if name == "busy" {
				history = busyHistory(runs, repos)
			}
			b.ReportMetric(float64(len(history.Results)), "attempts")
			b.ReportMetric(float64(runs), "baseline-requests") // one for each run's details
			b.ReportMetric(0, "ns/op")
			backend := rig.NewServices(b, history, demo.Options{RateLimit: 100}).Backend
			h := newHost(b, "BACKEND_URL="+backend.URL)
			bench(b, backend, h.with("MCP_STATE_DIR="+h.home+"/state"))
		})
	}
}

// reportRequests reports the requests since it was last called that count against the Backend's rate limit.
func reportRequests(b *testing.B, backend *rig.Service, unit string) {
	b.ReportMetric(float64(strings.Count(strings.Join(backend.Requests(), "\n"), "GET /api/")), unit)
}

// BenchmarkHistoryFromCall audits 1,000 repositories and 400 runs with the call command, twice.
func BenchmarkHistoryFromCall(b *testing.B) {
	forHistories(b, 400, 1000, func(b *testing.B, backend *rig.Service, h *host) {
		for _, try := range []string{"first", "second"} {
			began := time.Now()
			out := rig.Must(h.command(b.Context(), "call", "audit_backup_coverage", "--json").Output())(b)
			rig.Parse(b, out).Want("complete", "true")
			b.ReportMetric(time.Since(began).Seconds(), try+"-s")
			reportRequests(b, backend, try+"-requests")
		}
	})
}

// BenchmarkHistoryOnAServer audits 4,000 repositories and 1,500 runs once a
// second until the answer is complete, and again after the server is killed.
func BenchmarkHistoryOnAServer(b *testing.B) {
	forHistories(b, 1500, 4000, func(b *testing.B, backend *rig.Service, h *host) {
		for _, start := range []string{"first", "second"} {
			p, began := h.serve("--transport", "http"), time.Now()
			client := rig.Client{T: b, URL: p.url + "/mcp", Token: h.token}
			for client.Call("audit_backup_coverage", "").Get("complete") != "true" {
				if time.Sleep(time.Second); time.Since(began) > 10*time.Minute {
					b.Fatalf("the audit is still incomplete: %.2000s", client.Call("audit_backup_coverage", "").Raw)
				}
			}
			b.ReportMetric(time.Since(began).Seconds(), start+"-s")
			b.ReportMetric(mebibytes(b, p.Process.Pid, "VmHWM"), start+"-peak-MiB")
			reportRequests(b, backend, start+"-requests")
			p.stop(syscall.SIGKILL)
		}
	})
}
