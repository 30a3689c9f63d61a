//go:build unix

package sidecar_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/demo"
	"github-backup-mcp/upstream/sidecar"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

// A workerRig is a sidecar on the store of a stand-in worker.
type workerRig struct {
	*rig
	worker *demo.Worker
}

// serveWorker starts a sidecar without SIDECAR_STORE_REMOTE, and takes the steps.
func serveWorker(t *testing.T, steps ...string) workerRig {
	t.Helper()
	worker, err := demo.NewWorker(t.TempDir(), demo.New(&demo.History{}, demo.Options{}), demo.WorkerOptions{SizeLimit: 4096})
	st.Check(t, err)
	w := workerRig{serveStore(t, worker.StoreDir(), ""), worker}
	w.do(t, steps...)
	return w
}

func serveStore(t *testing.T, dir, remote string) *rig {
	t.Helper()
	return start(t, sidecar.Config{ArchiveDir: dir, StoreRemote: remote, StateDir: t.TempDir(), SigningKey: st.NewKey()})
}

func (w workerRig) do(t *testing.T, steps ...string) {
	t.Helper()
	for _, step := range steps {
		st.Check(t, w.worker.Do(strings.Fields(step)...))
	}
}

func (r *rig) store(t *testing.T) openapi.Store {
	t.Helper()
	return st.OK[openapi.Store](t, r.Get(t, "/api/store"))
}

// states returns "name:state" for each file of the store, with spaces between.
func (r *rig) states(t *testing.T) string {
	t.Helper()
	var all []string
	for _, f := range r.store(t).Files {
		all = append(all, strings.TrimSuffix(f.Name, ".tar.gz")+":"+f.State)
	}
	return strings.Join(all, " ")
}

// pushState returns the remote's status, and how many of the commits are pushed.
func (r *rig) pushState(t *testing.T) string {
	t.Helper()
	s := r.store(t)
	return fmt.Sprintf("%s %d/%d", s.Remote.Status, s.PushedCommits, s.TotalCommits)
}

func (r *rig) storeChanges(t *testing.T, query string) openapi.StoreChanges {
	t.Helper()
	return st.OK[openapi.StoreChanges](t, r.Get(t, "/api/store/changes?"+query))
}

// outline writes a version as its commit's number, + and its name, and a removal with -.
func outline(page openapi.StoreChanges) string {
	var all []string
	for _, c := range page.Changes {
		sign := "+"
		if c.Blob == "" {
			sign = "-"
		}
		all = append(all, fmt.Sprint(c.Number, sign, strings.TrimSuffix(c.Name, ".tar.gz")))
	}
	return strings.Join(all, " ")
}

func TestStoreChanges(t *testing.T) {
	w := serveWorker(t)
	equal(t, "before the first run", w.pushState(t)+outline(w.storeChanges(t, "")), "not_configured 0/0")
	w.do(t, "create acme/api acme/docs acme/web", "run")
	first := w.storeChanges(t, "")
	w.do(t, "delete acme/docs acme/web", "commit acme/api", "run")

	all := w.storeChanges(t, "")
	equal(t, "changes", outline(all), "2+api 3+docs 4+web 5-docs 5-web 6+api")
	commits := strings.Split(w.sh(t, "git log --reverse --format='%H %ct'"), "\n")
	for _, c := range all.Changes {
		equal(t, "commit and time", fmt.Sprint(c.Commit, " ", c.CommittedAt.Unix()), commits[c.Number-1])
		if c.Blob != "" {
			equal(t, "blob and size", fmt.Sprint(c.Blob, " ", c.SizeBytes), w.sh(t, "echo "+c.Commit+":"+c.Name+" | git cat-file --batch-check='%(objectname) %(objectsize)'"))
		}
	}
	equal(t, "what is new", outline(w.storeChanges(t, "after="+strings.ToUpper(first.Last))), "5-docs 5-web 6+api")

	var pages []string
	for page := (openapi.StoreChanges{More: true}); page.More; {
		page = w.storeChanges(t, "limit=2&after="+page.Last)
		equal(t, "restart", page.Restart, false)
		pages = append(pages, outline(page))
	}
	equal(t, "pages, which split no commit", strings.Join(pages, " | "), "2+api 3+docs | 4+web 5-docs 5-web | 6+api")
	equal(t, "after the last", outline(w.storeChanges(t, "after="+all.Last)), "")
	for _, query := range []string{"after=HEAD", "after=--all", "after=" + all.Last[:12], "limit=0", "limit=10001"} {
		name, _, _ := strings.Cut(query, "=")
		w.Get(t, "/api/store/changes?"+query).Refused(t, "invalid_argument", name)
	}
}

