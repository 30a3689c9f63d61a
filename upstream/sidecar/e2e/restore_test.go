//go:build unix

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github-backup-mcp/openapi"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
	"github-backup-mcp/upstream/sidecar/offline"
)

// history is a script that makes a store with three versions of api, and a removed cli.
const history = st.Store + `mkdir api; echo 1 > api/f; backup api 2026-01-01T10:00:00Z
mkdir cli; echo c > cli/f; backup cli 2026-01-15T10:00:00Z
mkdir api; echo 2 > api/f; backup api 2026-02-01T10:00:00Z
git rm -q cli.tar.gz; commit 2026-02-15T10:00:00Z
mkdir api; echo 3 > api/f; backup api 2026-03-01T10:00:00Z
`

// onlyStore takes away all settings but BACKUP_ARCHIVE_PATH.
var onlyStore = []string{"SIDECAR_STATE_DIR=", "UPSTREAM_SIGNING_KEY=", "SIDECAR_PORT="}

func wantOutput(t *testing.T, dir, script, want string) {
	t.Helper()
	if got := strings.TrimSpace(st.Sh(t, dir, script)); got != want {
		t.Errorf("%s: got %q, want %q", script, got, want)
	}
}

// restoreTo runs the restore command to a new folder, which it returns.
func (s site) restoreTo(t *testing.T, args ...string) (string, result) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "new", "out")
	return dir, s.run(t, onlyStore, append([]string{"restore", "--to", dir}, args...)...)
}

// says is want, for a command that prints on both outputs.
func (r result) says(t *testing.T, code int, phrases ...string) {
	t.Helper()
	if r.code != code || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(r.stdout+r.stderr, p) }) {
		t.Errorf("got %+v, want exit code %d and %q", r, code, phrases)
	}
}

func TestRestoreCommand(t *testing.T) {
	worker := newSite(t, history)
	commits := strings.Fields(st.Sh(t, worker.archives, "git log --reverse --format=%H"))
	for name, s := range map[string]site{
		"the worker's folder": worker,
		"a clone":             newSite(t, "git clone -q "+worker.archives+" ."),
		"a bare clone":        newSite(t, "git clone -q --bare "+worker.archives+" ."),
	} {
		t.Run(name, func(t *testing.T) {
			const snapshot = "find . -type f | sort | xargs cksum"
			before := st.Sh(t, s.archives, snapshot)
			for _, c := range []struct{ args, says, content string }{
				{"api", "stored 2026-03-01T10:00:00Z: 1 file, 1 commit.", "3 2026-03-01"},
				{"API", "api.tar.gz", "3 2026-03-01"},
				{"api.tar.gz", "Not included: The original history", "3 2026-03-01"},
				{"acme/api", "may be another owner's", "3 2026-03-01"},
				{"cli", "removed this archive on 2026-02-15", "c 2026-01-15"},
				{"api --version " + commits[0][:7], commits[0][:12], "1 2026-01-01"},
				{"api --version " + commits[3], commits[2][:12], "2 2026-02-01"},
				{"api --at 2026-02-01", "", "2 2026-02-01"},
				{"api --at 2026-02-01T10:59+01:00", "", "1 2026-01-01"},
				{"api --history", "may mix repositories of the same name", "3 2026-03-01 2026-02-01 2026-01-01"},
				{"api --history --at 2026-02-28", "2 commits", "2 2026-02-01 2026-01-01"},
			} {
				dir, got := s.restoreTo(t, strings.Fields(c.args)...)
				got.want(t, 0, c.says)
				wantOutput(t, dir, "echo $(cat f; git status --short; git log --format=%as)", c.content)
			}
			s.run(t, onlyStore, "versions", "cli").want(t, 0, commits[1][:12]+"  2026-01-15T10:00:00Z", "  2026-02-15T10:00:00Z\n")
			var list struct{ Versions []offline.Version }
			st.Check(t, json.Unmarshal([]byte(s.run(t, onlyStore, "versions", "api", "--json").stdout), &list))
			if v := list.Versions; len(v) != 3 || v[0].Commit != commits[4] || v[2].Commit != commits[0] || v[2].SizeBytes == 0 {
				t.Errorf("got %+v, want three versions, newest first", v)
			}
			wantOutput(t, s.archives, snapshot, strings.TrimSpace(before))
		})
	}
}

