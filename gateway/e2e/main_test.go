// Package e2e tests the built program, as its users run it. Tests that need
// more than Go and git carry a build tag.
package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
)

// binary is the program, built as it is released.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "e2e-")
	if err == nil {
		defer os.RemoveAll(dir)
		binary = filepath.Join(dir, "github-backup-mcp")
		err = build(binary, "../../cmd/github-backup-mcp")
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

func build(to, pkg string) error {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-trimpath", "-ldflags=-s -w", "-o", to, pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return nil
}

// A host is a machine with a home directory and settings, and none of ours.
type host struct {
	t     testing.TB
	home  string
	token string // MCP_AUTH_TOKEN
	env   []string
}

// watchSources makes a change to the program void go test's cached result, which
// rests only on the files that a running test has looked at.
var watchSources = sync.OnceValue(func() error {
	return filepath.Walk("../../cmd", func(_ string, _ os.FileInfo, err error) error { return err })
})

func newHost(t testing.TB, env ...string) *host {
	if err := watchSources(); err != nil {
		t.Fatal(err)
	}
	h := &host{t: t, home: t.TempDir(), token: rand.Text()}
	h.env = append([]string{"HOME=" + h.home, "TMPDIR=" + h.home, "PATH=" + os.Getenv("PATH"), "MCP_AUTH_TOKEN=" + h.token}, env...)
	return h
}

// with returns the same host with more settings, which beat the earlier ones.
func (h *host) with(env ...string) *host {
	return &host{h.t, h.home, h.token, slices.Concat(h.env, env)}
}

// file writes a file in the home directory and returns its path.
func (h *host) file(name, text string) string {
	path := filepath.Join(h.home, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		h.t.Fatal(err)
	}
	return path
}

func (h *host) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env, cmd.Dir = h.env, h.home
	return cmd
}

// run runs a command that must end with this status, and returns its output.
func (h *host) run(status int, args ...string) (stdout, stderr string) {
	h.t.Helper()
	return h.pipe("", status, args...)
}

func (h *host) pipe(stdin string, status int, args ...string) (stdout, stderr string) {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), 2*time.Minute)
	defer cancel()
	var out, errs bytes.Buffer
	cmd := h.command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &errs
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		h.t.Errorf("%v ended with %v, want status %d\n%s%s", args, err, status, &out, &errs)
	}
	return out.String(), errs.String()
}

// A process is a gateway that listens on a port. It is stopped when the test ends.
type process struct {
	*exec.Cmd
	url            string
	stdout, stderr rig.Buffer
	ended          chan struct{}
}

var listening = regexp.MustCompile(`"msg":"listening","url":"([^"]+)"`)

// serve starts the program on a free port, unless args name one.
func (h *host) serve(args ...string) *process {
	h.t.Helper()
	return h.start(h.with("MCP_PORT=0").command(context.Background(), args...))
}

// start runs a server until the test ends, and waits until it logs its URL.
func (h *host) start(cmd *exec.Cmd) *process {
	h.t.Helper()
	p := &process{Cmd: cmd, ended: make(chan struct{})}
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	if err := p.Start(); err != nil {
		h.t.Fatal(err)
	}
	go func() {
		_ = p.Wait() // the status is in ProcessState
		close(p.ended)
	}()
	h.t.Cleanup(func() { p.stop(syscall.SIGKILL) })
	rig.Eventually(h.t, "the gateway listens", func() bool {
		select {
		case <-p.ended:
			h.t.Fatalf("the gateway ended: %s", p.stderr.String())
		default:
		}
		match := listening.FindStringSubmatch(p.stderr.String())
		if match != nil {
			p.url = match[1]
		}
		return match != nil
	})
	return p
}

// stop sends a signal and returns the exit status.
func (p *process) stop(signal os.Signal) int {
	if err := p.Process.Signal(signal); err == nil || errors.Is(err, os.ErrProcessDone) {
		<-p.ended
	}
	return p.ProcessState.ExitCode()
}

func wantIn(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%.3000s", part, text)
		}
	}
}

func wantNotIn(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("want no %q in:\n%.3000s", part, text)
		}
	}
}
