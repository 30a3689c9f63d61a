package proof_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

const (
	verify = "verify_archive_integrity"
	audit  = "audit_backup_coverage"
	api    = `{"repo_name":"acme/api"}`
	deep   = `{"verify_archives":true}`
)

func newRig(t *testing.T, o rig.Options) *rig.Rig {
	t.Helper()
	t.Parallel()
	if o.Worker = new(demo.WorkerOptions); o.GitHub == nil {
		o.GitHub = new(demo.GitHubOptions)
	}
	r := rig.New(t, o)
	r.Steps("create acme/api globex/notes")
	return r
}

func sh(t *testing.T, dir, stdin, script string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(stdin)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "COPYFILE_DISABLE=1"}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// backUpWithGit backs files up as acme/api. It then makes the archive again with
// git and tar, which convert what the stand-in worker does not, and runs change in the clone.
func backUpWithGit(t *testing.T, r *rig.Rig, files []demo.File, change string) {
	t.Helper()
	if err := r.Worker.SetFiles("acme/api", files...); err != nil {
		t.Fatal(err)
	}
	r.Steps("run")
	dir := t.TempDir()
	sh(t, dir, "", "git init -q source")
	for _, f := range files {
		id := "$(git hash-object -w --no-filters --stdin)"
		if f.Mode == demo.Submodule {
			id = f.Content
		}
		sh(t, dir, f.Content, fmt.Sprintf("cd source; git update-index --add --cacheinfo %o %s '%s'", max(f.Mode, demo.Regular), id, f.Path))
	}
	sh(t, dir, "", "git -C source -c user.name=a -c user.email=a@example.com commit -qm one; git clone -q source api; cd api; rm -rf .git\n"+
		change+"\ncd ..; tar -czf "+r.ArchiveDir+"/api.tar.gz api; touch -t 202001010000 "+r.ArchiveDir+"/api.tar.gz")
}

