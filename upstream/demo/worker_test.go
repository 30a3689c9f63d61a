package demo_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/upstream/demo"
)

// want checks the lines that a command prints.
func (w testWorker) want(command string, lines ...string) {
	w.t.Helper()
	if got := w.sh(command); !slices.Equal(got, lines) {
		w.t.Errorf("%s:\n got %q\nwant %q", command, got, lines)
	}
}

// wantTree checks the id that git gives to what tar unpacks from an archive in the folder.
func (w testWorker) wantTree(file, top, treeID string) {
	w.t.Helper()
	w.want(fmt.Sprintf("rm -rf out; mkdir out; tar -xzf _Repos/%s -C out; ls out; cd out/%s; git init -q --template=; git add -Af; git write-tree",
		file, top), top, treeID)
}

// wantResults checks the last run's results, each as "repository" or "repository: error".
func (w testWorker) wantResults(want ...string) {
	w.t.Helper()
	h := w.history()
	var got []string
	for _, r := range h.Results {
		if r.RunID == h.Runs[len(h.Runs)-1].ID {
			got = append(got, strings.TrimSuffix(r.RepoFullName+": "+r.ErrorMessage, ": "))
		}
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("got the results %q, want %q", got, want)
	}
}

// backedUp returns a worker that has backed up acme/api and acme/web.
func backedUp(t *testing.T) testWorker {
	t.Helper()
	w := newTestWorker(t, demo.WorkerOptions{SizeLimit: 4096})
	w.do("create acme/api acme/web", "run")
	return w
}

func TestCommitIDsAreGitsOwn(t *testing.T) {
	t.Parallel()
	w := newTestWorker(t, demo.WorkerOptions{})
	// The first four sort differently in a tree than by name.
	err := w.SetFiles("acme/api",
		demo.File{Path: "a/b/c/deep", Content: "\x00\xff"}, demo.File{Path: "a.txt"}, demo.File{Path: "a-b"}, demo.File{Path: "a0", Content: "x\r\n"},
		demo.File{Path: strings.Repeat("long name/", 15) + "end", Content: "long"},
		demo.File{Path: "run", Content: "#!/bin/sh\n", Mode: demo.Executable}, demo.File{Path: "link", Content: "a.txt", Mode: demo.Symlink})
	if err != nil {
		t.Fatal(err)
	}
	w.do("run")
	first := w.state().Repos[0].Head
	w.wantTree("api.tar.gz", "api", first.TreeID)

	w.do("add_submodule acme/api", "run")
	second := w.state().Repos[0].Head
	submodule := second.Files[slices.IndexFunc(second.Files, func(f demo.File) bool { return f.Mode == demo.Submodule })]
	commit := func(c *demo.Commit, parents string) string {
		return fmt.Sprintf("GIT_AUTHOR_DATE='@%d +0000' GIT_COMMITTER_DATE='@%[1]d +0000' "+
			"git -c user.name=Sample -c user.email=sample@example.com commit-tree %s -m '%s' $(git write-tree)\n", c.Time.Unix(), parents, c.Subject)
	}
	w.want("cd out/api\n"+commit(first, "")+
		"tar -xzf ../../_Repos/api.tar.gz -C ..; git add -Af; git update-index --add --cacheinfo 160000,"+submodule.Content+",vendor/lib\n"+
		commit(second, "-p "+first.ID), first.ID, second.ID)
	if got := w.history().Results[1].CommitHash; got != second.ID {
		t.Errorf("the result has the commit %s, want %s", got, second.ID)
	}
}

func TestArchivesOfSubmodulesPointersAndEmptyRepositories(t *testing.T) {
	t.Parallel()
	w := backedUp(t)
	w.do("add_submodule acme/web", "add_lfs_pointer acme/api", "create_empty acme/empty", "create acme/headless", "remove_default_branch acme/headless", "run")
	w.want("tar -tzf _Repos/web.tar.gz", "web/", "web/.gitmodules", "web/README.md", "web/src/", "web/src/main.go", "web/vendor/", "web/vendor/lib/")
	w.want("tar -xzOf _Repos/web.tar.gz web/.gitmodules | git config -f - submodule.vendor/lib.path", "vendor/lib")
	w.want(`tar -xzOf _Repos/api.tar.gz api/assets/model.bin | sed 's/:[0-9a-f]\{64\}$//'`, "version https://git-lfs.github.com/spec/v1", "oid sha256", "size 36")
	w.want("tar -tzf _Repos/empty.tar.gz; tar -tzf _Repos/headless.tar.gz", "empty/", "headless/")
	for file, want := range map[string][3]int{"api.tar.gz": {4, 1, 0}, "web.tar.gz": {3, 0, 1}, "empty.tar.gz": {}} {
		if a := w.state().RemoteHead[file]; [3]int{a.Files, a.LFSPointers, a.Submodules} != want || a.RunID != 2 {
			t.Errorf("%s: got %+v, want %v files, pointers and submodules", file, a, want)
		}
	}
}

