//go:build unix

package sidecar_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

func TestRestoreAndPush(t *testing.T) {
	for archive, script := range map[string]string{"api.tar.gz": st.Tar, "acme__api.bundle": st.Bundle} {
		forge := t.TempDir()
		r := serveRestores(t, forge+"/{owner}/{name}.git", script)
		plan := st.OK[openapi.RestorePlan](t, r.Get(t, "/api/restore-plan?repo=acme/api"))
		equal(t, "plan", plan, openapi.RestorePlan{Folder: r.config.RestoreDir, Remote: forge + "/acme/api.git"})

		got := r.restored(t, st.PushOf(archive))
		equal(t, "folder", filepath.Dir(got.Path), plan.Folder)
		equal(t, "files", got.Files, 2)
		equal(t, "work tree", run(t, got.Path, "git status --short --branch; cat README.md"), "## main\nhello")
		equal(t, "pushed to", got.PushedTo, plan.Remote)
		equal(t, "the remote's HEAD", run(t, plan.Remote, "git rev-parse HEAD"), got.Commit)
	}
}

func TestPushOverwritesNothing(t *testing.T) {
	for name, fill := range map[string]string{
		"main":           "git -C api push -q ../api.git main",
		"another branch": "git -C api push -q ../api.git main:other",
		"only a tag":     "git -C api push -q ../api.git main:refs/tags/v1",
	} {
		forge := t.TempDir()
		st.Sh(t, forge, st.Repo+"git init -q --bare api.git\n"+fill+"\nrm -rf api")
		const contents = "ls -A; find . -type f | sort | xargs cksum"
		before := run(t, forge, contents)
		for _, remote := range []string{"/{name}.git", "/{name}"} { // git adds the extension
			job := serveRestores(t, forge+remote, st.Tar).Restore(t, st.PushOf("api.tar.gz"))
			wantFailed(t, job, "overwrites nothing")
			equal(t, "the folder, which stays", run(t, job.Result.Path, "cat README.md"), "hello")
			equal(t, "pushed to", job.Result.PushedTo, "")
			equal(t, name, run(t, forge, contents), before)
		}
	}
}

func TestPushLosesNoRefThatAppearsMeanwhile(t *testing.T) {
	forge := t.TempDir()
	theirs := run(t, forge, manyRefs+"git commit -q --allow-empty -m theirs; git rev-parse HEAD; git init -q --bare ../api.git")
	r := serveRestores(t, forge+"/{name}.git", manyRefs)
	st.WrapGit(t, "--atomic", fmt.Sprintf("GIT_DIR=%[1]s/api/.git git push -q %[1]s/api.git trunk:main", forge))
	wantFailed(t, r.Restore(t, st.PushOf("api.bundle")), "rejected")
	equal(t, "the target's refs", run(t, forge+"/api.git", "git show-ref"), theirs+" refs/heads/main")
}

func TestPushOfABundle(t *testing.T) {
	forge := t.TempDir()
	r := serveRestores(t, forge+"/{owner}/{name}.git", manyRefs)
	got := r.restored(t, st.PushOf("api.bundle"))
	const refs = "git for-each-ref | grep -v -e refs/pull/ -e refs/stash; git symbolic-ref HEAD"
	equal(t, "refs", run(t, got.PushedTo, refs), run(t, r.path("api"), refs))
	wantLacks(t, got, "pull requests and any stash")

	in := st.PushOf("api.bundle")
	in.Repository = "api"
	r.StartRestore(t, in).Refused(t, "invalid_argument", "owner/name")
	equal(t, "plan", st.OK[openapi.RestorePlan](t, r.Get(t, "/api/restore-plan")).Remote, forge+"/{owner}/{name}.git")
}

func TestPushToAServerThatEchoesTheCredential(t *testing.T) {
	password, echoed := st.NewKey(), "the server says "
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, given, _ := r.BasicAuth()
		http.Error(w, echoed+given+" "+r.Header.Get("Authorization"), http.StatusForbidden)
	}))
	defer server.Close()
	var log bytes.Buffer
	r := start(t, sidecar.Config{
		ArchiveDir: t.TempDir(), StateDir: t.TempDir(), SigningKey: st.NewKey(), Log: slog.New(slog.NewTextHandler(&log, nil)),
		RestoreDir: t.TempDir(), RestoreRemote: strings.Replace(server.URL, "//", "//restorer:"+password+"@", 1) + "/{name}.git",
	})
	r.sh(t, st.Tar)
	job := r.Restore(t, st.PushOf("api.tar.gz"))
	wantFailed(t, job, "refused the one given")
	if want := echoed + "[REDACTED] Basic [REDACTED]"; !strings.Contains(log.String(), want) || strings.Contains(log.String()+job.Error, password) {
		t.Errorf("got %s, want %q and no password", &log, want)
	}
}

func TestPushOfABundleWhoseHeadIsOnNoBranch(t *testing.T) {
	const repo = "git init -q -b trunk --template= api; cd api; git commit -q --allow-empty -m one\n"
	for name, c := range map[string]struct{ script, branches string }{
		"only HEAD":      {"git bundle create -q ../api.bundle HEAD", "main"},
		"past a branch":  {"git checkout -q --detach; git commit -q --allow-empty -m two; git bundle create -q ../api.bundle --all", "restored-ID trunk"},
		"behind its tip": {"git commit -q --allow-empty -m two; git checkout -q HEAD~; git bundle create -q ../api.bundle --all", "trunk"},
	} {
		got := serveRestores(t, t.TempDir()+"/{name}.git", repo+c.script).restored(t, st.PushOf("api.bundle"))
		branches := run(t, got.PushedTo, "echo $(git branch --format='%(refname:short)')")
		equal(t, name, strings.ReplaceAll(branches, got.Commit[:12], "ID"), c.branches)
		equal(t, name, run(t, got.PushedTo, "git rev-list --all | grep -c "+got.Commit+" || true"), "1")
	}
}