func TestArchivesThatGitAndTarMade(t *testing.T) {
	const weights = "what LFS keeps"
	files := []demo.File{
		{Path: ".gitattributes", Content: "*.sh eol=lf\n*.bat eol=crlf\n*.c ident\nboth.c eol=crlf\n*.bin filter=lfs -text\n*.ps1 working-tree-encoding=UTF-16LE\n"},
		{Path: "README.md", Content: "text\n"},
		{Path: "empty", Content: ""},
		{Path: "docs/é ü.md", Content: "windows\r\n"},
		{Path: "run.sh", Content: "#!/bin/sh\n", Mode: demo.Executable},
		{Path: "link", Content: "README.md", Mode: demo.Symlink},
		{Path: "vendor/lib", Content: strings.Repeat("1", 40), Mode: demo.Submodule},
		{Path: "make.bat", Content: "one\ntwo\n"},
		{Path: "main.c", Content: "/* $Id$ */\n"},
		{Path: "both.c", Content: "/* $Id$ */\nint a;\n"},
		{Path: "model.bin", Content: fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%x\nsize %d\n", sha256.Sum256([]byte(weights)), len(weights))},
	}
	for name, c := range map[string]struct {
		extra                 demo.File
		change, status, paths string
	}{
		"as cloned":                {change: `grep -q '\$Id: ' both.c; test $(wc -c <make.bat) = 10`, status: "matches_github"},
		"with LFS content":         {change: "printf '" + weights + "' >model.bin", status: "matches_github"},
		"with a submodule":         {change: "echo x >vendor/lib/x.go; echo y >vendor/lib/y.go", status: "not_checked", paths: "vendor/lib"},
		"with a hard link":         {extra: demo.File{Path: "copy.md", Content: "text\n"}, change: "ln -f README.md copy.md", status: "matches_github"},
		"mixed line ends":          {extra: demo.File{Path: "mixed.bat", Content: "one\r\ntwo\n"}, status: "not_checked", paths: "mixed.bat"},
		"large and converted":      {extra: demo.File{Path: "large.bat", Content: strings.Repeat("a\n", 1<<20)}, status: "not_checked", paths: "large.bat"},
		"in another encoding":      {extra: demo.File{Path: "a/b.ps1", Content: "echo\n"}, status: "not_checked", paths: "a/b.ps1"},
		"with git's own files":     {change: "mkdir .git; echo x >.git/config", status: "not_checked", paths: ".git"},
		"with an empty ident":      {extra: demo.File{Path: "old.c", Content: "$Id: $\n"}, status: "matches_github"},
		"with an old ident":        {extra: demo.File{Path: "old.c", Content: "$Id: " + strings.Repeat("1", 40) + " $\n"}, status: "not_checked", paths: "old.c"},
		"converted by the host":    {change: `printf 'text\r\n' >README.md`, status: "matches_github"},
		"converted against a rule": {change: `printf '#!/bin/sh\r\n' >run.sh`, status: "differs", paths: "run.sh"},
		"committed with CRLF":      {extra: demo.File{Path: "dos.txt", Content: strings.Repeat("a\r\n", 100)}, change: `printf 'b\r\n' >>dos.txt`, status: "differs", paths: "dos.txt"},
		"changed":                  {change: "echo test >README.md", status: "differs", paths: "README.md"},
		"missing and extra":        {change: "mv empty added", status: "differs", paths: "added,empty"},
		"other LFS content":        {change: "echo other >model.bin", status: "differs", paths: "model.bin"},
		"changed with CRLF":        {change: `printf 'one\r\ntwx\r\n' >make.bat`, status: "differs", paths: "make.bat"},
		"changed beside ident":     {change: "echo 'int b;' >>main.c", status: "differs", paths: "main.c"},
		"another link":             {change: "ln -sf run.sh link", status: "differs", paths: "link"},
		"no longer executable":     {change: "chmod -x run.sh", status: "differs", paths: "run.sh"},
	} {
		t.Run(name, func(t *testing.T) {
			r, files := newRig(t, rig.Options{}), files[:len(files):len(files)]
			if c.extra.Path != "" {
				files = append(files, c.extra)
			}
			backUpWithGit(t, r, files, c.change)
			doc := r.Call(verify, api).Want("proof.status", c.status)
			if got := doc.Get("proof.differing_paths.*") + doc.Get("proof.not_compared.*"); got != c.paths {
				t.Errorf("it names %q, want %q: %s", got, c.paths, doc.Raw)
			}
		})
	}
}

// tamper commits and pushes an archive of acme/api with other content, as its keeper could.
func tamper(t *testing.T, r *rig.Rig, change string) {
	t.Helper()
	sh(t, r.ArchiveDir, "", "tar -xzf api.tar.gz; cd api; "+change+"; cd ..; tar -czf api.tar.gz api; rm -r api; touch -t 202001010000 api.tar.gz\n"+
		"git -c user.name=a -c user.email=a@example.com commit -qm other api.tar.gz; git push -q origin main")
}

func TestAMismatchIsFoundAndRepaired(t *testing.T) {
	r := newRig(t, rig.Options{})
	r.Steps("run")
	good := r.Call(verify, api).Want("proof.status", "matches_github").Get("version")
	tamper(t, r, "echo changed >README.md")
	r.Steps("commit acme/api") // a later commit must not excuse it
	r.Call(verify, api).Want("integrity_status", "VALID_UNCOMPROMISED", "proof.status", "differs", "proof.differing_paths.*", "README.md").
		Says("warnings.*", "Do not rely on it").Says("proof.reason", "last recorded commit")
	r.Call(audit, deep).Want("verdict", "at_risk", "findings.0.kind", "content_mismatch", "findings.0.severity", "critical", "findings.0.recoverable_version", good).
		Says("findings.0.commands.*", "latest_commit_hash")
	r.Steps("forget_hash acme/api", "run")
	r.Call(audit, deep).Want("verdict", "ok", "archives.*.proof", "matches_github,matches_github")
}

func TestAnOlderCommitDoesNotPass(t *testing.T) {
	r := newRig(t, rig.Options{})
	r.Steps("commit acme/api", "run")
	tamper(t, r, "rm CHANGELOG.md")
	r.Call(verify, api).Want("proof.status", "differs", "proof.differing_paths.*", "CHANGELOG.md")
}

func TestACopiedArchiveDoesNotBringItsProof(t *testing.T) {
	r := newRig(t, rig.Options{})
	r.Steps("run")
	r.Call(audit, deep).Want("verdict", "ok")
	sh(t, r.ArchiveDir, "", "cp notes.tar.gz api.tar.gz; touch -t 202001010000 api.tar.gz; git -c user.name=a -c user.email=a@example.com commit -qm other api.tar.gz")
	r.Call(audit, deep).Want("archives.*.proof", "differs,matches_github")
	r.Call("restore_repository", api).Says("approval.preview", "Proof: differs")
}

func TestAPushBetweenHeadAndClone(t *testing.T) {
	r := newRig(t, rig.Options{})
	r.Steps("commit_during_clone acme/api", "run")
	cloned := rig.Must(r.Worker.State())(t).Repos[0].Head.ID
	r.Steps("commit acme/api", "commit acme/api")
	r.Call(verify, api).Want("proof.status", "matches_github", "proof.commit", cloned).Says("proof.reason", "pushed before it cloned")
	if requests := r.GitHub.Requests(); len(requests) > 3 {
		t.Errorf("it took %q", requests)
	}
}

func TestAProofIsMadeOnceAndOutlivesTheRepository(t *testing.T) {
	r := newRig(t, rig.Options{})
	r.Steps("commit_on_branch acme/api", "tag acme/api", "tag acme/api", "run")
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			r.Call(verify, api).Want("proof.status", "matches_github", "branches_not_included", "1", "tags_not_included", "2")
		})
	}
	callers.Wait()
	first := r.Call(verify, api)
	if requests := r.GitHub.Requests(); len(requests) != 3 {
		t.Errorf("five calls took %q", requests)
	}

	r.Steps("delete acme/api globex/notes", "run")
	r.Call(verify, rig.With(api, "version", first.Get("version"))).Want("proof.status", "matches_github", "proof.commit", first.Get("proof.commit"))
	r.Call("restore_repository", api).Says("approval.preview", "Proof: matches_github", first.Get("proof.commit"))
	r.Call("restore_repository", `{"repo_name":"globex/notes"}`).Says("approval.preview", "Proof: none")
	if requests := r.GitHub.Requests(); len(requests) > 0 {
		t.Errorf("a kept proof took %q", requests)
	}
}