func TestForcePushTransferAndPushDuringClone(t *testing.T) {
	t.Parallel()
	w := backedUp(t)
	before := w.state()
	w.do("force_push acme/api src/main.go", "rename acme/web globex/web", "run")
	after := w.state()
	w.want("tar -tzf _Repos/api.tar.gz", "api/", "api/CHANGELOG.md", "api/README.md")
	if after.Repos[0].Head.Parent != nil {
		t.Error("the force-push kept the commit that it replaced")
	}
	old, moved := before.Head["web.tar.gz"], after.Versions[0]
	if moved.Repo != "globex/web" || moved.SourceCommit != old.SourceCommit || moved.Blob == old.Blob || !after.Versions[2].Removed {
		t.Errorf("got %+v, want web.tar.gz removed, and its commit stored again in other bytes", after.Versions)
	}

	w.do("commit acme/api", "commit_during_clone acme/api", "run")
	s := w.state()
	if api := s.Repos[0]; api.SavedHash != api.Head.Parent.ID || s.Head["api.tar.gz"].SourceCommit != api.Head.ID {
		t.Errorf("got %+v and %+v, want an archive of a later commit than the saved one", api, s.Head["api.tar.gz"])
	}
}

func TestKilledRuns(t *testing.T) {
	t.Parallel()
	w := backedUp(t)
	w.do("commit acme/api acme/web", "run_killed_while_cloning acme/web")
	w.wantResults("acme/api")
	w.want("ls _Repos", "README.md", "api.tar.gz", "web")
	w.do("run_killed")
	w.wantResults()
	w.do("commit acme/api", "run_killed acme/api")
	w.wantResults("acme/api")
	if h := w.history(); h.Runs[1].Status != "running" || h.Runs[3].CompletedAt != nil || len(h.Snapshots) != 1 {
		t.Errorf("got %+v and %d snapshots, want the killed runs running, with none", h.Runs, len(h.Snapshots))
	}
	w.do("run")
	w.wantResults("acme/web")
	w.want("ls _Repos", "README.md", "api.tar.gz", "web.tar.gz")
}

func TestWorkerMeetsWhatOtherProgramsDid(t *testing.T) {
	t.Parallel()
	w := backedUp(t)
	w.do("leave_index_lock", "store_refuses_pushes", "commit acme/api", "run")
	w.wantResults("acme/api: commit failed: Commit api.tar.gz: exit status 128")
	w.sh("rm _Repos/.git/index.lock")
	w.do("run")
	w.wantResults("acme/api: push failed: Push (api): exit status 1")
	w.want("cd _Repos; git push -q --dry-run origin main; git push -q origin main || echo refused; git push -q || echo no upstream", "refused", "no upstream")
	if s := w.state(); s.Versions[0].Pushed || s.RemoteHead["api.tar.gz"].RunID != 1 || s.Head["api.tar.gz"].RunID != 3 {
		t.Errorf("got %+v, want run 3's archive committed and not pushed", s)
	}
	w.sh("rm origin.git/hooks/pre-receive; git -C _Repos push -q origin main")
	if s := w.state(); !s.Versions[0].Pushed || s.RemoteHead["api.tar.gz"].RunID != 3 {
		t.Errorf("got %+v, want run 3's archive pushed", s)
	}

	w.sh("git -C _Repos rm -q web.tar.gz; git -C _Repos commit -qm 'By hand'")
	w.do("run")
	h := w.history()
	if last := h.Snapshots[len(h.Snapshots)-1]; last.TotalCommits != 6 || last.ArchiveCount != 1 {
		t.Errorf("got %+v, want 6 commits and 1 archive", last)
	}
	w.want("git -C origin.git rev-parse HEAD", h.Snapshots[len(h.Snapshots)-1].HeadCommit)

	w.sh("rm -rf _Repos/.git")
	if s := w.state(); len(s.Head) != 0 || len(s.RemoteHead) != 1 || len(s.Folder) != 1 {
		t.Errorf("without .git, got %+v", s)
	}
	w.do("commit acme/api", "run")
	w.wantResults("acme/api: push failed: Push (api): exit status 1")
	w.sh("rm -rf origin.git")
	w.do("run")
	w.wantResults("acme/api: push failed: Push (api): exit status 128")
}

