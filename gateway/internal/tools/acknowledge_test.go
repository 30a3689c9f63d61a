package tools_test

import (
	"net/http"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/policy"
	"github-backup-mcp/upstream/demo"
)

const (
	acknowledge      = "acknowledge_finding"
	allowAcknowledge = `{version: 1, rules: [{tools: [acknowledge_finding], decision: allow}]}`
)

// twoRepositories has acme/api and acme/web backed up, and then takes the steps.
func twoRepositories(t *testing.T, policy string, steps ...string) *rig.Rig {
	t.Helper()
	return rig.New(t, rig.Options{Policy: policy, Worker: &demo.WorkerOptions{SizeLimit: 20_000}, Steps: append([]string{"create acme/api acme/web", "run"}, steps...)})
}

func inDays(n int) string { return time.Now().UTC().AddDate(0, 0, n).Format(time.DateOnly) }

func accept(kind, repository, until string) string {
	return arguments("kind", kind, "repository", repository, "until", until, "reason", "known")
}

// agree has an approver agree to a call, and returns the arguments that carry it out.
func agree(t *testing.T, r *rig.Rig, asked rig.Doc, arguments string) string {
	t.Helper()
	rig.Must(r.State.Decide(t.Context(), asked.Get("approval.id"), policy.Caller{ID: "cli:operator", Role: policy.Approver}, true, ""))(t)
	return rig.With(arguments, "approval_token", asked.Get("approval.token"))
}

func TestAnAcceptedRiskLeavesTheVerdictUntilItIsWithdrawn(t *testing.T) {
	t.Parallel()
	r := twoRepositories(t, `{version: 1, rules: [{decision: allow}]}`, "delete acme/api", "run") // which allows no new write
	call := arguments("kind", "Removed from backup", "repository", "API", "until", inDays(30), "reason", "archived; "+demo.SampleToken())
	asked := r.Call(acknowledge, call).Want("executed", "false").Says("approval.preview", "removed_from_backup acme/api, high", inDays(30)+"T23:59:59Z")
	r.Call(auditTool, "").Want("verdict", "at_risk", "acknowledged", "[]")

	call = agree(t, r, asked, call)
	r.Call(acknowledge, call).Want("executed", "true", "agreed_by", "cli:operator", "repository", "acme/api")
	r.Call(auditTool, "").Want("verdict", "ok", "findings", "[]", "acknowledged.*.agreed_by", "cli:operator", "acknowledged.0.asked_by", "env").
		Says("summary", "Not fixed").Says("acknowledged.0.reason", "archived; [REDACTED")

	withdraw := accept("removed_from_backup", "acme/api", "Now")
	r.Backend.Inject(rig.Refuse(http.StatusForbidden))
	r.Call(acknowledge, agree(t, r, r.Call(acknowledge, withdraw), withdraw)).Want("status", "withdrawn")
	r.Backend.Inject(nil)
	r.Call(acknowledge, call).Want("replayed", "true")
	r.Call(auditTool, "").Want("verdict", "at_risk", "acknowledged", "[]")
	r.Call(acknowledge, withdraw).Fails("not_found", "nothing to withdraw")
	r.Call(reportTool, "").Want("accepted_risks.*.status", "withdrawn", "accepted_risks.0.ended_by", "cli:operator")
}

func TestWhatEndsAnAcknowledgement(t *testing.T) {
	for name, c := range map[string]struct {
		steps            []string
		findings, status string
	}{
		"not another failure":      {[]string{"run"}, "[]", "in_force"},
		"a worse severity":         {[]string{"run", "run"}, "failing", "worsened"},
		"a new, separate incident": {[]string{"unlock acme/api", "commit acme/api", "run", "lock acme/api", "run"}, "failing", "resolved"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := twoRepositories(t, allowAcknowledge, "lock acme/api", "run")
			r.Call(acknowledge, accept("failing", "acme/api", inDays(3))).Want("executed", "true", "agreed_by", "env").Says("warnings", "archive_missing")
			r.Call(acknowledge, accept("archive_missing", "acme/api", inDays(3))).Want("executed", "true")
			r.Steps(c.steps...)
			if doc := r.Call(auditTool, `{"min_severity":"high"}`); c.findings == "[]" {
				doc.Want("verdict", "ok")
			} else {
				doc.Want("verdict", "at_risk", "findings.*.kind", c.findings)
			}
			r.Call(reportTool, "").Want("accepted_risks.0.status", c.status)
		})
	}
}

