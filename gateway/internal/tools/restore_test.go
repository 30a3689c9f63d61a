package tools_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/policy"
	"github-backup-mcp/upstream/demo"
	"github-backup-mcp/upstream/sidecar"
)

const (
	restore      = "restore_repository"
	allowRestore = `{version: 1, rules: [{tools: [restore_repository], decision: allow}]}`
)

// approve asks for a restore, has it approved, and returns the arguments that carry it out.
func approve(t *testing.T, r *rig.Rig, arguments string) (asked rig.Doc, withToken string) {
	t.Helper()
	asked = r.Call(restore, arguments).Want("executed", "false", "status", "approval_required")
	return asked, agree(t, r, asked, arguments)
}

func finished(r *rig.Rig, started rig.Doc) rig.Doc {
	return r.Call("get_job_status", arguments("job_id", started.Want("executed", "true").Get("job_id"), "wait_seconds", "50"))
}

func restoredFolders(t *testing.T, r *rig.Rig) []string {
	t.Helper()
	return rig.Must(filepath.Glob(filepath.Join(r.RestoreDir, "[^.]*")))(t)
}

func TestADeletedRepositoryIsRestoredOnce(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, "")
	r.Steps("create acme/web")
	backUp(t, r, "acme/cli", "a", "first")
	backUp(t, r, "acme/cli", "a", demo.SampleToken(), ".gitignore", "*\n")
	r.Steps("delete acme/cli", "run")
	r.Call("audit_backup_coverage", "").Says("findings.*.next_step", restore)

	asked, approved := approve(t, r, `{"repo_name":"acme/cli","history":true}`)
	asked.Says("approval.preview", versionsOf(r, "acme/cli")[0], "days ago", r.RestoreDir, "2 commits", "other branches")
	if got := restoredFolders(t, r); len(got) > 0 {
		t.Fatalf("%v was restored before the token came back", got)
	}
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() { r.Call(restore, approved) })
	}
	callers.Wait()
	job := finished(r, r.Call(restore, approved).Want("replayed", "true")).Want("status", "succeeded", "result.files", "2").Says("result.not_included", "history")

	path := job.Get("result.path")
	if got := restoredFolders(t, r); len(got) != 1 || got[0] != path {
		t.Errorf("the restore folder has %v, want %s alone", got, path)
	}
	job.Want("result.commit", git(t, path, "rev-parse", "main"), "result.tree_id", git(t, path, "rev-parse", "main^{tree}"))
	if got := string(rig.Must(os.ReadFile(filepath.Join(path, "a")))(t)); got != demo.SampleToken() || git(t, path, "show", "main~:a") != "first" {
		t.Errorf("the file holds %q, want what was stored, unredacted, with its earlier version before it", got)
	}

	status := arguments("job_id", job.Get("job_id"))
	_, other := r.Mint("other", policy.Agent)
	_, approver := r.Mint("oncall", policy.Approver)
	r.CallAs(other, "get_job_status", status).Fails("not_found")
	r.CallAs(approver, "get_job_status", status).Want("status", "succeeded", "caller", rig.Agent.ID)
	r.Call("get_job_status", `{"job_id":"restore-../../store"}`).Fails("not_found")
}

func TestConsentIsForOneVersion(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, "")
	backUp(t, r, "acme/cli", "a", "agreed to")
	_, newest := approve(t, r, `{"repo_name":"acme/cli"}`)
	_, named := approve(t, r, arguments("repo_name", "acme/cli", "at", day(0)))
	backUp(t, r, "acme/cli", "a", "force-pushed")
	r.Call(restore, newest).Fails("approval_invalid", "Version")
	if got := git(t, finished(r, r.Call(restore, named)).Get("result.path"), "show", "main:a"); got != "agreed to" || len(restoredFolders(t, r)) != 1 {
		t.Errorf("restored %q into %v, want only the version that was agreed to", got, restoredFolders(t, r))
	}
}

func TestOnlyARuleThatNamesARestoreAllowsIt(t *testing.T) {
	t.Parallel()
	for rule, executed := range map[string]string{
		`{decision: allow}`: "false", `{tools: ["*"], decision: allow}`: "false", `{tools: [restore_repository], decision: allow}`: "true",
	} {
		r := newWorkerRig(t, "{version: 1, rules: ["+rule+"]}")
		backUp(t, r, "acme/cli", "a", "text")
		r.Call(restore, `{"repo_name":"acme/cli"}`).Want("executed", executed)
	}
}

