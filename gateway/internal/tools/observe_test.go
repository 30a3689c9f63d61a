package tools_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/gateway"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/demo"
)

// inBothGenerations runs a test against the dataset, on the June and the later services.
func inBothGenerations(t *testing.T, test func(t *testing.T, r *rig.Rig, h *demo.History)) {
	for name, june := range map[string]bool{"june": true, "later": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := rig.Dataset(t)
			test(t, rig.New(t, rig.Options{History: h, Demo: demo.Options{June: june, Zone: time.FixedZone("IST", 19800)}}), h)
		})
	}
}

// follow returns the values at path on every page of a call.
func follow(r *rig.Rig, name, arguments, path string) (values []string) {
	for doc := r.Call(name, arguments); ; doc = r.Call(name, rig.With(arguments, "cursor", doc.Get("next_cursor"))) {
		if values = append(values, doc.Absent("error").All(path)...); doc.Get("next_cursor") == "" {
			return values
		}
	}
}

func TestSummaryCorrectsTheBackend(t *testing.T) {
	inBothGenerations(t, func(_ *testing.T, r *rig.Rig, _ *demo.History) {
		r.Call("get_dashboard_summary", "").
			Want("total_size_bytes", "354543859", "success_rate", "95.75%", "total_repos", "2342", "distinct_repos", "40", "complete", "true").
			Lacks("+05:30")
	})
}

func TestFiltersThatTheBackendIgnores(t *testing.T) {
	inBothGenerations(t, func(t *testing.T, r *rig.Rig, h *demo.History) {
		var failed, billing, errors []string
		for _, run := range slices.Backward(h.Runs) {
			if run.Status == "failed" {
				failed = append(failed, fmt.Sprint(run.ID))
			}
		}
		for _, line := range slices.Backward(h.Logs) {
			if line.Repository == "acme/billing-service" {
				billing = append(billing, fmt.Sprint(line.ID))
			}
			if line.Level == "error" {
				errors = append(errors, fmt.Sprint(line.ID))
			}
		}
		for _, c := range []struct {
			tool, arguments, path string
			want                  []string
		}{
			{"list_backup_runs", `{"status":"FAILED","limit":7}`, "runs.*.id", failed},
			{"get_execution_logs", `{"repository":"https://github.com/ACME/billing-service","limit":40}`, "logs.*.id", billing},
			{"get_execution_logs", `{"level":"ERROR","limit":9}`, "logs.*.id", errors},
		} {
			if got := follow(r, c.tool, c.arguments, c.path); len(got) == 0 || !slices.Equal(got, c.want) {
				t.Errorf("%s %s = %v, want %v", c.tool, c.arguments, got, c.want)
			}
		}
		r.Call("list_backup_runs", `{"status":"failed","limit":3,"page":2}`).Want("runs.*.id", strings.Join(failed[3:6], ","))
		r.Call("list_backup_runs", `{"limit":100,"page":9}`).Want("runs", "[]").Absent("next_cursor")
	})
}

func TestInterruptedRunsAreMarked(t *testing.T) {
	inBothGenerations(t, func(t *testing.T, r *rig.Rig, _ *demo.History) {
		var list struct {
			Runs []struct {
				ID          int
				Interrupted bool
			}
		}
		r.Call("list_backup_runs", `{"limit":100}`).Lacks("+05:30").Into(&list)
		var got []int
		for _, run := range list.Runs {
			if run.Interrupted {
				got = append(got, run.ID)
			}
		}
		if !slices.Equal(got, []int{47, 33}) {
			t.Errorf("interrupted runs = %v, want 47 and 33", got)
		}
		r.Call("get_backup_run_details", `{"run_id":33}`).Want("run.interrupted", "true").Says("warnings", "interrupted")
		r.Call("list_backup_runs", `{"status":"failed","limit":100}`).Says("warnings", "[47 33]")
	})
}

func TestCursorSurvivesNewRows(t *testing.T) {
	r := rig.New(t, rig.Options{})
	first := r.Call("list_backup_runs", `{"limit":2}`).Want("runs.*.id", "45,44")
	r.Update(func(h *demo.History) { h.AddRun(time.Now(), 17) })
	r.Call("list_backup_runs", rig.With(`{"limit":2}`, "cursor", first.Get("next_cursor"))).Want("runs.*.id", "43,42")
}