func TestAnAcknowledgementRunsOut(t *testing.T) {
	t.Parallel()
	r := twoRepositories(t, allowAcknowledge, "remove_file api.tar.gz")
	r.Call(acknowledge, accept("archive_missing", "acme/api", time.Now().Add(4*time.Second).Format(time.RFC3339))).Want("executed", "true")
	rig.Eventually(t, "the finding counts again", func() bool { return r.Call(auditTool, "").Get("verdict") == "at_risk" })
	r.Call(reportTool, "").Want("accepted_risks.*.status", "expired")
}

func TestAnAcknowledgementHidesNothingElse(t *testing.T) {
	t.Parallel()
	r := twoRepositories(t, allowAcknowledge, "remove_file api.tar.gz")
	r.Call(acknowledge, accept("archive_missing", "", inDays(3))).Fails("not_found", "names no repository", "archive_missing acme/api")
	r.Call(acknowledge, accept("archive_missing", "acme/web", inDays(3))).Fails("not_found")
	r.Call(acknowledge, accept("archive_missing", "acme/api", inDays(-1))).Fails("invalid_argument", "has passed")
	r.Call(acknowledge, accept("archive_missing", "acme/api", inDays(368))).Fails("invalid_argument", "more than a year")
	r.Call(acknowledge, accept("archive_missing", "acme/api", "soon")).Fails("invalid_argument", "ISO date")
	r.Call(acknowledge, accept("archive_missing", "acme/api", inDays(365))).Want("executed", "true")

	r.Sidecar.Inject(rig.Refuse(http.StatusForbidden))
	r.Call(auditTool, "").Want("verdict", "unknown")
	r.Sidecar.Inject(nil)
	r.Steps("remove_file web.tar.gz")
	r.Call(auditTool, "").Want("verdict", "at_risk", "findings.*.repository", "acme/web", "acknowledged.*.repository", "acme/api")

	r.Steps("leave_index_lock", "create globex/api", "run")
	r.Call(acknowledge, accept("name_collision", "api", inDays(3))).Fails("invalid_argument", "needs its owner")
}

func TestAnApprovalIsForTheFindingAsItWasShown(t *testing.T) {
	t.Parallel()
	r := twoRepositories(t, "", "lock acme/api", "run")
	call := accept("failing", "acme/api", inDays(3))
	call = agree(t, r, r.Call(acknowledge, call), call)
	r.Steps("run", "run")
	r.Call(acknowledge, call).Fails("approval_invalid", "critical")
	r.Call(auditTool, "").Want("acknowledged", "[]")
}

func TestAFindingThatNamesNoRepository(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{Policy: allowAcknowledge, Worker: &demo.WorkerOptions{Start: time.Now().Add(-72 * time.Hour)}, Steps: []string{"create acme/api", "run"}})
	r.Call(acknowledge, accept("no_recent_run", "acme/api", inDays(3))).Fails("not_found")
	r.Call(acknowledge, accept("no_recent_run", "", inDays(3))).Want("executed", "true")
	r.Call(auditTool, "").Want("verdict", "ok", "acknowledged.*.kind", "no_recent_run")
}

func TestAnAcceptedDropHidesNoLaterOne(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{Policy: allowAcknowledge, Upstream: noSidecar, Worker: new(demo.WorkerOptions), Steps: []string{"create o/a o/b o/c o/d o/e", "run", "delete o/a o/b o/c", "run"}})
	r.Call(acknowledge, accept("repo_count_dropped", "", inDays(3))).Want("executed", "true")
	r.Steps("hide o/d", "run")
	r.Call(auditTool, "").Want("verdict", "at_risk", "findings.*.run_id", "3", "acknowledged.#", "1")
}
