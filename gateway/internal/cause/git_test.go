package cause

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// TestRealGit has the installed git fail in ways whose cause is known.
func TestRealGit(t *testing.T) {
	// The first part of the path is the status to answer with, and the second the text.
	refuse := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		parts := strings.Split(r.URL.Path, "/")
		status, err := strconv.Atoi(parts[1])
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, strings.ReplaceAll(parts[2], "_", " "), status)
	})
	plain, secure := httptest.NewServer(refuse), httptest.NewUnstartedServer(refuse)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer plain.Close()
	defer secure.Close()

	const repo = "git init -q -b main a; cd a; echo 1 >f; git add f; git commit -qm one; "
	for _, c := range []struct{ want, script string }{
		{"auth", "git clone $HTTP/401/no/r"},
		{"auth", "git clone $HTTP/403/Forbidden/r"},
		{"sso", "git clone $HTTP/403/has_enforced_SAML_SSO/r"},
		{"rate_limit", "git clone $HTTP/429/wait/r"},
		{"repo_not_found", "git clone $HTTP/404/gone/r"},
		{"repo_not_found", "git clone nowhere"},
		{"github_outage", "git clone $HTTP/503/later/r"},
		{"network", "git clone $HTTP/cut/off/r"},
		{"tls", "git clone $HTTPS/404/gone/r"},
		{"empty_repo", "git init -q a; git -C a bundle create b --all"},
		{"empty_repo", "git init -q a; git -C a log"},
		{"ref_lock", repo + "touch .git/index.lock; git add f"},
		{"ref_lock", repo + "touch .git/refs/heads/main.lock; git commit --allow-empty -m two"},
		{"signing", repo + "git -c gpg.format=openpgp -c gpg.program=false commit -S --allow-empty -m two"},
		{"ownership", repo + "GIT_TEST_ASSUME_DIFFERENT_OWNER=1 git status"},
		{"corruption", repo + "echo junk >.git/index; git status"},
		{"corruption", repo + `o=.git/objects/$(git rev-parse HEAD | sed 's,..,&/,'); rm -f $o; echo junk >$o; git log`},
		{"out_of_memory", "git -c 'alias.die=!kill -9 $$' die"},
		{"push_rejected", repo + "git clone -q --bare . ../b; git commit -q --amend -m other; git push ../b main"},
		{"too_large", repo + "git init -q --bare ../b; git -C ../b config receive.maxInputSize 1; git push ../b main"},
		{"lfs_not_installed", repo + "echo 'f filter=lfs' >.gitattributes; git add .; git commit -qm two; " +
			"git clone -c 'filter.lfs.process=PATH=. git-lfs filter-process' -c filter.lfs.required=true . ../b"},
		{"lfs_not_installed", repo + "echo 'f filter=lfs' >.gitattributes; git add .; git commit -qm two; " +
			`git clone -c "filter.lfs.process=$PWD/bin/git-lfs filter-process" -c filter.lfs.required=true . ../b`},
		{"name_too_long", repo + "git update-index --add --cacheinfo 100644,$(git rev-parse :f),$(printf %0300d 0); git commit -qm two; git clone . ../b"},
		{Unknown, repo + "git checkout no-such-branch"},
	} {
		sh := exec.CommandContext(t.Context(), "sh", "-ec", c.script)
		sh.Dir = t.TempDir()
		sh.Env = []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + sh.Dir, "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
			"GIT_AUTHOR_NAME=t", "GIT_COMMITTER_NAME=t", "EMAIL=t@example.com", "HTTP=" + plain.URL, "HTTPS=" + secure.URL,
		}
		out, err := sh.CombinedOutput()
		if got := Of("Clone r: exit status 128: " + string(out)).Cause; err == nil || got != c.want {
			t.Errorf("%s: got %s (%v), want %s from:\n%s", c.script, got, err, c.want, out)
		}
	}
}