func TestRestoreKeepsNamesakesApart(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, allowRestore)
	for _, word := range []string{"older", "newest"} {
		backUp(t, r, "acme/docs", "who", "acme "+word)
		backUp(t, r, "globex/docs", "who", "globex corporation "+word)
	}
	path := finished(r, r.Call(restore, `{"repo_name":"acme/docs","history":true}`)).Want("result.commits", "2").Get("result.path")
	if got := git(t, path, "show", "main:who", "main~:who"); got != "acme newestacme older" {
		t.Errorf("the history has %q, want acme's two versions", got)
	}
	r.Call(restore, `{"repo_name":"docs"}`).Fails("invalid_argument", "acme/docs", "globex/docs")
	r.Call(restore, `{"repo_name":"initech/docs"}`).Fails("not_found")
}

func TestRestorePushesOnlyToAnEmptyRepository(t *testing.T) {
	t.Parallel()
	remotes := t.TempDir()
	r := rig.New(t, rig.Options{Policy: allowRestore, Sidecar: func(c *sidecar.Config) { c.RestoreRemote = filepath.Join(remotes, "{owner}-{name}.git") }})
	git(t, remotes, "init", "--bare", "acme-cli.git")
	const push = `{"repo_name":"acme/cli","push":true}`
	path := finished(r, r.Call(restore, push)).Want("status", "succeeded").Get("result.path")
	want := git(t, path, "show-ref", "--heads", "--tags")
	if got := git(t, filepath.Join(remotes, "acme-cli.git"), "show-ref"); got != want {
		t.Errorf("the remote has\n%s\nwant\n%s", got, want)
	}
	finished(r, r.Call(restore, push)).Want("status", "failed").Says("failure", "already has branches")
}

func TestNobodyIsAskedToApproveARestoreThatCannotWork(t *testing.T) {
	t.Parallel()
	off := rig.New(t, rig.Options{Sidecar: func(c *sidecar.Config) { c.RestoreDir = "" }})
	off.Call(restore, `{"repo_name":"acme/cli"}`).Fails("not_configured", "SIDECAR_RESTORE_PATH")
	r := rig.New(t, rig.Options{})
	r.Call(restore, `{"repo_name":"acme/cli","push":true}`).Fails("not_configured", "SIDECAR_RESTORE_REMOTE")
	r.Call(restore, `{"repo_name":"acme/nothing"}`).Fails("not_found")
	r.Call("get_recent_activity", "").Want("pending_approvals", "[]")
}

func TestRestoreWithoutTheBackend(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, allowRestore)
	backUp(t, r, "acme/cli", "a", "text")
	r.SetDatabaseDown(true)
	finished(r, r.Call(restore, `{"repo_name":"acme/cli"}`).Says("warnings", "cannot be told")).Want("status", "succeeded")
}

func TestRestoreNamesAnArchiveThatWasNeverCommitted(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, allowRestore)
	r.Steps("create acme/grown acme/big", "grow_past_limit acme/big", "run", "grow_past_limit acme/grown", "run")
	r.Call(restore, `{"repo_name":"acme/big"}`).Fails("not_found", "github-backup-sidecar restore")
	finished(r, r.Call(restore, `{"repo_name":"acme/grown"}`).Says("warnings", "github-backup-sidecar restore")).Want("status", "succeeded")
}

func TestARestoreThatMayLackFilesIsNotComplete(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, allowRestore)
	backUp(t, r, "acme/cli", "a", "text")
	finished(r, r.Call(restore, `{"repo_name":"acme/cli"}`)).Want("complete", "true").Absent("result.damaged")

	cmd := exec.Command("sh", "-ec", `tar -xzf cli.tar.gz; tar -c cli | head -c 1536 | gzip > cli.tar.gz; rm -r cli
git -c user.name=a -c user.email=a@example.com commit -qam "A tar with no end marker"`)
	cmd.Dir = r.ArchiveDir
	rig.Must(cmd.Output())(t)
	finished(r, r.Call(restore, `{"repo_name":"acme/cli"}`)).Want("status", "succeeded", "complete", "false", "result.damaged", "true").Says("result.not_included", "end marker")
}