func TestDemoSampleIsPushed(t *testing.T) {
	worker, _, err := demo.NewSampleWorker(t.TempDir(), time.Now(), demo.Options{})
	st.Check(t, err)
	r := serveStore(t, worker.StoreDir(), worker.RemoteDir())
	equal(t, "state", r.pushState(t), fmt.Sprintf("ok %s/%[1]s", r.sh(t, "git rev-list --count HEAD")))
}

func TestOnlyArchivesAreChanges(t *testing.T) {
	r := serve(t, `git init -q -b main; mkdir sub
		for name in a.tar.gz ':b c.tar.gz' é.bundle sub/d.tar.gz notes.txt; do echo 1 > "$name"; done
		ln -s a.tar.gz link.tar.gz; git add .; git commit -qm 1
		chmod +x a.tar.gz; git commit -qam 2
		git commit -q --allow-empty -m 3
		git mv a.tar.gz e.tar.gz; git commit -qm 4
		git checkout -qb side; echo 2 > e.tar.gz; git commit -qam side
		git checkout -q main; git merge -q --no-ff -m 5 side`)
	equal(t, "changes", outline(r.storeChanges(t, "")), "1+:b c 1+a 1+é.bundle 4-a 4+e 5+e")
}

func TestFilesAgainstHead(t *testing.T) {
	w := serveWorker(t, "create acme/cut acme/flipped acme/gone acme/grown acme/sound", "run")
	equal(t, "at first", w.states(t), "cut:same flipped:same gone:same grown:same sound:same")

	w.do(t, "grow_past_limit acme/grown", "create acme/new", "grow_past_limit acme/new", "run", "truncate_file cut.tar.gz", "remove_file gone.tar.gz")
	before, err := os.Stat(w.path("flipped.tar.gz"))
	st.Check(t, err)
	st.Check(t, os.WriteFile(w.path("flipped.tar.gz"), flip(w.load(t, "flipped.tar.gz"), 50), 0o600))
	st.Check(t, os.Chtimes(w.path("flipped.tar.gz"), time.Time{}, before.ModTime()))
	equal(t, "after damage", w.states(t), "cut:differs flipped:differs gone:missing grown:differs new:untracked sound:same")

	w.sh(t, "rm flipped.tar.gz; git checkout HEAD -- cut.tar.gz flipped.tar.gz gone.tar.gz; git add new.tar.gz")
	equal(t, "after repair", w.states(t), "cut:same flipped:same gone:same grown:differs new:untracked sound:same")
}

func TestOnlyALiveWorkerMakesAFileChanging(t *testing.T) {
	w := serveWorker(t, "create acme/api", "run", "commit acme/api", "run_killed_while_cloning acme/api")
	equal(t, "a dead worker's clone", w.states(t), "api:missing")
	w.lookUp(t, "acme/api").Refused(t, "not_found", "a run stopped")

	st.Sh(t, w.config.ArchiveDir, "mkdir -p api/.git/objects/pack; touch api/.git/objects/pack/tmp_pack; touch -t 202001010000 api api/.git")
	equal(t, "while it clones", w.states(t), "api:changing")
	w.lookUp(t, "acme/api").Refused(t, "archive_changing", "the worker is making")
	st.Sh(t, w.config.ArchiveDir, "echo half > api.tar.gz")
	equal(t, "while it packs", w.states(t), "api:changing")
	st.Sh(t, w.config.ArchiveDir, "find api api.tar.gz -exec touch -t 202001010000 {} +")
	equal(t, "once it has died there", w.states(t), "api:differs")
}

