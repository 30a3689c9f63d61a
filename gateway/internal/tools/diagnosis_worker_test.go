package tools_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github-backup-mcp/gateway"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

// These tests make the stand-in worker fail, and follow what the diagnosis says.

func afterOneRun(t *testing.T, cloneURL string) *rig.Rig {
	t.Parallel()
	r := rig.New(t, rig.Options{Worker: new(demo.WorkerOptions), Policy: allowWrites, Gateway: func(c *gateway.Config) { c.WorkerCloneURL = cloneURL }})
	r.Steps("create acme/api acme/web", "run")
	return r
}

// onHost runs a command in the worker's directory. Its ssh reaches no host, and refuses as GitHub would.
func onHost(t *testing.T, r *rig.Rig, command string) (output string, ok bool) {
	sh := exec.CommandContext(t.Context(), "sh", "-c", command)
	sh.Dir = r.Worker.Dir()
	sh.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + sh.Dir, "TMPDIR=" + t.TempDir(), "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1",
		`GIT_SSH_COMMAND=echo >&2 "Permission denied (publickey) for"`, "GIT_SSH_VARIANT=simple",
	}
	out, err := sh.CombinedOutput()
	return string(out), err == nil
}

func wantFailure(t *testing.T, r *rig.Rig, command, words string) {
	t.Helper()
	if out, ok := onHost(t, r, command); ok || !strings.Contains(out, words) {
		t.Errorf("%s succeeded: %v, and printed %q; want a failure with %q", command, ok, out, words)
	}
}

func wantSuccess(t *testing.T, r *rig.Rig, command string) string {
	t.Helper()
	out, ok := onHost(t, r, command)
	if !ok {
		t.Errorf("%s failed: %s", command, out)
	}
	return out
}

func TestPushCommandMeetsTheRemotesHook(t *testing.T) {
	r := afterOneRun(t, "")
	r.Steps("store_refuses_pushes", "commit acme/api", "run")
	command := r.Call(diagnoseTool, "").Want("failures.*.step", "push").Lacks("deletes a file").Get("failures.0.command")
	wantFailure(t, r, command, "this repository does not accept pushes")

	r.Steps("store_accepts_pushes")
	wantSuccess(t, r, command)
	if state := rig.Must(r.Worker.State())(t); state.RemoteHead["api.tar.gz"].RunID != 2 {
		t.Errorf("the remote has %+v, want the archive of run 2", state.RemoteHead["api.tar.gz"])
	}
}

func TestCommitCommandAndClueShowTheLock(t *testing.T) {
	r := afterOneRun(t, "")
	r.Steps("leave_index_lock", "commit acme/api", "run")
	command := r.Call(diagnoseTool, "").Says("failures.0.clues", "_Repos/.git/index.lock exists").Get("failures.0.command")
	wantFailure(t, r, command, "index.lock': File exists")

	r.Steps("remove_index_lock")
	r.Call(diagnoseTool, "").Says("failures.0.clues", "A .git/index.lock left behind").Lacks("index.lock exists")
	const status = "git -C _Repos rev-parse HEAD && git -C _Repos status --short"
	before := wantSuccess(t, r, status)
	wantSuccess(t, r, command)
	if after := wantSuccess(t, r, status); after != before {
		t.Errorf("the command changed the store from %q to %q", before, after)
	}
}

func TestCommitCommandShowsAFailureToSign(t *testing.T) {
	r := afterOneRun(t, "")
	wantSuccess(t, r, "git -C _Repos config commit.gpgsign yes && git -C _Repos config gpg.program false")
	r.Steps("commit acme/api", "run")
	wantFailure(t, r, r.Call(diagnoseTool, "").Want("failures.*.step", "commit").Get("failures.0.command"), "failed to sign")
}

func TestCloneCommandUsesTheWorkersAlias(t *testing.T) {
	r := afterOneRun(t, "")
	r.Steps("lock acme/api", "run")
	wantFailure(t, r, r.Call(diagnoseTool, "").Get("failures.0.command"), "(publickey) for git@github.com-project git-upload-pack 'acme/api.git'")
}

func TestCloneCommandUsesTheSetting(t *testing.T) {
	forge := filepath.Join(t.TempDir(), "owner's forge")
	r := afterOneRun(t, forge+"/{owner}/{name}.git")
	r.Steps("lock acme/api", "run")
	command := r.Call(diagnoseTool, "").Get("failures.0.command")
	wantFailure(t, r, command, forge+"/acme/api.git' does not exist")
	wantSuccess(t, r, `git init --bare "`+forge+`/acme/api.git" && `+command)
}

func TestAdviceAfterAnOutageBringsTheFileBack(t *testing.T) {
	r := afterOneRun(t, "")
	r.Steps("commit acme/web", "lock acme/api", "break_clone acme/web", "run")
	r.Call(diagnoseTool, "").Want("failures.#", "2").Says("recommended_actions.0", "may not bring back the file of acme/api. ", "audit_backup_coverage")

	r.Steps("unlock acme/api", "fix_clone acme/web", "run")
	audit := r.Call("audit_backup_coverage", "").Want("findings.*.repository", "acme/api", "findings.*.kind", "archive_missing")
	wantSuccess(t, r, strings.Join(audit.All("findings.0.commands.*"), " && "))
	if state := rig.Must(r.Worker.State())(t); len(state.Folder) != 2 {
		t.Errorf("the folder has %v, want both archives", state.Folder)
	}
}

func TestBeingEmptyIsNoClue(t *testing.T) {
	r := afterOneRun(t, "")
	r.Steps("create_empty acme/new", "run")
	r.Call(diagnoseTool, "").Want("run_id", "null")
	r.Steps("break_archive acme/new", "lock acme/api", "run")
	r.Call(diagnoseTool, "").Want("failures.*.step", "clone,archive").Says("failures.0.clues", "could not be read").Lacks("empty").
		Want("failures.1.clues.#", "2") // the step, and how many failed
}

func TestFixIsForItsOwnRepository(t *testing.T) {
	r := afterOneRun(t, "")
	r.Steps("create acme/docs acme/api-v2", "lock acme/api acme/api-v2 acme/docs acme/web", "run", "run")
	for _, fix := range []string{
		`{"title":"For the run","description":"d","affected_run_id":2}`,
		`{"title":"Named","description":"d","affected_run_id":2,"repository":"ACME/API"}`,
		`{"title":"Mentioned","description":"Granted access to acme/api-v2.","affected_run_id":2}`,
		`{"title":"No run","description":"d","repository":"acme/docs"}`,
	} {
		r.Call("record_backup_fix", rig.With(fix, "author", "ops")).Want("executed", "true")
	}
	r.Call(diagnoseTool, "").Want(
		"failures.*.repository", "acme/api,acme/api-v2,acme/docs,acme/web",
		"failures.0.similar_past_incidents", `[{"resolution":"Named: d","run_id":2,"same":"repository"}]`,
		"failures.1.similar_past_incidents.*.resolution", "Mentioned: Granted access to acme/api-v2.",
		"failures.2.similar_past_incidents", `[{"resolution":"No run: d","same":"repository"}]`,
		"failures.3.similar_past_incidents", "[]",
		"recent_fixes.0.repository", "acme/docs", "recent_fixes.0.description", "d")
	r.Call("get_repository_history", `{"repo_name":"acme/docs"}`).Want("fixes.*.title", "No run,Mentioned,For the run")
}