func TestRestoreCommandRefusals(t *testing.T) {
	s := newSite(t, history+"cp api.tar.gz a__web.tar.gz; cp api.tar.gz b__web.tar.gz")
	for _, c := range []struct {
		args   string
		code   int
		phrase string
	}{
		{"", 2, "one NAME, or --all"},
		{"api --all", 2, "one NAME, or --all"},
		{"api --to=", 2, "--to DIR"},
		{"api --at tuesday", 2, "--at: "},
		{"api --at=", 2, "--at: "},
		{"api --version=", 2, "--version is empty"},
		{"api --version abcd --at 2026-01-01", 2, "not both"},
		{"--all --version abcd", 2, "use --at"},
		{"ap", 1, `similar names are ["api.tar.gz"]`},
		{"web", 1, `["a__web.tar.gz" "b__web.tar.gz"]`},
		{"api --version HEAD", 1, "no version"},
		{"api --at 2025-12-31", 1, "first version is of 2026-01-01"},
		{"api --to " + s.archives + "/api", 1, "outside BACKUP_ARCHIVE_PATH"},
	} {
		dir, got := s.restoreTo(t, strings.Fields(c.args)...)
		got.want(t, c.code, c.phrase)
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s made a folder", c.args)
		}
	}
	s.run(t, []string{"BACKUP_ARCHIVE_PATH=" + t.TempDir()}, "versions", "api").want(t, 1, "has no archives")

	dir := t.TempDir()
	st.Sh(t, dir, "mkdir empty full; echo mine > full/f; echo mine > file")
	s.run(t, nil, "restore", "api", "--to", dir+"/full").want(t, 1, "overwrites nothing")
	s.run(t, nil, "restore", "api", "--to", dir+"/file").want(t, 1, "overwrites nothing")
	s.run(t, nil, "restore", "api", "--to", dir+"/empty").want(t, 0)
	wantOutput(t, dir, "echo $(cat full/f file empty/f; ls -A . empty full)", "mine mine 3 .: empty file full empty: .git f full: f")
}

func TestRestoreOfAnUncommittedFile(t *testing.T) {
	s := newSite(t, history+"mkdir api; echo 4 > api/f; tar -czf api.tar.gz api; rm -r api")
	s.run(t, nil, "versions", "api").want(t, 0, "\nuncommitted ")
	dir, got := s.restoreTo(t, "api", "--history")
	got.want(t, 0, "never committed", "4 commits")
	wantOutput(t, dir, "cat f", "4")

	st.Sh(t, s.archives, "git show HEAD:api.tar.gz | head -c 50 > api.tar.gz")
	st.Settle(t, s.archives)
	dir, got = s.restoreTo(t, "api")
	got.want(t, 0, "file in the folder is damaged")
	wantOutput(t, dir, "cat f", "3")
	_, got = s.restoreTo(t, "api", "--version", "uncommitted")
	got.want(t, 1, "cut short")
}

func TestRestoreAll(t *testing.T) {
	s := newSite(t, history+`echo junk > bad.tar.gz
mkdir cut; echo 1 > cut/f; tar -cf - cut/f | head -c 1024 | gzip > cut.tar.gz; rm -r cut
for name in .. .git .github "$(printf 'red\033[31m')" twin; do cp api.tar.gz "./$name.tar.gz"; done
`+st.Bundle+`mv acme__api.bundle twin.bundle; commit 2026-04-01T10:00:00Z`)
	dir, got := s.restoreTo(t, "--all")
	got.says(t, 1, "Failed to restore bad.tar.gz", "only part of cut.tar.gz", "Restored 8 of 10 archives", "failed: bad.tar.gz", "incomplete: cut.tar.gz")
	if strings.Contains(got.stdout+got.stderr, "\x1b") {
		t.Errorf("got an escape in %+v", got)
	}
	wantOutput(t, dir, "echo $(ls -A | tr -d '\\033'; cat api/f cli/f; ls -A ..)", "...tar.gz .git.tar.gz .github api cli cut red[31m.tar.gz twin.bundle twin.tar.gz 3 c out")

	dir, got = s.restoreTo(t, "--all", "--at", "2026-02-01", "--json")
	got.want(t, 0)
	statuses := map[string]int{}
	for line := range strings.Lines(got.stdout) {
		var out offline.Outcome
		st.Check(t, json.Unmarshal([]byte(line), &out))
		statuses[out.Status]++
		if out.Status == offline.Restored {
			wantOutput(t, out.Path, "git rev-parse HEAD^{tree}", out.TreeID)
		}
	}
	if statuses[offline.Restored] != 2 || statuses[offline.Skipped] != 8 {
		t.Errorf("got %v, want 2 restored and 8 skipped", statuses)
	}
	wantOutput(t, dir, "echo $(ls -A; cat api/f)", "api cli 2")
	_, got = s.restoreTo(t, "--all", "--at", "2020-01-01")
	got.says(t, 1, "nothing had been stored")
}