func TestUnpushedCommitsAndTheIndexLock(t *testing.T) {
	w := serveWorker(t, "create acme/api", "run")
	equal(t, "at first", w.pushState(t), "not_configured 2/2")
	w.do(t, "store_refuses_pushes", "create acme/web", "run")
	equal(t, "after a refused push", w.pushState(t), "not_configured 2/3")
	w.sh(t, "git gc -q")
	equal(t, "with packed refs", w.pushState(t), "not_configured 2/3")
	w.do(t, "store_accepts_pushes")
	w.sh(t, "git push -q origin main")
	equal(t, "after a push", w.pushState(t), "not_configured 3/3")

	equal(t, "lock", w.store(t).IndexLockedAt, nil)
	w.do(t, "leave_index_lock")
	equal(t, "locked", w.store(t).IndexLockedAt != nil, true)
	equal(t, "files while locked", w.states(t), "api:same web:same")
}

func TestRewrittenHistory(t *testing.T) {
	w := serveWorker(t, "create acme/api acme/docs acme/web", "run")
	old := w.storeChanges(t, "")
	w.sh(t, "git reset -q --hard HEAD~")
	equal(t, "after a reset", outline(w.storeChanges(t, "")), "2+api 3+docs")
	w.sh(t, "git reset -q --hard HEAD~; cp api.tar.gz x.tar.gz; git add x.tar.gz; git commit -qm other")
	page := w.storeChanges(t, "after="+old.Last)
	equal(t, "after another commit", fmt.Sprint(page.Restart, " ", outline(page)), "true 2+api 3+x")
	equal(t, "pushed", w.pushState(t), "not_configured 2/3")
	w.files(t, "web.tar.gz", "commit="+old.Last).Refused(t, "not_found", "has no commit")

	w.sh(t, "rm -rf .git; git init -q -b main --object-format=sha256; git add .; git commit -qm anew")
	equal(t, "in a new repository", outline(w.storeChanges(t, "after="+page.Last)), "1+api 1+x")
	equal(t, "its files", w.states(t)+" "+w.pushState(t), "api:same x:same not_configured 0/1")
	equal(t, "committed", st.OK[openapi.Verification](t, w.verify(t, "x.tar.gz")).Committed, true)
}

func TestClonesOfTheRemote(t *testing.T) {
	w := serveWorker(t, "create acme/api acme/web", "run", "delete acme/web", "run")
	want, dir := w.storeChanges(t, ""), t.TempDir()
	for name, c := range map[string]struct{ script, state string }{
		"fresh":        {"git clone -q $remote $name", "api:same not_configured 4/4"},
		"bare":         {"git clone -q --bare $remote $name", "api:missing not_configured 0/4"},
		"borrowing":    {"git clone -q --shared $remote $name", "api:same not_configured 4/4"},
		"linked":       {"git clone -q $remote base; git -C base worktree add -q --detach ../$name", "api:same not_configured 4/4"},
		"without-head": {"git init -q --bare -b master other; git -C $remote push -q $PWD/other main; git clone -q other $name", "api:missing not_configured 4/4"},
	} {
		t.Run(name, func(t *testing.T) {
			st.Sh(t, dir, "remote="+w.worker.RemoteDir()+"; name="+name+"; "+c.script)
			r := serveStore(t, filepath.Join(dir, name), "")
			equal(t, "state", r.states(t)+" "+r.pushState(t), c.state)
			equal(t, "the same changes", slices.Equal(r.storeChanges(t, "").Changes, want.Changes), true)
			st.OK[openapi.Verification](t, r.Get(t, "/api/archives/web.tar.gz/verify?commit="+want.Changes[1].Commit))
			equal(t, "with the remote", serveStore(t, r.config.ArchiveDir, w.worker.RemoteDir()).pushState(t), "ok 4/4")
		})
	}
	t.Run("shallow", func(t *testing.T) {
		st.Sh(t, dir, "git clone -q --depth 1 file://"+w.worker.RemoteDir()+" shallow")
		r := serveStore(t, filepath.Join(dir, "shallow"), "")
		r.Get(t, "/api/store/changes").Refused(t, "not_configured", "git fetch --unshallow")
		st.OK[openapi.Verification](t, r.verify(t, "api.tar.gz"))
		r.sh(t, "git fetch -q --unshallow")
		equal(t, "once that is done", outline(r.storeChanges(t, "")), outline(want))
	})
}

