package tools_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/gateway"
	"github-backup-mcp/gateway/internal/coverage"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/demo"
)

const (
	auditTool    = "audit_backup_coverage"
	diagnoseTool = "diagnose_backup_failure"
	historyTool  = "get_repository_history"
	reposTool    = "list_tracked_repositories"
)

func noSidecar(c *upstream.Config) { c.SidecarURL = "" }

// findingsOf returns an audit's findings, each as "kind repository run".
func findingsOf(doc rig.Doc) string {
	var audit struct{ Findings []coverage.Finding }
	doc.Into(&audit)
	var found []string
	for _, f := range audit.Findings {
		found = append(found, strings.Join(strings.Fields(fmt.Sprint(f.Kind, " ", f.Repository, " ", f.RunID)), " "))
	}
	slices.Sort(found)
	return strings.Join(found, "\n")
}

const datasetFindings = `failing acme/billing-service 59
failing acme/search-indexer 59
failing globex/mobile-app 59
name_collision acme/docs 0
name_collision globex/docs 0
never_backed_up globex/retired-portal 53
oversized_skipped acme/video-assets 25
repo_count_dropped 54
run_interrupted 33
run_interrupted 47
shrunk acme/design-assets 31`

// healthy returns four daily runs over o/a, o/b and o/c, with nothing wrong.
func healthy() *demo.History {
	h := new(demo.History)
	for day := range 4 {
		attempts := []demo.Attempt{{Repo: "o/a", Size: 100}, {Repo: "o/b", Size: int64(200 - day)}, {Repo: "o/c", Size: 300}}
		h.AddRun(time.Now().Add(time.Duration(day-3)*24*time.Hour-time.Hour), 3, attempts[:max(3-day, 2)]...)
	}
	return h
}

// failRoute makes the Backend refuse one path, at once.
func failRoute(r *rig.Rig, path string) {
	r.Backend.Inject(func(w http.ResponseWriter, req *http.Request, service http.Handler) {
		if req.URL.Path == path {
			http.Error(w, "no", http.StatusNotImplemented)
		} else {
			service.ServeHTTP(w, req)
		}
	})
}

func TestAuditOfTheDataset(t *testing.T) {
	damage := map[string]func(*demo.History){
		"whole": func(*demo.History) {},
		"reworded": func(h *demo.History) {
			words := strings.NewReplacer("Backup completed and pushed", "Stored", "Backup failed", "Gave up", "Skipping oversized archive for", "Too large to keep:")
			for i := range h.Logs {
				h.Logs[i].Message = words.Replace(h.Logs[i].Message)
			}
		},
		"pruned": func(h *demo.History) { h.Logs = h.Logs[1200:] },
	}
	for name, edit := range damage {
		for _, june := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " june=", june), func(t *testing.T) {
				t.Parallel()
				h := rig.Dataset(t)
				edit(h)
				r := rig.New(t, rig.Options{History: h, Demo: demo.Options{June: june, Zone: time.FixedZone("IST", 19800)}, Upstream: noSidecar})
				doc := untilComplete(t, r, auditTool, "").
					Want("verdict", "at_risk", "repositories_checked", "40", "checks_skipped.#", "1", "findings.10.severity", "low").
					Says("checks_skipped.0", "archive_missing", "SIDECAR_URL").Says("findings.*.evidence", "82.4 MB", "9.2 MB").Lacks("+05:30")
				if got := findingsOf(doc); got != datasetFindings {
					t.Errorf("findings:\n%s\nwant:\n%s", got, datasetFindings)
				}
			})
		}
	}
}