// wantNothingWhole wants no visible folder in dir, and no repository.
func wantNothingWhole(t *testing.T, dir string) {
	t.Helper()
	wantOutput(t, dir, "ls; find . -name .git", "")
}

func TestKilledRestoreJob(t *testing.T) {
	s := newSite(t, history+st.Bundle+"commit 2026-04-01T10:00:00Z")
	head := strings.TrimSpace(st.Sh(t, s.archives, "git rev-parse HEAD"))
	for command, archive := range map[string]string{"cat-file blob": "api.tar.gz", "read-tree": "api.tar.gz", "index-pack": "acme__api.bundle"} {
		t.Run(command, func(t *testing.T) {
			dir, path := t.TempDir(), "PATH="+os.Getenv("PATH")
			git := st.StallGit(t, command, false)
			srv := s.serve(t, "SIDECAR_RESTORE_PATH="+dir)
			job := st.OK[openapi.RestoreJob](t, srv.StartRestore(t, st.RestoreOf(archive, head)))
			git.Started(t)
			srv.stop(syscall.SIGKILL)
			wantNothingWhole(t, dir)

			srv = s.serve(t, "SIDECAR_RESTORE_PATH="+dir, path)
			if job = srv.Job(t, job.ID); job.Status != "failed" || job.Result != nil || !strings.Contains(job.Error, "restore again") {
				t.Errorf("got %+v, want a failed job", job)
			}
			wantOutput(t, dir, "ls -A", "")
			if job = srv.Restore(t, st.RestoreOf(archive, head)); job.Status != "succeeded" {
				t.Errorf("restoring again gave %+v", job)
			}
		})
	}
}

func TestKilledDuringThePush(t *testing.T) {
	s, git := newSite(t, st.Tar), st.StallGit(t, "push", false)
	env := []string{"SIDECAR_RESTORE_PATH=" + t.TempDir(), "SIDECAR_RESTORE_REMOTE=" + t.TempDir() + "/{name}"}
	srv := s.serve(t, env...)
	job := st.OK[openapi.RestoreJob](t, srv.StartRestore(t, st.PushOf("api.tar.gz")))
	git.Started(t)
	srv.stop(syscall.SIGKILL)
	job = s.serve(t, env...).Job(t, job.ID)
	if job.Status != "failed" || job.Result == nil || job.Result.PushedTo != "" || !strings.Contains(job.Error, "may or may not have arrived") {
		t.Fatalf("got %+v, want a failed job with its folder", job)
	}
	wantOutput(t, job.Result.Path, "git status --short; cat README.md", "hello")
}

func TestKilledRestoreCommand(t *testing.T) {
	s, path := newSite(t, history), []string{"PATH=" + os.Getenv("PATH")}
	for _, signal := range []os.Signal{syscall.SIGKILL, syscall.SIGINT} {
		for _, to := range []string{".", "new"} {
			dir, git := t.TempDir(), st.StallGit(t, "read-tree", false)
			args := []string{"restore", "api", "--to", filepath.Join(dir, to)}
			cmd := s.command(t, []string{"TMPDIR=" + t.TempDir()}, args...)
			st.Check(t, cmd.Start())
			git.Started(t)
			st.Check(t, cmd.Process.Signal(signal))
			if cmd.Wait() == nil {
				t.Errorf("%v: got exit code 0", signal)
			}
			wantNothingWhole(t, dir)
			s.run(t, path, args...).want(t, 0)
			wantOutput(t, dir, "find . -name '.incomplete*'; cat "+to+"/f", "3")
		}
	}
}

func TestAFailedMoveLeavesNoFiles(t *testing.T) {
	s := newSite(t, st.Store+"mkdir -p api/lost+found; echo 1 | tee api/a api/lost+found/f api/z; backup api 2026-01-01T10:00:00Z")
	dir := t.TempDir()
	st.Sh(t, dir, "mkdir lost+found")
	s.run(t, nil, "restore", "api", "--to", dir).want(t, 1, "restore to a new folder")
	wantOutput(t, dir, "find . | sort", ".\n./lost+found")
}

func TestADamagedVersionIsExplainedWithoutGitsWords(t *testing.T) {
	s := newSite(t, st.Store+"echo junk > api.tar.gz; git add api.tar.gz; commit 2026-01-01T10:00:00Z")
	_, got := s.restoreTo(t, "api")
	got.want(t, 1, "api.tar.gz: api.tar.gz in commit", "read another version: unexpected EOF\n")
}
