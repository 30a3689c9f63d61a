package tools_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/gateway"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/demo"
)

func TestDiagnosisOfTheDataset(t *testing.T) {
	inBothGenerations(t, func(t *testing.T, r *rig.Rig, _ *demo.History) {
		untilComplete(t, r, diagnoseTool, "").Lacks("+05:30").Want(
			"run_id", "59", "failed_repos_count", "3", "recent_fixes.*.id", "6,5,4", "recommended_actions.#", "3",
			"failures.*.repository", "acme/billing-service,acme/search-indexer,globex/mobile-app",
			"failures.*.cause", "network,ssh_key,unknown", "failures.*.retryable", "true,false,null", "failures.*.error_logs.#", "1,1,1",
			"failures.0.last_successful_commit", "89a3b3afad43344ffb87a5e1acdda22def17b217",
			"failures.*.similar_past_incidents.*.run_id", "9,15", "failures.*.similar_past_incidents.*.same", "cause,cause",
			"failures.2.step", "clone", "failures.2.remote_head_readable", "true",
		).Absent("failures.0.command").Says("failures.2.command", "git clone", "globex/mobile-app").Says("failures.2.clues", "3 of the 15")

		for id, want := range map[int]string{8: "network clone", 14: "ssh_key clone", 22: "rate_limit clone", 27: "too_large push", 38: "dns clone", 44: "signing commit", 53: "repo_not_found clone"} {
			why, step, _ := strings.Cut(want, " ")
			r.Call(diagnoseTool, rig.With("", "run_id", fmt.Sprint(id))).Want("failures.0.cause", why, "failures.0.step", step, "recommended_actions.#", "1")
		}
		// The only fix for monolith before run 33 is about the network; its own comes after.
		r.Call(diagnoseTool, `{"run_id":33}`).Want("interrupted", "true", "failures.*.cause", "disk_full,disk_full,disk_full", "failures.*.similar_past_incidents.*.run_id", "9").
			Says("recommended_actions.0", "3 repositories", "later run succeeded").Says("recommended_actions.1", "stopped before the end")
		r.Call(diagnoseTool, `{"run_id":9}`).Want("failures.0.failure_streak", "2", "failures.0.similar_past_incidents.*.run_id", "8")
		r.Call(diagnoseTool, `{"run_id":56}`).Want("failures.*.cause", "unknown,unknown", "failures.*.healed_in_run", "57,57", "failures.*.similar_past_incidents", "[],[]").
			Says("failures.1.clues", "archive was made").Says("failures.1.command", "push origin main")
		r.Call(diagnoseTool, `{"run_id":58}`).Want("failures", "[]", "failed_at", "null", "recommended_actions", "[]").Says("warnings", "no repository failed")
		r.Call(diagnoseTool, `{"run_id":999}`).Fails("not_found")
	})
}

func TestAHundredFailuresAreOneProblem(t *testing.T) {
	t.Parallel()
	h, attempts := healthy(), []demo.Attempt{}
	for i := range 100 {
		attempts = append(attempts, demo.Attempt{Repo: fmt.Sprintf("o/timeout-%d", i), Error: fmt.Sprintf("Clone timeout-%d: exit status 128", i)})
	}
	h.AddRun(time.Now().Add(-10*time.Minute), 103, attempts...)
	r := rig.New(t, rig.Options{History: h, Gateway: func(c *gateway.Config) { c.MaxResultBytes = 20000 }})
	first := r.Call(diagnoseTool, "").Want("failed_repos_count", "100", "recommended_actions.#", "1", "failures.0.cause", "unknown").
		Says("recommended_actions.0", "100 repositories", "95 more").Says("failures.0.clues", "failed together", "remote head could not be read")
	if got := follow(r, diagnoseTool, "", "failures.*.repository"); len(got) != 100 {
		t.Errorf("the pages hold %d failures, want 100", len(got))
	}
	r.Update(func(h *demo.History) { h.AddRun(time.Now(), 103, attempts[0]) })
	r.Call(diagnoseTool, rig.With("", "cursor", first.Get("next_cursor"))).Want("run_id", "5")
}

func TestDiagnosisGoesOnWithoutWhatItCannotRead(t *testing.T) {
	t.Parallel()
	h := healthy()
	h.AddRun(time.Now(), 3, demo.Attempt{Repo: "o/a", Error: "Clone a: exit status 128: Host key verification failed."})
	h.AddFix(time.Now(), openapi.FixRequest{Title: "Add the key"})
	for path, says := range map[string]string{"/api/logs": "error_logs", "/api/backup-fixes": "fixes", "/api/backups": "earlier runs"} {
		r := rig.New(t, rig.Options{History: h})
		failRoute(r, path)
		r.Call(diagnoseTool, `{"run_id":5}`).Want("failures.*.cause", "ssh_host_key", "complete", "false").Says("warnings", says)
	}
}

func TestTheLogCanShowWhatTheResultDoesNot(t *testing.T) {
	h := healthy()
	h.AddRun(time.Now(), 3, demo.Attempt{Repo: "o/a", Error: "Clone a: exit status 128"}, demo.Attempt{Repo: "o/b", Error: "Clone b: exit status 128"})
	h.Logs[len(h.Logs)-2].Message += ": " + strings.Repeat("progress\n", 500) + "No space left on device" + strings.Repeat("\nprogress", 500)
	rig.New(t, rig.Options{History: h}).Call(diagnoseTool, "").Want("failures.*.cause", "unknown,disk_full")
}

func TestFailuresWithOtherCausesAreNoClue(t *testing.T) {
	h := healthy()
	h.AddRun(time.Now(), 3,
		demo.Attempt{Repo: "o/a", Error: "Clone a: exit status 128"},
		demo.Attempt{Repo: "o/b", Error: "Clone b: exit status 128: ERROR: Repository not found."},
		demo.Attempt{Repo: "o/c", Error: "push failed: Push (c): exit status 1"})
	rig.New(t, rig.Options{History: h}).Call(diagnoseTool, "").Says("failures.0.clues", "3 of the 3").Lacks("they share")
}

func TestDiagnosisMentionsADeadRunWithoutFailures(t *testing.T) {
	h := healthy()
	h.StartRun(time.Now().Add(-45*time.Minute), 3)
	rig.New(t, rig.Options{History: h}).Call(diagnoseTool, "").Want("run_id", "null").Says("warnings", "5, has no failures but was interrupted")
}
