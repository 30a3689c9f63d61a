//go:build unix

package sidecar_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

// serveRestores is serve, with restores on. The remote may be empty.
func serveRestores(t *testing.T, remote, script string) *rig {
	t.Helper()
	r := start(t, sidecar.Config{
		ArchiveDir: t.TempDir(), StateDir: t.TempDir(), SigningKey: st.NewKey(),
		RestoreDir: filepath.Join(t.TempDir(), "restored"), RestoreRemote: remote,
	})
	r.sh(t, script)
	return r
}

// restored runs a restore that must succeed, and has git check the repository.
func (r *rig) restored(t *testing.T, in openapi.RestoreInput) openapi.RestoreResult {
	t.Helper()
	job := r.Restore(t, in)
	if job.Status != "succeeded" {
		t.Fatalf("got %+v, want success", job)
	}
	equal(t, "HEAD and its tree", run(t, job.Result.Path, "git fsck --strict --no-dangling; git rev-parse HEAD HEAD^{tree}"), job.Result.Commit+"\n"+job.Result.TreeID)
	return *job.Result
}

// run runs script in dir, and returns its output without the space around it.
func run(t *testing.T, dir, script string) string {
	t.Helper()
	return strings.TrimSpace(st.Sh(t, dir, script))
}

func TestRestoreAndPush(t *testing.T) {
	for archive, script := range map[string]string{"api.tar.gz": st.Tar, "acme__api.bundle": st.Bundle} {
		forge := t.TempDir()
		r := serveRestores(t, forge+"/{owner}/{name}.git", script)
		plan := st.OK[openapi.RestorePlan](t, r.Get(t, "/api/restore-plan?repo=acme/api"))
		equal(t, "plan", plan, openapi.RestorePlan{Folder: r.config.RestoreDir, Remote: forge + "/acme/api.git"})

		in := st.RestoreOf(archive)
		in.Push = true
		got := r.restored(t, in)
		equal(t, "folder", filepath.Dir(got.Path), plan.Folder)
		equal(t, "files", got.Files, 2)
		equal(t, "work tree", run(t, got.Path, "git status --short --branch; cat README.md"), "## main\nhello")
		equal(t, "pushed to", got.PushedTo, plan.Remote)
		equal(t, "the remote's HEAD", run(t, plan.Remote, "git rev-parse HEAD"), got.Commit)
	}
}