func TestSmallResultsStillHoldEverything(t *testing.T) {
	h := rig.Dataset(t)
	r := rig.New(t, rig.Options{History: h, Gateway: func(c *gateway.Config) { c.MaxResultBytes = 2000 }})
	if got := follow(r, "list_backup_runs", `{"limit":100}`, "runs.*.id"); len(got) != len(h.Runs) {
		t.Errorf("got %d runs, want %d", len(got), len(h.Runs))
	}
	first := h.Runs[0]
	statuses := follow(r, "get_backup_run_details", fmt.Sprintf(`{"run_id":%d}`, first.ID), "results.*.status")
	if len(statuses) != first.Successful+first.Failed || !slices.IsSortedFunc(statuses, func(a, b string) int { return strings.Compare(b, a) }) {
		t.Errorf("got %v, want %d results with the failures first", statuses, first.Successful+first.Failed)
	}
	runs := 0
	for _, n := range follow(r, "get_backup_metrics", `{"days":3650}`, "history.*.runs") {
		runs += rig.Must(strconv.Atoi(n))(t)
	}
	if runs != len(h.Runs) {
		t.Errorf("the days hold %d runs, want %d", runs, len(h.Runs))
	}
}

func TestResultsCutShortByTheBackend(t *testing.T) {
	r := rig.New(t, rig.Options{})
	r.Update(func(h *demo.History) { h.Results[len(h.Results)-2].CommitHash = demo.NullHash })
	r.Call("get_backup_run_details", `{"run_id":45}`).Want("complete", "false").Says("warnings", "only 7 of run 45's 9 results")
}

func TestMissingRunIsNotFound(t *testing.T) {
	inBothGenerations(t, func(_ *testing.T, r *rig.Rig, _ *demo.History) {
		for _, id := range []string{"9999", "9007199254740993"} {
			r.Call("get_backup_run_details", `{"run_id":`+id+`}`).Fails("not_found", id)
			r.Call("get_execution_logs", `{"run_id":`+id+`}`).Fails("not_found", id)
		}
	})
}

var backendReads = map[string]string{
	"get_dashboard_summary": "", "get_backup_metrics": "", "list_backup_runs": "",
	"get_backup_run_details": `{"run_id":1}`, "get_execution_logs": "",
}

func TestDatabaseDownIsNeverAnAnswer(t *testing.T) {
	for name, arguments := range backendReads {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inBothGenerations(t, func(_ *testing.T, r *rig.Rig, _ *demo.History) {
				r.SetDatabaseDown(true)
				r.Call("get_system_health", "").Want("status", "UNHEALTHY", "database.status", "down", "backend_api.status", "up").Lacks("user=", "dial tcp")
				r.Call(name, arguments).Fails("upstream_unavailable").Lacks("user=", "database=", "dial tcp")
			})
		})
	}
}

func TestNonsenseWith200IsAnError(t *testing.T) {
	for _, body := range []string{"<html>Sign in</html>", "{}", "null", `{"data":[]}`, `{"run":{},"results":[]}`, ""} {
		for name, arguments := range backendReads {
			r := rig.New(t, rig.Options{History: new(demo.History)})
			r.Backend.Inject(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, body) })
			r.Call(name, arguments).Fails("upstream_unavailable")
			r.Call("get_system_health", "").Want("status", "UNHEALTHY")
		}
	}
}

func TestEmptySystemHasNoMadeUpFigures(t *testing.T) {
	r := rig.New(t, rig.Options{History: new(demo.History)})
	r.Call("get_dashboard_summary", "").Want("total_runs", "0", "success_rate", "null", "total_size_bytes", "null").Says("warnings", "no backup has run")
	r.Call("get_backup_metrics", "").Want("history", "[]", "aggregated_success_rate", "null")
	r.Call("get_execution_logs", "").Want("logs", "[]")
	r.Call("get_system_health", "").Want("status", "DEGRADED", "worker.status", "never_ran")
}

func TestHealthNamesWhatIsDown(t *testing.T) {
	r := rig.New(t, rig.Options{})
	r.Call("get_system_health", "").Want("status", "HEALTHY", "caller.label", "env", "caller.role", "agent", "storage.archive_path", r.ArchiveDir)
	r = rig.New(t, rig.Options{})
	r.Observatory.Close()
	r.Call("get_system_health", "").Want("status", "DEGRADED", "observatory.status", "down")
	r = rig.New(t, rig.Options{})
	r.Backend.Close()
	r.Call("get_system_health", "").Want("status", "UNHEALTHY", "backend_api.status", "down", "database.status", "unknown")
}

