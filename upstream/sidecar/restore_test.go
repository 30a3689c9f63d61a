//go:build unix

package sidecar_test

import (
	"net/http"
	"path/filepath"
	"slices"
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

// wantLacks wants each phrase in what the result says is not included.
func wantLacks(t *testing.T, got openapi.RestoreResult, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(got.NotIncluded, "\n"), phrase) {
			t.Errorf("got %q, want %q in it", got.NotIncluded, phrase)
		}
	}
}

func wantFailed(t *testing.T, job openapi.RestoreJob, phrase string) {
	t.Helper()
	if job.Status != "failed" || !strings.Contains(job.Error, phrase) {
		t.Errorf("got %+v, want a failure saying %q", job, phrase)
	}
}

// manyRefs is a script that makes the repository api, whose HEAD is on trunk, and a bundle of it.
const manyRefs = `git init -q -b trunk --template= $format api; cd api
echo 1 > f; git add f; git commit -qm one; git tag light; git branch main; git update-ref refs/pull/1/head HEAD
git checkout -qb feature/x; echo 2 > f; git commit -qam two; git tag -am release v1; git notes add -m note
git checkout -q trunk; echo 3 > f; git commit -qam three; git tag blob $(git rev-parse HEAD:f)
echo 4 > f; git stash -q
git bundle create -q ../api.bundle --all
`

func TestBundleGivesAllItsRefs(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		r := serveRestores(t, "", "format=--object-format="+format+"\n"+manyRefs)
		got := r.restored(t, st.RestoreOf("api.bundle"))
		const refs = "git for-each-ref; git symbolic-ref HEAD; git status --short; cat f"
		equal(t, "refs", run(t, got.Path, refs), run(t, r.path("api"), refs))
		equal(t, "commits", got.Commits, 6)
		equal(t, "sentences about what is lacking", len(got.NotIncluded), 0)
	}
}

const threeVersions = st.Store + `mkdir api; echo 1 > api/f; echo old > api/old; backup api 2026-01-01T10:00:00Z
mkdir web; echo w > web/f; backup web 2026-01-15T10:00:00Z
mkdir api; echo 2 > api/f; backup api 2026-02-01T10:00:00+02:00
mkdir api; echo 3 > api/f; backup api 2026-03-01T10:00:00Z
`

func (r *rig) commitsOf(t *testing.T, name string) []string {
	t.Helper()
	return strings.Fields(r.sh(t, "git log --reverse --diff-filter=AM --format=%H -- "+name))
}

func TestRestoreHistory(t *testing.T) {
	r := serveRestores(t, "", threeVersions+"git rm -q api.tar.gz; commit 2026-04-01T10:00:00Z")
	commits := r.commitsOf(t, "api.tar.gz")
	job := r.Restore(t, st.RestoreOf("api.tar.gz", commits...))
	equal(t, "progress", [3]int{job.VersionsDone, job.VersionsTotal, job.FilesDone}, [3]int{3, 3, 4})
	got := r.restored(t, st.RestoreOf("api.tar.gz", commits...))
	equal(t, "commits", got.Commits, 3)
	equal(t, "the commit of a second restore", got.Commit, job.Result.Commit)
	equal(t, "log", run(t, got.Path, "git log --reverse --format='%ai %cs' --name-status main | grep ."),
		"2026-01-01 10:00:00 +0000 2026-01-01\nA\tf\nA\told\n2026-02-01 08:00:00 +0000 2026-02-01\nM\tf\nD\told\n2026-03-01 10:00:00 +0000 2026-03-01\nM\tf")
	equal(t, "an old version alone", run(t, r.restored(t, st.RestoreOf("api.tar.gz", commits[0])).Path, "cat f old; git rev-list --count HEAD"), "1\nold\n1")
}

func TestRestoreOfDamagedVersions(t *testing.T) {
	r := serveRestores(t, "", "")
	r.save(t, "noise", st.Noise(600<<10))
	// The damaged version shares a file with the next, which must not count as stored already.
	r.sh(t, st.Store+`mkdir api; echo 1 > api/a; backup api 2026-01-01T10:00:00Z
mkdir api; echo 2 > api/a; cp noise api; tar -czf - api/a api/noise | head -c 500000 > api.tar.gz; rm -r api; commit 2026-02-01T10:00:00Z
mkdir api; echo 2 > api/a; backup api 2026-03-01T10:00:00Z`)
	commits := r.commitsOf(t, "api.tar.gz")

	job := r.Restore(t, st.RestoreOf("api.tar.gz", commits[:2]...))
	wantFailed(t, job, "cut short")
	equal(t, "result", job.Result, nil)
	equal(t, "folders", run(t, r.config.RestoreDir, "ls -A"), "")

	got := r.restored(t, st.RestoreOf("api.tar.gz", commits...))
	equal(t, "commits", got.Commits, 2)
	wantLacks(t, got, "damaged, and have no commit", commits[1][:12])
}

func TestRestoreSaysWhatItLacks(t *testing.T) {
	const source = `mkdir -p api/lib; cd api
printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize 12345\n' 0 > model.bin
printf '[submodule "lib"]\n\tpath = lib\n\turl = ../lib\n' > .gitmodules
`
	r := serveRestores(t, "", source+`mkdir hollow; tar -czf ../api.tar.gz -C .. api
git init -q -b main; git add .; git update-index --add --cacheinfo 160000,$(printf %040d 1),lib; git commit -qm x; git bundle create -q ../api.bundle --all
cd ..; tar -cf - api/model.bin api/.gitmodules | head -c 1024 | gzip > acme__api.tar.gz
mkdir new; tar -czf new.tar.gz new; rm -rf api new`)
	lfs, submodule := `pointers were stored: "model.bin".`, `repositories of their own: "lib".`

	got := r.restored(t, st.RestoreOf("api.tar.gz"))
	wantLacks(t, got, lfs, submodule, `git cannot hold: "hollow".`, "original history", "Other branches")
	got = r.restored(t, st.RestoreOf("api.bundle"))
	wantLacks(t, got, lfs, submodule)
	equal(t, "the bundle's files", got.Files, 2)

	got = r.restored(t, st.RestoreOf("acme__api.tar.gz"))
	wantLacks(t, got, "files may be missing")
	equal(t, "without an end marker", run(t, got.Path, "git ls-files"), "model.bin")
	equal(t, "files of an empty repository", r.restored(t, st.RestoreOf("new.tar.gz")).Files, 0)
}

