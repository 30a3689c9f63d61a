package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

func newGitHubHost(t *testing.T, o demo.GitHubOptions) (*host, *rig.Rig) {
	t.Parallel()
	r := rig.New(t, rig.Options{Worker: new(demo.WorkerOptions), GitHub: &o})
	r.Steps("create acme/api acme/web globex/notes", "make_private acme/api", "run")
	return newHost(t, r.Env()...), r
}

func TestALaterCallUsesNoneOfGitHubsLimit(t *testing.T) {
	h, r := newGitHubHost(t, demo.GitHubOptions{})
	r.Steps("rename acme/web acme/site", "tag acme/api", "run")
	for i := range 2 {
		before := r.GitHubAPI.Used()
		out, log := h.with("LOG_LEVEL=debug").run(0, "call", "audit_backup_coverage", "verify_archives=true", "--fail-on-risk")
		wantIn(t, out, "Each archive is file for file the commit that it claims")
		wantNotIn(t, out+log, r.GitHubToken)
		if used := r.GitHubAPI.Used() - before; (used == 0) != (i == 1) {
			t.Errorf("call %d used %d requests", i+1, used)
		}
	}
}

func TestGitHubSettingsAsPeopleTypeThem(t *testing.T) {
	h, r := newGitHubHost(t, demo.GitHubOptions{})
	r.Steps("create acme/scratch-1", "hide acme/scratch-1", "run")
	h.run(3, "call", "audit_backup_coverage", "--fail-on-risk")
	out, _ := h.with(
		"GITHUB_OWNERS= @Acme, https://github.com/globex/ ,acme,", "GITHUB_EXCLUDE=other/*, https://github.com/ACME/scratch-*",
		"GITHUB_API_URL="+r.GitHub.URL+"/", "GITHUB_TOKEN=", "GITHUB_TOKEN_FILE="+h.file("token", "\uFEFF"+r.GitHubToken+"\r\n"),
	).run(0, "call", "audit_backup_coverage", "--fail-on-risk")
	wantIn(t, out, "of Acme, globex has", "leaves out 1 repository")

	for setting, want := range map[string]string{
		"GITHUB_OWNERS=acme/api": "not an organisation or user", "GITHUB_TOKEN=": "needs GITHUB_TOKEN",
		"GITHUB_TOKEN=Bearer " + r.GitHubToken: "give the token alone", "GITHUB_EXCLUDE=acme/[": "not a glob",
		"GITHUB_OWNERS=amce": "check GITHUB_OWNERS", "GITHUB_API_URL=" + r.GitHub.URL + "/web": "/api/v3", "GITHUB_TOKEN=mistyped": "wrong, revoked or expired",
	} {
		out, log := h.with(setting).run(1, "doctor")
		wantIn(t, out, want)
		wantNotIn(t, out+log, r.GitHubToken)
	}

	out, _ = h.run(0, "config", "claude-code")
	wantIn(t, out, "GITHUB_OWNERS", "GITHUB_API_URL", "GITHUB_TOKEN")
	wantNotIn(t, out, r.GitHubToken)

	// Other programs set these too.
	out, _ = h.with("GITHUB_OWNERS=").run(0, "config", "claude-code")
	wantNotIn(t, out, "GITHUB_")
	r.GitHub.Requests()
	h.with("GITHUB_OWNERS=").run(0, "call", "audit_backup_coverage", "--fail-on-risk")
	if requests := r.GitHub.Requests(); len(requests) > 0 {
		t.Errorf("without GITHUB_OWNERS it sent %q", requests)
	}
}

func TestDoctorChecksGitHub(t *testing.T) {
	h, r := newGitHubHost(t, demo.GitHubOptions{ExpiresAt: time.Now().AddDate(0, 0, 5)})
	out, _ := h.run(0, "doctor")
	wantIn(t, out, "GITHUB_TOKEN expires on", "2 repositories of acme, 1 of them private, and their contents", "If it has private ones")

	r.GitHub.Inject(func(w http.ResponseWriter, req *http.Request, service http.Handler) {
		if w.Header().Set("X-OAuth-Scopes", "gist, public_repo"); strings.HasSuffix(req.URL.Path, "/commits") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		service.ServeHTTP(w, req)
	})
	out, _ = h.run(1, "doctor")
	wantIn(t, out, "without the scope repo", "the commits of acme/api cannot be read")
}
