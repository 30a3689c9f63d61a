package tools_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github-backup-mcp/gateway"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/policy"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/demo"
)

// untilComplete repeats a call while it says that it can get further. On a
// slow machine, any call may run out of time.
func untilComplete(t *testing.T, r *rig.Rig, name, arguments string) rig.Doc {
	t.Helper()
	doc := r.Call(name, arguments)
	for calls := 1; calls < 20 && strings.Contains(doc.Get("warnings"), "call again"); calls++ {
		doc = r.Call(name, arguments)
	}
	return doc.Want("complete", "true")
}

func spent(t *testing.T, r *rig.Rig, what string, most int) {
	t.Helper()
	requests := r.Backend.Requests()
	if t.Logf("%s: %d requests", what, len(requests)); len(requests) > most {
		t.Errorf("%s: want at most %d requests, got %q", what, most, requests)
	}
}

func TestRequestsColdWarmAndAfterARun(t *testing.T) {
	h := demo.Generate(time.Now(), 400, 162, 1)
	for name, arguments := range map[string]string{auditTool: "", reposTool: "", diagnoseTool: "", historyTool: `{"repo_name":"org-0/repo-000"}`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Options{History: h, Demo: demo.Options{RateLimit: 100}, Upstream: noSidecar})
			untilComplete(t, r, name, arguments)
			spent(t, r, "cold", 60)
			r.Call(name, arguments).Want("complete", "true")
			spent(t, r, "warm", 3)
			r.Update(func(h *demo.History) {
				h.AddRun(time.Now(), 162, demo.Attempt{Repo: "org-0/repo-000", Error: "Clone repo-000: exit status 128"}, demo.Attempt{Repo: "org-1/repo-001", Size: 5})
			})
			r.Call(name, arguments).Want("complete", "true").Says(map[string]string{
				auditTool: "findings.*.kind", reposTool: "repositories.0.last_status", diagnoseTool: "failures.0.error_logs", historyTool: "attempts.0.status",
			}[name], "fail")
			spent(t, r, "after a run", 6)
		})
	}
}

// The list of repositories is of least help when no newest archive is the largest.
func TestRequestsWhenSizesFall(t *testing.T) {
	t.Parallel()
	h := demo.Generate(time.Now(), 400, 162, 1)
	for i := range h.Results {
		h.Results[i].ArchiveSizeBytes = 1e6 - int64(i)
	}
	r := rig.New(t, rig.Options{History: h})
	r.Call(auditTool, "").Want("complete", "false").Says("checks_skipped", "shrunk").Says("warnings", "call again")
	spent(t, r, "cold", 60)
	untilComplete(t, r, auditTool, "")
	spent(t, r, "the rest", 60)
	r.Call(auditTool, "")
	spent(t, r, "warm", 3)
}

func TestTenTimesTheHistory(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{History: demo.Generate(time.Now(), 4000, 162, 1), Demo: demo.Options{RateLimit: 100}, Upstream: func(c *upstream.Config) {
		c.CacheTTL, c.MaxStale = 5*time.Second, time.Hour
	}})
	const arguments = `{"repo_name":"org-0/repo-000","limit":1}`
	r.Call(historyTool, `{"repo_name":"org-0/long-gone"}`).Want("complete", "false", "attempts", "[]").Says("warnings", "of 4000 runs", "call again")
	spent(t, r, "call 1", 60)
	for call, before := 2, 0; ; call++ {
		doc := r.Call(historyTool, arguments)
		spent(t, r, "call "+strconv.Itoa(call), 60)
		if doc.Get("complete") == "true" {
			break
		}
		attempts, _ := strconv.Atoi(doc.Get("total_attempts"))
		if attempts < before || call == 20 {
			t.Fatalf("call %d has %d attempts after %d: %s", call, attempts, before, doc.Raw)
		}
		before = attempts
	}
	r.Call("list_backup_runs", "").Absent("error") // the scan has left room for others
}