func TestFolderThatIsNoRepository(t *testing.T) {
	w := serveWorker(t, "create acme/api", "run")
	old := w.storeChanges(t, "")
	// The repository around the folder is not the store.
	w.sh(t, "rm -rf .git; git init -q ..; git add .; git commit -qm outer")
	equal(t, "is git", w.store(t).IsGit, false)
	equal(t, "state", w.states(t)+" "+w.pushState(t), "api:untracked not_configured 0/0")
	page := w.storeChanges(t, "after="+old.Last)
	equal(t, "restart, with no changes", page.Restart && len(page.Changes) == 0, true)
	v := st.OK[openapi.Verification](t, w.verify(t, "api.tar.gz"))
	equal(t, "neither committed nor pushed", !v.Committed && v.Pushed == nil, true)
	w.files(t, "api.tar.gz", "commit="+old.Last).Refused(t, "not_found", "not a git repository")
}

func TestDamagedStoreIsNotTakenForSound(t *testing.T) {
	const object = `object() { git rev-parse $1 | sed 's|..|.git/objects/&/|'; }; `
	for script, want := range map[string]string{
		"rm -rf .git/objects":               ".git/objects",
		"rm .git/HEAD":                      "HEAD",
		": > .git/refs/heads/main":          "holds no commit ID",
		"rm -f $(object HEAD)":              "cannot be read",
		"rm -f $(object HEAD:api.tar.gz)":   "lacks the object for api.tar.gz",
		"rm -f $(object HEAD~:api.tar.gz)":  "lacks the object for api.tar.gz",
		"rm -f $(object HEAD^{tree})":       "cannot be read",
		"rm -f $(object HEAD~)":             "cannot be read",
		"rm -rf .git; echo gitdir: x >.git": ".git/objects",
	} {
		t.Run(script, func(t *testing.T) {
			w := serveWorker(t, "create acme/api", "run", "commit acme/api", "run")
			equal(t, "at first", w.states(t), "api:same")
			w.sh(t, object+script)
			serveStore(t, w.config.ArchiveDir, "").Get(t, "/api/store").Refused(t, "not_configured", want)
			if !strings.Contains(script, "HEAD~") { // a running sidecar reads old commits only once
				w.Get(t, "/api/store").Refused(t, "not_configured", want)
			}
			st.OK[openapi.ArchiveFiles](t, w.files(t, "api.tar.gz", ""))
		})
	}
}

// readEverything calls each route that reads the store.
func (r *rig) readEverything(t *testing.T) {
	t.Helper()
	equal(t, "state", r.states(t)+" "+r.pushState(t), "api:same ok 3/3")
	old := "commit=" + r.storeChanges(t, "").Changes[0].Commit
	st.OK[openapi.Verification](t, r.verify(t, "api.tar.gz"))
	st.OK[openapi.Verification](t, r.Get(t, "/api/archives/api.tar.gz/verify?"+old))
	st.OK[openapi.ArchiveFile](t, r.Get(t, "/api/archives/api.tar.gz/file?path=README.md&"+old))
}

