//go:build unix

// Package e2e tests the built sidecar, as its operators run it.
package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github-backup-mcp/openapi"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

const (
	program = "github-backup-sidecar"
	source  = "../../../cmd/" + program
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", program)
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, program)
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-X main.version=1.2.3", "-o", binary, source).CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, out))
	}
	m.Run()
}

// A site is the folders and settings of one installation.
type site struct {
	archives, state, key string
	wrapper              []string // a command that runs the binary, if any
}

// newSite returns a site whose archives script has made.
func newSite(t testing.TB, script string) site {
	t.Helper()
	s := site{archives: t.TempDir(), state: t.TempDir(), key: st.NewKey()}
	st.Sh(t, s.archives, script)
	st.Settle(t, s.archives)
	return s
}

// command returns the binary with the site's settings, and env over those.
func (s site) command(t testing.TB, env []string, args ...string) *exec.Cmd {
	args = slices.Concat(s.wrapper, []string{binary}, args)
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "SIDECAR_PORT=0", "GODEBUG=netdns=go",
		"BACKUP_ARCHIVE_PATH=" + s.archives, "SIDECAR_STATE_DIR=" + s.state, "UPSTREAM_SIGNING_KEY=" + s.key,
	}, env...)
	return cmd
}

type result struct {
	code           int
	stdout, stderr string
}

func (s site) run(t *testing.T, env []string, args ...string) result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := s.command(t, env, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Error(err)
	}
	return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// want wants this exit code, and each phrase on stdout for 0, else on stderr.
func (r result) want(t *testing.T, code int, phrases ...string) {
	t.Helper()
	said, other := r.stderr, r.stdout
	if code == 0 {
		said, other = other, said
	}
	if r.code != code || other != "" || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(said, p) }) {
		t.Errorf("got %+v, want exit code %d and %q", r, code, phrases)
	}
}

// A server is the binary while it serves.
type server struct {
	st.Client
	cmd     *exec.Cmd
	logPath string
}