func TestRestoreRefusals(t *testing.T) {
	off := serve(t, st.Tar)
	off.Get(t, "/api/restore-plan").Refused(t, "not_configured", "SIDECAR_RESTORE_PATH")
	off.StartRestore(t, st.RestoreOf("api.tar.gz")).Refused(t, "not_configured", "SIDECAR_RESTORE_PATH")

	r := serveRestores(t, "", st.Tar+st.Bundle)
	const api = `"caller":"x","versions":[{"name":"api.tar.gz"}]`
	for _, c := range []struct{ body, code, phrase string }{
		{`{"repository":"api","push":true,` + api + `}`, "not_configured", "SIDECAR_RESTORE_REMOTE"},
		{`{"repository":"../api",` + api + `}`, "invalid_argument", "repository"},
		{`{"repository":"acme/..",` + api + `}`, "invalid_argument", "repository"},
		{`{"repository":"api","remote":"/x",` + api + `}`, "invalid_argument", "one JSON object"},
		{`{"repository":"api","versions":[]}`, "invalid_argument", "1 to 10000"},
		{`{"repository":"api","versions":[{"name":"../api.tar.gz"}]}`, "invalid_argument", "versions[0]"},
		{`{"repository":"api","versions":[{"name":"api.tar.gz","commit":"HEAD"}]}`, "invalid_argument", "versions[0]"},
		{`{"repository":"api","versions":[{"name":"api.tar.gz"},{"name":"acme__api.bundle"}]}`, "invalid_argument", "the only version"},
		{`{"repository":"api","versions":[{"name":"web.tar.gz"}]}`, "not_found", "web.tar.gz"},
		{`{"repository":"api","versions":[{"name":"api.tar.gz","version":"other"}]}`, "archive_changing", "api.tar.gz"},
		{strings.Repeat(" ", 5<<20), "too_large", "limit"},
	} {
		st.Send(t, r.Request(t, http.MethodPost, "/api/restores", c.body)).Refused(t, c.code, c.phrase)
	}
	equal(t, "folders", run(t, r.config.RestoreDir, "ls -A"), "")
	for _, id := range []string{"20260101-000000-aaaaaaaa", "..%2Frun-requests"} {
		r.Get(t, "/api/restores/"+id).Refused(t, "not_found", "no such restore job")
	}
}

func TestBadRestoreSettings(t *testing.T) {
	dir, password := t.TempDir(), st.NewKey()
	st.Sh(t, dir, "mkdir repos; touch file; ln -s repos link")
	for _, c := range []struct{ folder, remote, want string }{
		{"link/restored", "", "SIDECAR_RESTORE_PATH: must lie outside"},
		{"file", "", "SIDECAR_RESTORE_PATH: "},
		{"out", "https://u:" + password + "@127.0.0.1/all.git", "must have {name}"},
		{"out", "https://u:" + password + "@127.0.0.1/{org}/{name}", "only {owner} and {name}"},
		{"out", "https://u:" + password + "@{owner}.invalid/{name}", "only in its path"},
		{"out", "https://127.0.0.1{owner}/{name}", "only in its path"},
		{"out", "git@{owner}:{name}", "only in its path"},
		{"out", "ftp://u:" + password + "@127.0.0.1/{name}", "must be a path"},
	} {
		_, err := sidecar.New(sidecar.Config{ArchiveDir: dir + "/repos", StateDir: t.TempDir(), SigningKey: st.NewKey(), RestoreDir: dir + "/" + c.folder, RestoreRemote: c.remote})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), password) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestJobsOutlastTheServer(t *testing.T) {
	r := serveRestores(t, "", st.Tar)
	done := r.Restore(t, st.RestoreOf("api.tar.gz"))
	git := st.StallGit(t, "read-tree", false)
	running := st.OK[openapi.RestoreJob](t, r.StartRestore(t, st.RestoreOf("api.tar.gz")))
	git.Started(t)
	queued := st.OK[openapi.RestoreJob](t, r.StartRestore(t, st.RestoreOf("api.tar.gz")))

	// Another sidecar with the same folders sees the jobs, and leaves them alone.
	other := start(t, r.config)
	equal(t, "statuses", other.Job(t, running.ID).Status+" "+other.Job(t, queued.ID).Status, "running queued")
	equal(t, "folders", len(strings.Fields(run(t, r.config.RestoreDir, "ls -A"))), 2)

	st.Check(t, r.server.Close())
	git.Ended(t)
	wantFailed(t, other.Job(t, running.ID), "nothing was restored")
	wantFailed(t, other.Job(t, queued.ID), "nothing was restored")
	if got := other.Job(t, done.ID); got.Status != "succeeded" || got.Caller != "token:test" || !slices.Equal(got.Result.NotIncluded, done.Result.NotIncluded) {
		t.Errorf("got %+v, want %+v", got, done)
	}
	equal(t, "folders", run(t, r.config.RestoreDir, "ls -A"), filepath.Base(done.Result.Path))
}