func TestAnOldVersionHasItsOwnCommit(t *testing.T) {
	r := newRig(t, rig.Options{})
	r.Steps("run")
	old, then := rig.Must(r.Worker.State())(t).Repos[0].Head.ID, r.Worker.Now()
	r.Worker.Advance(time.Minute)
	r.Steps("commit acme/api", "run", "commit acme/api", "run", "rename acme/api acme/core", "run")
	r.Call(verify, rig.With(api, "at", then.Format(time.RFC3339))).Want("proof.status", "matches_github", "proof.commit", old)
}

func TestWhatCannotBeCompared(t *testing.T) {
	for name, c := range map[string]struct {
		github        demo.GitHubOptions
		steps, reason string
	}{
		"erased commit":  {steps: "run; force_push acme/api", reason: "force-push"},
		"truncated tree": {github: demo.GitHubOptions{TreeLimit: 2}, steps: "run", reason: "more files than GitHub lists"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, rig.Options{GitHub: &c.github})
			r.Steps(strings.Split(c.steps, "; ")...)
			r.Call(verify, api).Want("proof.status", "not_checked").Says("proof.reason", c.reason)
			r.Call(audit, deep).Want("verdict", "ok").Says("checks_skipped.*", c.reason).Says("summary", "could not be compared")
		})
	}
}

func TestAFailureIsNotKept(t *testing.T) {
	r := newRig(t, rig.Options{})
	r.Steps("run")
	for _, status := range []int{http.StatusNotFound, http.StatusUnauthorized} {
		r.GitHub.Inject(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(status) })
		r.Call(verify, api).Want("integrity_status", "VALID_UNCOMPROMISED", "proof.status", "not_checked").Says("proof.reason", "GITHUB_TOKEN")
	}
	r.GitHub.Inject(nil)
	r.Call(verify, api).Want("proof.status", "matches_github")
}

func TestPathsObeyPolicyAndRedaction(t *testing.T) {
	r := newRig(t, rig.Options{Policy: `{version: 1, rules: [{tools: [inspect_archive_contents], args: {prefix: "src/**"}, decision: deny}]}`})
	r.Steps("run")
	tamper(t, r, "echo x >src/main.go; echo x >"+demo.SampleToken())
	doc := r.Call(verify, api).Want("proof.total_differing", "2", "proof.differing_paths.#", "1").Lacks("main.go").Says("warnings.*", "leaves out 1 path")
	r.Call(audit, deep).Lacks("main.go")
	blob := rig.Must(exec.Command("git", "-C", r.ArchiveDir, "rev-parse", doc.Get("version")+":api.tar.gz").Output())(t)
	if kept := rig.Must(r.State.Proof(t.Context(), strings.TrimSpace(string(blob))+" api.tar.gz"))(t); kept == nil || strings.Contains(fmt.Sprint(kept), demo.SampleToken()) {
		t.Errorf("the state store has %+v", kept)
	}
}