func (s site) serve(t testing.TB, env ...string) *server {
	t.Helper()
	srv := &server{cmd: s.command(t, env), logPath: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(srv.logPath)
	st.Check(t, err)
	defer log.Close()
	srv.cmd.Stdout, srv.cmd.Stderr = log, log
	st.Check(t, srv.cmd.Start())
	t.Cleanup(func() { srv.stop(syscall.SIGKILL) })

	st.Await(t, "the first line of the log", func() bool { return strings.Contains(srv.log(t), "\n") })
	var first struct{ Address string }
	if err := json.NewDecoder(strings.NewReader(srv.log(t))).Decode(&first); err != nil || first.Address == "" {
		t.Fatalf("the sidecar did not start: %s", srv.log(t))
	}
	srv.Client = st.Client{URL: "http://" + first.Address, Key: s.key}
	return srv
}

func (s *server) log(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile(s.logPath)
	st.Check(t, err)
	return string(text)
}

// stop returns the exit code. It may be called again.
func (s *server) stop(signal os.Signal) int {
	_ = s.cmd.Process.Signal(signal)
	_ = s.cmd.Wait()
	return s.cmd.ProcessState.ExitCode()
}

func portOf(t *testing.T, address string) []string {
	t.Helper()
	u, err := url.Parse(address)
	st.Check(t, err)
	return []string{"SIDECAR_PORT=" + u.Port()}
}

func lookAt(dir string) error {
	return filepath.Walk(dir, func(_ string, _ fs.FileInfo, err error) error { return err })
}

func TestCommandLine(t *testing.T) {
	// Nothing here imports the program, so only a look at its files tells go test's cache of a change.
	st.Check(t, errors.Join(lookAt("../../../cmd"), lookAt("..")))
	s := newSite(t, "")
	s.run(t, nil, "version").want(t, 0, "github-backup-sidecar 1.2.3\n")
	s.run(t, nil, "claim", "--help").want(t, 0, "Usage:", "BACKUP_ARCHIVE_PATH")
	s.run(t, nil, "clam").want(t, 2, "unknown command")
	s.run(t, nil, "--port", "1").want(t, 2, "settings come from the environment")
}

func TestBadSettingsStopStartUp(t *testing.T) {
	s := newSite(t, "touch file")
	for _, c := range []struct{ env, want []string }{
		{[]string{"BACKUP_ARCHIVE_PATH=", "UPSTREAM_SIGNING_KEY=", "SIDECAR_STATE_DIR=", "SIDECAR_PORT=http", "LOG_LEVEL=loud"},
			[]string{"BACKUP_ARCHIVE_PATH: is required", "or else INTERNAL_SECRET", "SIDECAR_STATE_DIR: is required", "SIDECAR_PORT: ", "LOG_LEVEL: "}},
		{[]string{"BACKUP_ARCHIVE_PATH=" + s.archives + "/missing"}, []string{"BACKUP_ARCHIVE_PATH: ", "no such file"}},
		{[]string{"HOME=" + s.archives, "BACKUP_ARCHIVE_PATH=~/missing"}, []string{s.archives + "/missing: no such file"}},
		{[]string{"SIDECAR_STATE_DIR=" + s.archives + "/state"}, []string{"SIDECAR_STATE_DIR: must lie outside"}},
		{[]string{"UPSTREAM_SIGNING_KEY=" + s.key[:20]}, []string{"UPSTREAM_SIGNING_KEY has 20 bytes"}},
		{[]string{"UPSTREAM_SIGNING_KEY=", "UPSTREAM_SIGNING_KEY_FILE=" + s.archives + "/file"}, []string{"UPSTREAM_SIGNING_KEY_FILE: ", "is empty"}},
		{[]string{"UPSTREAM_SIGNING_KEY=", "INTERNAL_SECRET=" + s.key, "SIDECAR_HOST=0.0.0.0"}, []string{"UPSTREAM_SIGNING_KEY: is required beyond loopback"}},
		{[]string{"SIDECAR_HOST=127.0.0.1:0"}, []string{"with the port in SIDECAR_PORT"}},
		{portOf(t, s.serve(t).URL), []string{"in use", "SIDECAR_PORT"}},
	} {
		got := s.run(t, c.env)
		got.want(t, 1, c.want...)
		if strings.Contains(got.stderr, s.key[:20]) {
			t.Errorf("the key is in %q", got.stderr)
		}
	}
}

func TestHealthCommand(t *testing.T) {
	s := newSite(t, "")
	s.run(t, portOf(t, s.serve(t).URL), "health").want(t, 0)
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	s.run(t, portOf(t, other.URL), "health").want(t, 1, "404")
}

func TestKeyInAFileAndNoGit(t *testing.T) {
	s := newSite(t, st.Bundle)
	path := filepath.Join(t.TempDir(), "key")
	st.Check(t, os.WriteFile(path, []byte(s.key+"\r\n"), 0o600))
	srv := s.serve(t, "UPSTREAM_SIGNING_KEY=", "UPSTREAM_SIGNING_KEY_FILE="+path, "PATH="+t.TempDir())
	srv.Get(t, verifyBundle).Refused(t, "not_configured", "install git")
	if !strings.Contains(srv.log(t), "git is not on the PATH") {
		t.Errorf("no warning in %s", srv.log(t))
	}
}

func TestLogHoldsNoSecretsOrArguments(t *testing.T) {
	s, secret := newSite(t, st.Tar), st.NewKey()
	srv := s.serve(t, "LOG_LEVEL=debug", "INTERNAL_SECRET="+secret)
	private := []string{s.key, secret, "README", "hello", "confidential"}
	requests := []*http.Request{
		srv.Request(t, http.MethodGet, "/api/archives/api.tar.gz/file?path=README.md", ""),
		srv.Request(t, http.MethodGet, "/api/archives/api.tar.gz/file?path=confidential", ""),
		srv.Request(t, http.MethodGet, "/api/archive-lookup?repo=confidential", ""),
		srv.Request(t, http.MethodGet, "/confidential", ""),
		srv.Request(t, http.MethodPost, "/api/run-requests", `{"requested_by":"mcp","reason":"confidential"}`),
		st.Client{URL: srv.URL, Key: secret}.Request(t, http.MethodGet, "/api/disk", ""),
	}
	for _, req := range requests {
		req.Header.Set("X-Internal-Secret", secret)
		req.Header.Set("X-Request-ID", "traced "+s.key)
		private = append(private, strings.Split(req.Header.Get("X-Gateway-Assertion"), ".")[1:]...)
		st.Send(t, req)
	}
	srv.stop(syscall.SIGTERM)

	log := srv.log(t)
	for _, text := range private {
		if strings.Contains(log, text) {
			t.Errorf("%q is in the log:\n%s", text, log)
		}
	}
	for line := range bytes.Lines([]byte(log)) {
		if !json.Valid(line) {
			t.Errorf("not JSON: %s", line)
		}
	}
	if n := strings.Count(log, `"request_id":"traced`); n != len(requests) || !strings.Contains(log, `"caller":"token:test"`) {
		t.Errorf("got %d lines for %d requests, want one each with its caller:\n%s", n, len(requests), log)
	}
}

func TestClaimExitCodes(t *testing.T) {
	s := newSite(t, "")
	onlyState := []string{"BACKUP_ARCHIVE_PATH=", "UPSTREAM_SIGNING_KEY="}
	s.run(t, onlyState, "claim").want(t, 1, s.state, "no sidecar has ever")
	if left := st.Sh(t, s.state, "ls -A"); left != "" {
		t.Errorf("claim left %q, which a sidecar of another user could not read", left)
	}
	st.OK[openapi.RunRequestReceipt](t, s.serve(t).Queue(t, `{"requested_by":"mcp","target_repo":"Acme/API"}`))
	s.run(t, onlyState, "claim").want(t, 0, `"target_repo":"acme/api"`, `"status":"claimed"`)
	s.run(t, onlyState, "claim").want(t, 1)

	s.run(t, []string{"SIDECAR_STATE_DIR="}, "claim").want(t, 255, "SIDECAR_STATE_DIR")
	st.Sh(t, s.state, "echo damaged > run-requests.json")
	s.run(t, onlyState, "claim").want(t, 255, "run-requests.json")
}
