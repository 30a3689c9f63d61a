//go:build unix

package sidecar_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

// gitOverHTTP serves the repositories in dir with git's own server.
func gitOverHTTP(t *testing.T, dir string) http.Handler {
	t.Helper()
	git, err := exec.LookPath("git")
	st.Check(t, err)
	return &cgi.Handler{Path: git, Stderr: io.Discard, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"}}
}

// listenForGit returns the URL of origin.git on a new server.
func listenForGit(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL + "/origin.git"
}

// Each answer is asked for straight after the change, so none may come from a cache.
func TestStoreRemote(t *testing.T) {
	for name, address := range map[string]func(*testing.T, string) string{
		"path": func(t *testing.T, dir string) string {
			t.Setenv("HOME", dir)
			return "~/origin"
		},
		"file URL": func(_ *testing.T, dir string) string { return "file://" + dir + "/origin.git" },
		"http":     func(t *testing.T, dir string) string { return listenForGit(t, gitOverHTTP(t, dir)) },
		"ssh": func(t *testing.T, dir string) string {
			// This ssh connects to nothing, and runs the server's command here.
			st.Sh(t, dir, `echo 'for last; do :; done; unset GIT_DIR; eval "$last"' > ssh`)
			t.Setenv("GIT_SSH_COMMAND", "sh "+dir+"/ssh")
			return "git@127.0.0.1:" + dir + "/origin.git"
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := serveWorker(t, "create acme/api", "run")
			r := serveStore(t, w.config.ArchiveDir, address(t, w.worker.Dir()))
			want := func(what, state string, pushed bool) {
				t.Helper()
				equal(t, what, r.pushState(t), state)
				equal(t, what+": verified as pushed", *st.OK[openapi.Verification](t, r.verify(t, "api.tar.gz")).Pushed, pushed)
			}
			want("at first", "ok 2/2", true)
			equal(t, "the remote's head", r.store(t).Remote.Head, w.sh(t, "git rev-parse HEAD"))

			w.do(t, "store_refuses_pushes", "commit acme/api", "run", "store_accepts_pushes")
			want("after a refused push", "ok 2/3", false)
			w.sh(t, "git push -q ../origin.git main")
			want("after a push that the store has no record of", "ok 3/3", true)
			w.sh(t, "git fetch -q; git -C ../origin.git update-ref refs/heads/main main~")
			want("after the remote lost a commit", "ok 2/3", false)

			w.sh(t, "git clone -q ../origin.git ../other; cd ../other; git commit -q --allow-empty -m other; git push -q")
			want("after another's push", "diverged 0/3", false)
			w.sh(t, "git fetch -q")
			want("after a fetch", "diverged 2/3", false)
			w.sh(t, "git merge -q -m merge origin/main")
			want("after a merge", "ok 2/4", false)
			w.sh(t, "git push -q origin main")
			want("after pushing that", "ok 4/4", true)

			w.sh(t, "rm -rf ../origin.git")
			s := r.store(t)
			equal(t, "after its deletion", s.Remote.Status, "unreachable")
			equal(t, s.Remote.Message+" holds a path", strings.Contains(s.Remote.Message, w.worker.Dir()), false)
			v := st.OK[openapi.Verification](t, r.verify(t, "api.tar.gz"))
			equal(t, "verifying names the doubt", strings.Contains(strings.Join(v.NotChecked, ""), "SIDECAR_STORE_REMOTE cannot be read"), true)
			w.sh(t, "git init -q --bare ../origin.git")
			want("with an empty one in its place", "ok 0/4", false)
			w.sh(t, "git push -q origin main")
			want("after filling that", "ok 4/4", true)
		})
	}
}

func TestPathThatIsNoCopy(t *testing.T) {
	w := serveWorker(t, "create acme/api", "run")
	w.sh(t, "ln -s _Repos ../link; rm -rf ../origin.git/objects/*")
	for name, want := range map[string]string{"link": "the store itself", "_Repos/.git": "the store itself", "origin.git": "missing or unreadable"} {
		got := serveStore(t, w.config.ArchiveDir, filepath.Join(w.worker.Dir(), name)).store(t).Remote
		if got.Status != "unreachable" || !strings.Contains(got.Message, want) {
			t.Errorf("%s: got %+v, want unreachable and %q", name, got, want)
		}
	}
}

func TestStoreRemoteKeepsItsCredential(t *testing.T) {
	w, dir := serveWorker(t, "create acme/api", "run"), t.TempDir()
	user, password := rand.Text(), rand.Text()+"/@:"
	backend := gitOverHTTP(t, w.worker.Dir())
	elsewhere := listenForGit(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	var status atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		gotUser, gotPassword, _ := r.BasicAuth()
		equal(t, "credential", gotUser+":"+gotPassword, user+":"+password)
		if status.Load() == 0 {
			backend.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Location", elsewhere+"/info/refs?service=git-upload-pack")
		http.Error(w, fmt.Sprintln("not accepted:", gotUser, gotPassword, r.Header.Get("Authorization")), int(status.Load()))
	}))
	defer server.Close()

	log, err := os.Create(filepath.Join(dir, "log"))
	st.Check(t, err)
	defer log.Close()
	st.WrapGit(t, "ls-remote", `echo "$*" >> `+dir+"/arguments")
	config := w.config
	config.Log = slog.New(slog.NewTextHandler(log, nil))
	config.StoreRemote = "http://" + url.UserPassword(user, password).String() + "@" + server.Listener.Addr().String() + "/origin.git"
	r := start(t, config)
	equal(t, "at first", r.pushState(t), "ok 2/2")

	var shown string
	wantReason := func(want string) {
		t.Helper()
		answer := r.Get(t, "/api/store")
		if got := st.OK[openapi.Store](t, answer).Remote; got.Status != "unreachable" || !strings.Contains(got.Message, want) {
			t.Errorf("got %+v, want unreachable and %q", got, want)
		}
		shown += string(answer.Body) + string(r.verify(t, "api.tar.gz").Body)
	}
	for code, want := range map[int32]string{302: "redirects", 401: "credential", 403: "refused the one given", 404: "does not exist", 500: "log says why"} {
		status.Store(code)
		wantReason(want)
	}
	server.Close()
	wantReason("no connection")

	shown += st.Sh(t, dir, "cat log arguments") + st.Sh(t, config.StateDir, "find . -type f -exec cat {} +")
	equal(t, "the server's words are logged", strings.Contains(shown, "not accepted"), true)
	for _, secret := range []string{user, password[:20], base64.StdEncoding.EncodeToString([]byte(user + ":" + password))} {
		if strings.Contains(shown, secret) {
			t.Errorf("%s is in:\n%s", secret, shown)
		}
	}
}

func TestBadStoreRemoteIsRefusedUnquoted(t *testing.T) {
	secret := rand.Text()
	for _, form := range []string{
		"https://me:%s/x@127.0.0.1/store", "https://me:1/%s@127.0.0.1/store", "https://me:%s#@127.0.0.1/store", "https://127.0.0.1/store?token=%s",
		"me:%s@127.0.0.1/store", "ssh://me:%s@127.0.0.1/store", "ftp://me:%s@127.0.0.1/store", "https:///%s",
	} {
		_, err := sidecar.New(sidecar.Config{ArchiveDir: t.TempDir(), StateDir: t.TempDir(), SigningKey: st.NewKey(), StoreRemote: fmt.Sprintf(form, secret)})
		if err == nil || !strings.HasPrefix(err.Error(), "SIDECAR_STORE_REMOTE ") || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got %v, want an error that names only the setting", form, err)
		}
	}
}