func TestRepositoriesShowTheNewestAttempt(t *testing.T) {
	inBothGenerations(t, func(t *testing.T, r *rig.Rig, _ *demo.History) {
		doc := untilComplete(t, r, reposTool, "").Want("repositories.#", "40").Absent("next_cursor").Lacks("+05:30", "is_private")
		names := doc.All("repositories.*.full_name")
		for name, want := range map[string][2]string{
			"acme/billing-service":  {"failed", "3765360"},
			"acme/ml-datasets":      {"completed", "12816300"},
			"acme/design-assets":    {"completed", "9337742"},
			"acme/video-assets":     {"oversized", "87948000"},
			"globex/retired-portal": {"failed", ""},
		} {
			at := fmt.Sprint("repositories.", slices.Index(names, name), ".")
			doc.Want(at+"last_status", want[0], at+"url", "https://github.com/"+name)
			if want[1] == "" {
				doc.Absent(at+"archive_size_bytes", at+"last_backed_up")
			} else {
				doc.Want(at+"archive_size_bytes", want[1]).Says(at+"last_backed_up", "Z")
			}
		}
		r.Call(reposTool, `{"page":2,"limit":30}`).Want("repositories.#", "10", "repositories.0.full_name", names[30])
		r.Call(reposTool, `{"page":9}`).Want("repositories", "[]")
	})
}

func TestOneRepositorysHistory(t *testing.T) {
	inBothGenerations(t, func(t *testing.T, r *rig.Rig, h *demo.History) {
		var runs, sizes []string
		for _, result := range slices.Backward(h.Results) {
			if result.RepoFullName == "acme/monolith" {
				runs, sizes = append(runs, fmt.Sprint(result.RunID)), append(sizes, fmt.Sprint(result.ArchiveSizeBytes))
			}
		}
		untilComplete(t, r, historyTool, `{"repo_name":"https://github.com/ACME/Monolith","limit":100}`).
			Want("attempts.*.run_id", strings.Join(runs, ","), "attempts.*.archive_size_bytes", strings.Join(sizes, ","), "failure_streak", "0", "fixes.*.id", "4,1").Lacks("+05:30")
		r.Call(historyTool, `{"repo_name":"retired-portal"}`).Want("failure_streak", "2", "fixes", "[]").Says("attempts.0.error_message", "Repository not found")
		r.Call(historyTool, `{"repo_name":"acme/video-assets","limit":1}`).Want("attempts.0.status", "oversized", "complete", "true")
		r.Call(historyTool, `{"repo_name":"docs"}`).Fails("invalid_argument", "acme/docs", "globex/docs")
		r.Call(historyTool, `{"repo_name":"acme/firmware"}`).Fails("not_found", "globex/firmware")
	})
}

func TestHistoryCursorsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	h := rig.Dataset(t)
	roomy := rig.New(t, rig.Options{History: h})
	tight := rig.New(t, rig.Options{History: h, Gateway: func(c *gateway.Config) { c.MaxResultBytes = 4000 }})
	for _, c := range [][3]string{
		{reposTool, "", "repositories.*.full_name"},
		{historyTool, `{"repo_name":"acme/docs","limit":100}`, "attempts.*.run_id"},
		{auditTool, "", "findings.*.evidence"},
		{diagnoseTool, `{"run_id":38}`, "failures.*.repository"},
	} {
		want := untilComplete(t, roomy, c[0], c[1]).Absent("next_cursor").All(c[2])
		if got := follow(tight, c[0], c[1], c[2]); !slices.Equal(got, want) || tight.Call(c[0], c[1]).Get("next_cursor") == "" {
			t.Errorf("%s in pages gave %q, want %q in more than one", c[0], got, want)
		}
	}

	r := rig.New(t, rig.Options{History: healthy()})
	arguments := `{"repo_name":"o/a","limit":2}`
	attempts, repos := r.Call(historyTool, arguments).Want("attempts.*.run_id", "4,3"), r.Call(reposTool, `{"limit":2}`)
	r.Update(func(h *demo.History) {
		h.AddRun(time.Now(), 4, demo.Attempt{Repo: "o/a", Size: 100}, demo.Attempt{Repo: "a/new", Size: 1})
	})
	r.Call(historyTool, rig.With(arguments, "cursor", attempts.Get("next_cursor"))).Want("attempts.*.run_id", "2,1").Absent("next_cursor")
	r.Call(reposTool, rig.With(`{"limit":2}`, "cursor", repos.Get("next_cursor"))).Want("repositories.*.full_name", "o/c")
}