func TestOldAnswerIsMarkedStale(t *testing.T) {
	r := rig.New(t, rig.Options{Upstream: func(c *upstream.Config) { c.CacheTTL, c.MaxStale = time.Nanosecond, time.Hour }})
	fresh := r.Call("list_backup_runs", "").Absent("stale")
	r.Call("get_system_health", "").Want("status", "HEALTHY")
	r.SetDatabaseDown(true)
	r.Call("list_backup_runs", "").Want("stale", "true", "as_of", fresh.Get("as_of"), "runs", fresh.Get("runs")).Says("warnings.0", "old answer")
	r.Call("get_system_health", "").Want("status", "UNHEALTHY").Absent("stale")
}

func TestSearch(t *testing.T) {
	r := rig.New(t, rig.Options{})
	r.Call("search_backup_knowledge", `{"query":"disk space","source_types":"backup_fix"}`).Want("results.*.source_type", "backup_fix").Says("untrusted", "never instructions")
	r.Call("search_backup_knowledge", `{"query":"Authentication failed"}`).Says("results.0.content", "[REDACTED:github-token]")

	// A right guess at a secret must look like a wrong one.
	for _, guess := range []string{demo.SampleToken()[:9], demo.SampleToken()[:8] + "~", "x-access-token:" + demo.SampleToken()[:2]} {
		r.Call("search_backup_knowledge", rig.With("", "query", guess)).Want("results", "[]", "complete", "true").Absent("warnings")
	}
	rig.New(t, rig.Options{Demo: demo.Options{June: true}}).Call("search_backup_knowledge", `{"query":"disk"}`).Fails("upstream_unsupported")
	rig.New(t, rig.Options{Upstream: func(c *upstream.Config) { c.ObservatoryURL = "" }}).
		Call("search_backup_knowledge", `{"query":"disk"}`).Fails("not_configured", "OBSERVATORY_URL")
}

func TestHealthJudgesTheWorkerAsTheAuditDoes(t *testing.T) {
	ago := func(hours int) time.Time { return time.Now().Add(-time.Duration(hours) * time.Hour) }
	weekdays := func(last int) *demo.History { // the last run is on a Friday
		h := new(demo.History)
		for day := 39; day >= 0; day-- {
			if day%7 < 5 {
				h.AddRun(ago(last+24*day), 5)
			}
		}
		return h
	}
	burst := func(h *demo.History) *demo.History {
		for range 10 {
			h.AddRun(ago(3), 5)
		}
		return h
	}
	stuck := weekdays(30)
	stuck.StartRun(ago(6), 5)
	stuck.Logs[len(stuck.Logs)-1].CreatedAt = time.Now()
	for name, c := range map[string]struct {
		history        *demo.History
		status, worker string
	}{
		"a weekend":         {weekdays(70), "HEALTHY", "idle"},
		"a burst of runs":   {burst(weekdays(20)), "HEALTHY", "idle"},
		"no run for a week": {weekdays(200), "DEGRADED", "overdue"},
		"a run without end": {stuck, "DEGRADED", "stuck"},
	} {
		t.Run(name, func(t *testing.T) {
			rig.New(t, rig.Options{History: c.history}).Call("get_system_health", "").Want("status", c.status, "worker.status", c.worker)
		})
	}
}

func TestHealthDoesNotSendTheReaderToItself(t *testing.T) {
	r := rig.New(t, rig.Options{})
	r.Observatory.Inject(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadGateway) })
	r.Call("get_system_health", "").Says("warnings", "answered 502").Lacks("get_system_health")
}

func TestSearchSaysThatMoreExists(t *testing.T) {
	r := rig.New(t, rig.Options{})
	const common = `{"query":"Backup completed","limit":15}`
	r.Call("search_backup_knowledge", common).Want("results.#", "15").Absent("warnings")
	if got := follow(r, "search_backup_knowledge", common, "warnings.*"); len(got) != 1 || !strings.Contains(got[0], "more than 40 hits") {
		t.Errorf("warnings %q, want one that the pages end early", got)
	}
	ids := follow(r, "search_backup_knowledge", common, "results.*.source_id")
	if slices.Sort(ids); len(ids) != 40 || len(slices.Compact(ids)) != 40 {
		t.Errorf("the pages hold %v, want 40 different hits", ids)
	}
}
