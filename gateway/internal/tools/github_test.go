package tools_test

import (
	"net/http"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

func newGitHubRig(t *testing.T, o demo.GitHubOptions) *rig.Rig {
	t.Helper()
	t.Parallel()
	r := rig.New(t, rig.Options{Worker: new(demo.WorkerOptions), GitHub: &o})
	r.Steps("create acme/a acme/b acme/c globex/d", "run")
	return r
}

func refuseToken(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.WriteHeader(http.StatusUnauthorized)
}

func TestRepositoriesShowWhatGitHubKnows(t *testing.T) {
	const list = "list_tracked_repositories"
	r := newGitHubRig(t, demo.GitHubOptions{})
	r.Steps("make_private acme/a", "commit acme/b", "commit_on_branch acme/c", "delete globex/d")
	r.Call(list, "").Want("repositories.*.is_private", "true,false,false", "repositories.*.changes_waiting", "false,true,false").
		Absent("repositories.3.is_private", "repositories.3.changes_waiting")
	r.Steps("run")
	r.Call(list, "").Want("repositories.*.changes_waiting", "false,false,false")
	r.GitHub.Inject(refuseToken)
	r.Call(list, "").Want("repositories.#", "4", "complete", "false").Absent("repositories.0.is_private").Says("warnings.*", "GITHUB_TOKEN")
}

func TestDiagnosisAsksGitHubAboutABareExitStatus(t *testing.T) {
	const diagnose = "diagnose_backup_failure"
	r := newGitHubRig(t, demo.GitHubOptions{})
	r.Steps("lock acme/a acme/c globex/d", "block acme/b", "run", "delete acme/a", "rename globex/d globex/e")
	r.Call(diagnose, "").Want("failures.*.on_github", "gone,blocked,alive,renamed", "recommended_actions.#", "4").
		Says("recommended_actions.*", "restore_repository", "blocks access", "SSH key and network").Says("failures.3.clues.*", "globex/e")
	r.GitHub.Inject(refuseToken)
	r.Call(diagnose, "").Want("failures.#", "4", "complete", "false").Absent("failures.0.on_github")
}

func TestHealthChecksTheToken(t *testing.T) {
	const health = "get_system_health"
	for name, c := range map[string]struct {
		github           demo.GitHubOptions
		fault            rig.Fault
		status, ofGitHub string
		warning          string
	}{
		"good":           {demo.GitHubOptions{ExpiresAt: time.Now().AddDate(0, 0, 15)}, nil, "HEALTHY", "up", ""},
		"expires soon":   {demo.GitHubOptions{ExpiresAt: time.Now().AddDate(0, 0, 13)}, nil, "DEGRADED", "up", "GITHUB_TOKEN expires on"},
		"nearly used up": {demo.GitHubOptions{RateLimit: 4}, nil, "DEGRADED", "up", "leaves a tenth unspent"},
		"refused":        {demo.GitHubOptions{}, refuseToken, "DEGRADED", "down", "revoked or expired"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newGitHubRig(t, c.github)
			r.GitHub.Inject(c.fault)
			r.Call(health, "").Want("status", c.status, "github.status", c.ofGitHub).Says("warnings.*", c.warning)
			if used := r.GitHubAPI.Used(); used > 0 {
				t.Errorf("it used %d requests of the limit", used)
			}
		})
	}
}

func TestNothingOfGitHubShowsUnlessItIsSetUp(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, "")
	r.Steps("create acme/a", "run")
	r.Call("get_system_health", "").Absent("github")
	r.Call("list_tracked_repositories", "").Absent("repositories.0.is_private", "repositories.0.changes_waiting")
	r.Call("verify_archive_integrity", `{"repo_name":"acme/a"}`).Absent("proof", "tags_not_included")
	r.Call("audit_backup_coverage", `{"verify_archives":true,"max_age_hours":87600}`).Want("verdict", "ok").Lacks("GitHub", `"github"`, "proof")
	r.Call(restore, `{"repo_name":"acme/a"}`).Want("status", "approval_required").Lacks("Proof")
}
