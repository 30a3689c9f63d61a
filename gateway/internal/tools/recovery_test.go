package tools_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/gateway"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

const reportTool = "get_recovery_report"

func TestGapsOfARepository(t *testing.T) {
	for name, c := range map[string]struct {
		days                           []string
		status, cause, hours, failures string // hours are cut to whole ones
	}{
		"unchanged":         {[]string{"run", "run", "run", "run"}, "backed_up", "", "0", "0"},
		"failed for a time": {[]string{"break_clone acme/api; commit acme/api; run", "run", "fix_clone acme/api; run", "run"}, "backed_up", "failed", "72", "2"},
		"no runs":           {[]string{"run", "run", "run", "", "", "", "run", "run"}, "backed_up", "no_runs", "96", "0"},
		"hidden for a time": {[]string{"hide acme/api; run", "run", "show acme/api; run", "run"}, "backed_up", "removed", "72", "0"},
		"too large":         {[]string{"grow_past_limit acme/api; run", "run"}, "at_risk", "oversized", "", "2"},
		"deleted":           {[]string{"delete acme/api; run", "run"}, "removed", "removed", "", "0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := playDays(t, rig.Options{}, append(append([]string{"create acme/api acme/web; run"}, c.days...), "")...)
			doc := r.Call(reportTool, "").Want("complete", "true", "repositories.*.repository", "acme/api,acme/web", "repositories.0.status", c.status,
				"repositories.0.failures", c.failures, "repositories.0.recovery_point.version", versionsOf(r, "acme/api")[0])
			hours, _, _ := strings.Cut(doc.Get("repositories.0.longest_gap_hours"), ".")
			if cause := doc.Get("repositories.0.longest_gap.cause"); cause != c.cause || c.hours != "" && hours != c.hours {
				t.Errorf("a gap of %s hours with the cause %q, want %s and %q", hours, cause, c.hours, c.cause)
			}
		})
	}
}

func TestAReportOfAnEarlierPeriod(t *testing.T) {
	t.Parallel()
	r := playDays(t, rig.Options{}, "create acme/api; run", "commit acme/api; run", "lock acme/api; run", "unlock acme/api; commit acme/api; create acme/web; run", "")
	versions := versionsOf(r, "acme/api")
	r.Call(reportTool, arguments("from", inDays(-4), "to", inDays(-3))).
		Want("from", inDays(-4)+"T00:00:00Z", "summary.runs", "2", "repositories.*.repository", "acme/api", "repositories.0.recovery_point.version", versions[1], "repositories.0.failures", "0")
	r.Call(reportTool, arguments("from", inDays(-2), "to", inDays(-2))).Want("repositories.0.status", "at_risk", "repositories.0.longest_gap.open", "true", "repositories.0.failures", "1")
	r.Call(reportTool, arguments("from", inDays(-1), "to", inDays(-2))).Fails("invalid_argument", "from")
	r.Call(reportTool, `{"to":"March"}`).Fails("invalid_argument", "to")
}

func TestAReportHasChecksFixesAndRestores(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{Policy: allowWrites, Worker: new(demo.WorkerOptions), GitHub: &demo.GitHubOptions{Login: "globex"}, Steps: []string{
		"create acme/api acme/web", "run", "lock acme/api acme/web", "run", "unlock acme/api acme/web", "commit acme/api acme/web", "run",
	}})
	r.Call(reportTool, "").Want("repositories.0.last_verification", "null", "repositories.0.proof", "null", "total_restores", "0")
	r.Call("verify_archive_integrity", `{"repo_name":"acme/api"}`).Want("proof.status", "matches_github")
	r.Call("record_backup_fix", `{"title":"Unlock acme/api","description":"d","author":"ops","affected_run_id":2}`).Want("executed", "true")
	_, withToken := approve(t, r, `{"repo_name":"web"}`)
	job := finished(r, r.Call(restore, withToken)).Get("job_id")

	r.Call(reportTool, "").Want("repositories.0.last_verification.outcome", "VALID_UNCOMPROMISED", "repositories.0.proof.outcome", "matches_github",
		"repositories.1.last_verification", "null", "repositories.*.total_fixes", "1,0",
		"restores.*.job_id", job, "restores.0.status", "succeeded", "restores.0.approved_by", "cli:operator", "restores.0.repository", "acme/web")
	r.Steps("commit acme/api", "run")
	r.Call(reportTool, "").Want("repositories.0.last_verification.other_version", "true")
}

func TestAReportSaysWhatItCannotSee(t *testing.T) {
	t.Parallel()
	r := twoRepositories(t, "")
	r.Sidecar.Inject(rig.Refuse(http.StatusForbidden))
	failRoute(r, "/api/backup-fixes")
	r.Call(reportTool, "").Want("complete", "false", "repositories.*.status", "unknown,unknown", "repositories.0.total_fixes", "null", "total_restores", "null")

	r = rig.New(t, rig.Options{History: healthy(), Upstream: noSidecar})
	r.Call(reportTool, "").Want("repositories.*.status", "recorded,recorded,recorded").Says("warnings", "no archive was seen")
}

func TestThePagesOfAReportCostOneAudit(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{History: demo.Generate(time.Now(), 20, 300, 1), Gateway: func(c *gateway.Config) { c.MaxResultBytes = 8000 }})
	names := follow(r, reportTool, "", "repositories.*.repository")
	if len(slices.Compact(names)) != 300 || !slices.IsSorted(names) {
		t.Errorf("got %d names, want 300 in order", len(names))
	}
	if n := strings.Count(strings.Join(r.Backend.Requests(), " "), "backup-fixes"); n != 1 {
		t.Errorf("the report was gathered %d times", n)
	}
}

func TestALaterRunDoesNotMakeAnEarlierArchiveWhole(t *testing.T) {
	t.Parallel()
	r := playDays(t, rig.Options{}, "create acme/api; add_lfs_pointer acme/api; run", "run", "")
	r.Call(auditTool, `{"verify_archives":true}`)
	r.Call(reportTool, arguments("to", inDays(-2))).Want("repositories.0.status", "at_risk", "repositories.0.findings.*", "content_incomplete").Says("warnings", "has since been resolved")
}