func TestVerdictIsOKOnlyOnWholeData(t *testing.T) {
	t.Parallel()
	lines := func(keep func(openapi.Log) bool) func(*rig.Rig) {
		return func(r *rig.Rig) {
			r.Update(func(h *demo.History) {
				h.Logs = slices.DeleteFunc(h.Logs, func(l openapi.Log) bool { return !keep(l) })
			})
		}
	}
	nullHash := func(r *rig.Rig) {
		r.Update(func(h *demo.History) { h.Results[len(h.Results)-1].CommitHash = demo.NullHash })
	}
	for name, c := range map[string]struct {
		damage        func(*rig.Rig)
		verdict, says string
	}{
		"nothing":        {func(*rig.Rig) {}, "ok", ""},
		"old log gone":   {lines(func(l openapi.Log) bool { return *l.RunID > 2 }), "ok", ""},
		"all log gone":   {lines(func(openapi.Log) bool { return false }), "unknown", "oversized"},
		"only last line": {lines(func(l openapi.Log) bool { return *l.RunID == 4 && strings.HasPrefix(l.Message, "Backup complete:") }), "unknown", "oversized"},
		"log fails":      {func(r *rig.Rig) { failRoute(r, "/api/logs") }, "unknown", "log could not be read"},
		"repos fails":    {func(r *rig.Rig) { failRoute(r, "/api/repos") }, "unknown", "list of repositories"},
		"details fail":   {func(r *rig.Rig) { failRoute(r, "/api/backups/4") }, "unknown", "o/b"},
		"null hash":      {nullHash, "unknown", "o/b"},
		"null hash and no line": {func(r *rig.Rig) {
			nullHash(r)
			lines(func(l openapi.Log) bool { return l.Repository == "" })(r)
		}, "unknown", "run 4"},
		"counted but never named": {func(r *rig.Rig) { r.Update(func(h *demo.History) { h.AddRun(time.Now(), 5) }) }, "unknown", "name only 3"},
		"not yet reached":         {func(r *rig.Rig) { r.Update(func(h *demo.History) { h.StartRun(time.Now(), 5) }) }, "unknown", "name only 3"},
		"the first run is under way": {func(r *rig.Rig) {
			r.Update(func(h *demo.History) {
				*h = demo.History{}
				h.StartRun(time.Now(), 40, demo.Attempt{Repo: "o/a", Size: 1})
			})
		}, "unknown", "counted 40"},
		"warning in new words": {func(r *rig.Rig) {
			r.Update(func(h *demo.History) {
				h.AddRun(time.Now(), 3, demo.Attempt{Repo: "o/c", Oversized: true})
				h.Logs[len(h.Logs)-2].Message = "Left out"
			})
		}, "unknown", "o/c"},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, rig.Options{History: healthy(), Upstream: noSidecar})
			c.damage(r)
			r.Call(auditTool, "").Want("verdict", c.verdict, "complete", fmt.Sprint(c.verdict == "ok"), "findings", "[]").Says("checks_skipped", c.says)
		})
	}

	r := rig.New(t, rig.Options{History: healthy(), Upstream: noSidecar})
	r.Call(auditTool, `{"verify_archives":true}`).Want("verdict", "unknown").Says("checks_skipped", "archive_corrupt")
	r.Call(auditTool, `{"max_age_hours":1}`).Want("verdict", "at_risk", "findings.*.kind", "no_recent_run")

	for _, status := range []int{http.StatusForbidden, http.StatusNotFound} {
		r = rig.New(t, rig.Options{History: healthy()})
		r.Sidecar.Inject(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { http.Error(w, "no", status) })
		r.Call(auditTool, "").Want("verdict", "unknown").Says("checks_skipped", "archive_missing")
		r.Call("get_system_health", "").Want("status", "DEGRADED", "storage.status", "unknown")
	}
}

func TestANullHashHidesNoFailure(t *testing.T) {
	t.Parallel()
	h := rig.Dataset(t)
	for i, result := range h.Results {
		if result.CommitHash == "" { // as the later worker stores it
			h.Results[i].CommitHash = demo.NullHash
		}
	}
	r := rig.New(t, rig.Options{History: h, Upstream: noSidecar})
	if got := findingsOf(r.Call(auditTool, "")); got != datasetFindings {
		t.Errorf("findings:\n%s\nwant:\n%s", got, datasetFindings)
	}
	r.Call(diagnoseTool, "").Want("failures.*.cause", "network,ssh_key,unknown", "complete", "false").Absent("failures.1.remote_head_readable")
	r.Call(historyTool, `{"repo_name":"globex/retired-portal"}`).Want("failure_streak", "2", "complete", "false").Absent("attempts.*.archive_size_bytes")
}