func TestStoreAndRemoteAreOnlyRead(t *testing.T) {
	w := serveWorker(t, "create acme/api", "run", "commit acme/api", "run")
	// A lock that came and went would change its folder's time.
	st.Sh(t, w.worker.Dir(), "find . -exec touch -t 202001010000 {} +")
	serveStore(t, w.config.ArchiveDir, w.worker.RemoteDir()).readEverything(t)
	equal(t, "changed", st.Sh(t, w.worker.Dir(), "find . -mtime -100"), "")
}

func TestNothingThatTheStoreNamesIsRun(t *testing.T) {
	w, dir := serveWorker(t, "create acme/api", "run", "commit acme/api", "run"), t.TempDir()
	w.sh(t, "dir="+dir+`
		printf '#!/bin/sh\ntouch %s/ran\n' $dir > $dir/program; chmod +x $dir/program
		echo '* filter=x diff=x' > .gitattributes
		for repo in .git ../origin.git; do
			mkdir -p $repo/info $repo/hooks; cp .gitattributes $repo/info/attributes
			for hook in post-index-change reference-transaction fsmonitor-watchman; do cp $dir/program $repo/hooks/$hook; done
			for key in core.fsmonitor core.pager core.sshCommand core.alternateRefsCommand diff.external diff.x.textconv \
				filter.x.clean filter.x.smudge gpg.program credential.helper remote.origin.uploadpack; do
				git config -f $repo/config $key $dir/program
			done
		done`)
	serveStore(t, w.config.ArchiveDir, w.worker.RemoteDir()).readEverything(t)
	equal(t, "after the sidecar", st.Sh(t, dir, "ls"), "program\n")
	w.sh(t, "git status")
	equal(t, "after git itself", st.Sh(t, dir, "ls"), "program\nran\n")
}

func TestStoreOfAnotherUser(t *testing.T) {
	w := serveWorker(t, "create acme/api", "run", "commit acme/api", "run")
	if os.Geteuid() == 0 {
		st.Sh(t, w.worker.Dir(), "chown -R 1 .")
	} else {
		st.WrapGit(t, "-c", "export GIT_TEST_ASSUME_DIFFERENT_OWNER=1") // only root can give files away
	}
	if out := st.Sh(t, w.config.ArchiveDir, "git -c a.b=c log 2>&1 || :"); !strings.Contains(out, "safe.directory") {
		t.Fatalf("git itself accepts the folder: %s", out)
	}
	serveStore(t, w.config.ArchiveDir, w.worker.RemoteDir()).readEverything(t)
}

func TestStoreWhileTheWorkerCommits(t *testing.T) {
	w := serveWorker(t, "create acme/api acme/still acme/web", "run")
	r := serveStore(t, w.config.ArchiveDir, w.worker.RemoteDir())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for i := range 8 {
			w.do(t, "commit acme/api acme/web", "run")
			if i%4 == 1 {
				st.Sh(t, w.config.ArchiveDir, "git gc -q --prune=now")
			}
		}
	}()
	defer func() { <-done }()
	var seen []openapi.StoreChange
	var page openapi.StoreChanges
	for running := true; running; {
		select {
		case <-done:
			running = false
		default:
		}
		s := r.store(t)
		equal(t, "the remote, and a file left alone", s.Remote.Status+" "+s.Files[1].State, "ok same")
		page = r.storeChanges(t, "after="+page.Last)
		equal(t, "restart", page.Restart, false)
		seen = append(seen, page.Changes...)
	}
	equal(t, "at the end", r.states(t)+" "+r.pushState(t), "api:same still:same web:same ok 20/20")
	equal(t, "read in steps and at once", slices.Equal(seen, w.storeChanges(t, "").Changes), true)
}