func TestSnapshotCountsAnOversizedFile(t *testing.T) {
	t.Parallel()
	w := backedUp(t)
	w.do("grow_past_limit acme/web", "run")
	s, snapshot := w.state(), w.history().Snapshots[1]
	if web := s.Folder["web.tar.gz"]; web.Size <= 4096 || snapshot.TotalArchiveSizeBytes != web.Size+s.Folder["api.tar.gz"].Size {
		t.Errorf("got %+v for the folder %+v", snapshot, s.Folder)
	}
	w.do("shrink acme/web", "run")
	w.wantResults("acme/web")
}

func TestClocks(t *testing.T) {
	t.Parallel()
	start := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	w := newTestWorker(t, demo.WorkerOptions{Start: start, StoreSkew: time.Minute})
	w.Advance(8 * 24 * time.Hour)
	w.do("create acme/api", "run")
	w.want("git -C _Repos log -1 --format='%cd %s' --date=iso", "2026-03-09 09:01:02 +0000 Backup Added on 2026-03-09 Monday 09:01:02 for the repo api")
	info, err := os.Stat(filepath.Join(w.StoreDir(), "api.tar.gz"))
	if err != nil {
		t.Fatal(err)
	}
	h := w.history()
	var got []string
	for _, at := range []time.Time{info.ModTime(), h.Results[0].CreatedAt, *h.Runs[0].CompletedAt, w.Now()} {
		got = append(got, at.UTC().Format(time.Stamp))
	}
	if want := []string{"Mar  9 09:01:02", "Mar  9 09:00:03", "Mar  9 09:00:05", "Mar  9 09:00:05"}; !slices.Equal(got, want) {
		t.Errorf("got %q for the file, the result, the run's end and the clock, want %q", got, want)
	}
}

func TestBadStepsAreErrorsAndChangeNothing(t *testing.T) {
	t.Parallel()
	w := backedUp(t)
	before := w.state()
	for step, impossible := range map[string]bool{
		"": false, "fly": false, "run now": false, "create": false, "create api": false, "create acme/..": false,
		"rename acme/api": false, "remove_file ../app.db": false,
		"create ACME/api": true, "delete acme/none": true, "rename acme/api acme/web": true, "show acme/api": true,
		"force_push acme/api none": true, "shrink acme/api": true, "forget_hash acme/none": true, "run_killed acme/api": true,
		"remove_index_lock": true, "store_accepts_pushes": true, "truncate_file none": true, "check_out_file none": true,
	} {
		if err := w.Do(strings.Fields(step)...); err == nil || errors.Is(err, demo.ErrImpossibleStep) != impossible {
			t.Errorf("%q: got %v, want an error with impossible = %t", step, err, impossible)
		}
	}
	for _, files := range [][]demo.File{
		{{Path: "../a"}}, {{Path: ".git/config"}}, {{Path: "a"}, {Path: "a"}}, {{Path: "a"}, {Path: "a/b"}},
		{{Path: "a", Mode: 0o644}}, {{Path: "a", Mode: demo.Submodule}},
	} {
		if w.SetFiles("acme/new", files...) == nil {
			t.Errorf("SetFiles accepted %v", files)
		}
	}
	if _, err := demo.NewWorker(w.Dir(), w.system, demo.WorkerOptions{}); err == nil {
		t.Error("a second worker took over the directory")
	}
	if !reflect.DeepEqual(w.state(), before) || len(w.history().Runs) != 1 {
		t.Error("a refused step changed something")
	}
}

func TestUsersGitSettingsDoNotReachTheWorker(t *testing.T) {
	home := t.TempDir()
	config := filepath.Join(home, ".gitconfig")
	if err := os.WriteFile(config, []byte("not a config file"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", home)
	for _, name := range []string{"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_DIR", "GIT_INDEX_FILE"} {
		t.Setenv(name, config)
	}
	backedUp(t).wantResults("acme/api", "acme/web")
}