func TestConcurrentCallersShareOneScan(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{History: demo.Generate(time.Now(), 400, 162, 1), Upstream: func(c *upstream.Config) { c.CacheTTL = time.Hour }})
	var callers sync.WaitGroup
	for range 200 {
		callers.Go(func() {
			r.Call(reposTool, `{"limit":1}`).Want("repositories.0.full_name", "org-0/repo-000").Absent("error")
		})
	}
	callers.Wait()
	first := untilComplete(t, r, reposTool, "")
	spent(t, r, "200 callers", 10)
	r.Call(reposTool, "").Want("as_of", first.Get("as_of"))
	spent(t, r, "within the cache's time", 0)
}

func TestACallerThatLeavesSpoilsNoOther(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{History: healthy()})
	ctx, leave := context.WithCancel(t.Context())
	left := make(chan struct{})
	r.Backend.Inject(func(w http.ResponseWriter, req *http.Request, service http.Handler) {
		leave()
		<-left
		service.ServeHTTP(w, req)
	})
	_, failed := r.Gateway.Call(ctx, rig.Agent, reposTool, nil)
	if close(left); !failed {
		t.Error("a cancelled call did not fail")
	}
	r.Call(reposTool, "").Want("complete", "true", "repositories.#", "3")
}

func TestAFindingThatCrossesTheCursorIsNotLost(t *testing.T) {
	h, attempts := new(demo.History), []demo.Attempt{}
	for i := range 12 {
		attempts = append(attempts, demo.Attempt{Repo: fmt.Sprintf("o/r%02d", i), Size: 1})
	}
	h.AddRun(time.Now().Add(-3*time.Hour), 12, attempts...)
	for i := range attempts {
		attempts[i].Error = "Clone x: exit status 128"
	}
	h.AddRun(time.Now().Add(-2*time.Hour), 12, attempts...)
	h.AddRun(time.Now().Add(-time.Hour), 12, attempts...)
	r := rig.New(t, rig.Options{History: h, Upstream: noSidecar, Gateway: func(c *gateway.Config) { c.MaxResultBytes = 3000 }})
	next := rig.With("", "cursor", r.Call(auditTool, "").Want("findings.0.severity", "high").Get("next_cursor"))
	r.Call(auditTool, next).Absent("warnings").Lacks("o/r00")
	r.Update(func(h *demo.History) { h.AddRun(time.Now(), 12, attempts[11]) })
	r.Call(auditTool, next).Want("findings.0.repository", "o/r11", "findings.0.severity", "critical").Says("warnings", "starts again")
}

func TestAGreedyCallerLeavesOthersTheirShare(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{Demo: demo.Options{RateLimit: 100}, Upstream: func(c *upstream.Config) { c.RateLimit, c.CacheTTL = 90, time.Millisecond }})
	greedy := policy.Caller{ID: "token:greedy", Role: policy.Reader}
	r.CallAs(greedy, "get_system_health", "").Want("status", "HEALTHY")
	for i := range 150 {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		_, refused := r.Gateway.Call(ctx, greedy, "get_backup_metrics", fmt.Appendf(nil, `{"days":%d}`, i+1))
		if cancel(); refused {
			break
		} else if i == 149 {
			t.Fatal("the greedy caller was never held back")
		}
	}
	r.Call("list_backup_runs", `{"limit":3}`).Want("complete", "true").Absent("stale")
	r.Call("get_system_health", "").Want("status", "HEALTHY")
	r.CallAs(greedy, "get_system_health", "").Want("status", "HEALTHY")
}

func TestSizesComeFromTheStore(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{Worker: &demo.WorkerOptions{Start: time.Now().Add(-17 * time.Hour)}})
	for i := range 8 { // each ends smaller than it began, so the Backend's list does not have its size
		repo := fmt.Sprint("acme/r", i)
		r.Steps("create " + repo)
		for _, lines := range []int{8, 6} {
			var content strings.Builder
			for range lines {
				content.WriteString(rand.Text())
			}
			if err := r.Worker.SetFiles(repo, demo.File{Path: "data", Content: content.String()}); err != nil {
				t.Fatal(err)
			}
			r.Steps("run")
			r.Worker.Advance(time.Hour)
		}
	}
	r.Steps(slices.Repeat([]string{"run"}, 31)...)
	r.Call(auditTool, "").Want("verdict", "ok")
	if requests := strings.Join(r.Backend.Requests(), "\n"); strings.Contains(requests, "/api/backups/") {
		t.Errorf("want no run's details read, got %s", requests)
	}
}