func TestHistoryWithTheDatabaseDown(t *testing.T) {
	for name, arguments := range map[string]string{auditTool: "", reposTool: "", diagnoseTool: "", historyTool: `{"repo_name":"o/a"}`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Options{History: healthy(), Demo: demo.Options{June: true}})
			r.Call(name, arguments).Absent("error")
			r.SetDatabaseDown(true)
			r.Call(name, arguments).Fails("upstream_unavailable").Lacks("user=", "dial tcp")
		})
	}
}

func TestStaleHistoryIsNeverOK(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{History: healthy(), Upstream: func(c *upstream.Config) {
		c.SidecarURL, c.CacheTTL, c.MaxStale = "", time.Nanosecond, time.Hour
	}})
	first := r.Call(auditTool, "").Want("verdict", "ok").Absent("stale")
	failRoute(r, "/api/backups")
	r.Call(auditTool, "").Want("verdict", "unknown", "stale", "true", "as_of", first.Get("as_of"))
	r.Backend.Inject(nil)
	r.Call(auditTool, "").Want("verdict", "ok").Absent("stale")
}

func TestHistoryOfAnEmptySystem(t *testing.T) {
	r := rig.New(t, rig.Options{History: new(demo.History)})
	r.Call(auditTool, "").Want("verdict", "at_risk", "findings.*.kind", "no_recent_run", "checked", `["runs","files"]`)
	r.Call(reposTool, "").Want("repositories", "[]", "complete", "true")
	r.Call(diagnoseTool, "").Want("run_id", "null", "failures", "[]", "recent_fixes", "[]", "recommended_actions", "[]")
	r.Call(historyTool, `{"repo_name":"o/a"}`).Fails("not_found")
}

func TestAuditOfArchives(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{Gateway: func(c *gateway.Config) { c.MaxResultBytes = 2500 }})
	file := func(name string) string { return filepath.Join(r.ArchiveDir, name+".tar.gz") }
	long := time.Now().Add(-time.Hour)
	for _, err := range []error{os.Remove(file("firmware")), os.Truncate(file("web-frontend"), 200), os.Chtimes(file("web-frontend"), long, long)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	r.Call(auditTool, "").Absent("archives")
	r.Sidecar.Requests()
	r.Call(auditTool, "")
	if got := r.Sidecar.Requests(); len(got) != 1 {
		t.Errorf("the sidecar got %q for a second audit, want one request", got)
	}
	evidence := fmt.Sprint(follow(r, auditTool, "", "findings.*.evidence"))
	if !strings.Contains(evidence, "firmware.tar.gz is not in") || !strings.Contains(evidence, "web-frontend.tar.gz has 200 bytes") {
		t.Errorf("the findings lack one of the two files: %s", evidence)
	}

	r.Sidecar.Inject(func(w http.ResponseWriter, req *http.Request, service http.Handler) {
		if strings.Contains(req.URL.Path, "api-gateway") {
			http.Error(w, "no", http.StatusBadRequest)
		} else {
			service.ServeHTTP(w, req)
		}
	})
	const verify = `{"verify_archives":true}`
	r.Call(auditTool, verify).Want("findings.0.kind", "archive_corrupt", "findings.0.repository", "acme/web-frontend", "complete", "false").Says("checks_skipped", "api-gateway.tar.gz")
	r.Sidecar.Requests()
	outcomes := follow(r, auditTool, verify, "archives.*.outcome")
	if len(outcomes) != 12 || outcomes[2] != "NOT_CHECKED" || outcomes[11] != "CORRUPT" || strings.Count(fmt.Sprint(outcomes), "VALID_") != 10 {
		t.Errorf("outcomes %q, want 10 valid, api-gateway not checked and web-frontend corrupt", outcomes)
	}
	if n := strings.Count(fmt.Sprint(r.Sidecar.Requests()), "/verify"); n != 2 {
		t.Errorf("all pages together verified %d times, want once for each of the 2 archives with no good outcome", n)
	}
}

func TestACancelledAuditLeavesOthersPagesAlone(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{Gateway: func(c *gateway.Config) { c.MaxResultBytes = 2500 }})
	r.Steps("truncate_file web-frontend.tar.gz")
	const verify = `{"verify_archives":true}`
	cursor := r.Call(auditTool, verify).Get("next_cursor")

	ctx, cancel := context.WithCancel(t.Context())
	r.Sidecar.Inject(func(w http.ResponseWriter, req *http.Request, service http.Handler) {
		if strings.HasSuffix(req.URL.Path, "/verify") {
			cancel()
		}
		service.ServeHTTP(w, req)
	})
	r.Gateway.Call(ctx, rig.Agent, auditTool, json.RawMessage(verify))

	var outcomes []string
	for cursor != "" {
		page := r.Call(auditTool, rig.With(verify, "cursor", cursor))
		outcomes, cursor = append(outcomes, page.All("archives.*.outcome")...), page.Get("next_cursor")
	}
	if !slices.Contains(outcomes, "CORRUPT") || slices.Contains(outcomes, "NOT_CHECKED") {
		t.Errorf("the later pages have %q, want CORRUPT and no NOT_CHECKED", outcomes)
	}
}

func TestVerifyingReportsProgress(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{})
	answer := r.Client(r.Token).Post(rig.Message(1, "tools/call", `{"name":"`+auditTool+`","arguments":{"verify_archives":true},"_meta":{"progressToken":"p"}}`))
	for _, want := range []string{"notifications/progress", "verifying Design-System.tar.gz", `"total":13`, "VALID_UNCOMPROMISED"} {
		if !strings.Contains(string(answer.Body), want) {
			t.Errorf("%q is not in %.600s", want, answer.Body)
		}
	}
}

func TestArchiveToolsCompareWithHistory(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{})
	r.Call("inspect_archive_contents", `{"repo_name":"acme/design-assets"}`).Absent("warnings") // though /api/repos shows 48 MB
	r.Call("inspect_archive_contents", `{"repo_name":"globex/docs"}`).Says("warnings", "backed up last: globex/docs").Lacks("bytes, but")
	pack(t, r, "firmware", map[string]string{"README.md": "other"})
	for _, name := range []string{"verify_archive_integrity", "inspect_archive_contents"} {
		r.Call(name, `{"repo_name":"firmware"}`).Says("warnings", "differs from the store's copy")
	}

	const readme = `{"repo_name":"firmware","file_path":"README.md"}`
	failRoute(r, "/api/backups")
	r.Call("extract_backup_file", readme).Want("content", "other").Says("warnings", "could not be compared")
	r.Backend.Inject(func(_ http.ResponseWriter, req *http.Request, _ http.Handler) { <-req.Context().Done() })
	r.Call("extract_backup_file", readme).Want("content", "other").Says("warnings", "could not be compared")
}

func TestARuleCoversARepositoryKnownOnlyFromTheLog(t *testing.T) {
	h := healthy()
	h.AddRun(time.Now(), 4, demo.Attempt{Repo: "secret/a", Oversized: true})
	r := rig.New(t, rig.Options{History: h, Policy: `{version: 1, rules: [{tools: [inspect_archive_contents], args: {repo_name: "secret/*"}, decision: deny}]}`})
	pack(t, r, "a", map[string]string{"f": "classified"})
	pack(t, r, "b", map[string]string{"f": "open"})
	r.Call("inspect_archive_contents", `{"repo_name":"o/a"}`).Fails("forbidden")
	r.Call("inspect_archive_contents", `{"repo_name":"o/b"}`).Absent("error")
	failRoute(r, "/api/logs") // now b.tar.gz could be anyone's
	r.Call("inspect_archive_contents", `{"repo_name":"o/b"}`).Fails("forbidden")
	r.Backend.Inject(nil)
	r.Update(func(h *demo.History) { h.AddRun(time.Now().Add(time.Minute), 5) }) // or that of one without a trace
	r.Call("inspect_archive_contents", `{"repo_name":"o/b"}`).Fails("forbidden")
}
