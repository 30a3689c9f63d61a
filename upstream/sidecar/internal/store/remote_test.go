//go:build unix

package store

import (
	"strings"
	"testing"
	"time"

	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

// Package sidecar tests the routes. Here is what needs a shorter timeout.

func TestSilentRemoteIsLeftAloneForAWhile(t *testing.T) {
	repo, err := Open(t.TempDir(), t.TempDir())
	st.Check(t, err)
	remote, err := ParseRemote("http://127.0.0.1/store.git") // no git below connects to it
	st.Check(t, err)
	want := func(status, phrase string) {
		t.Helper()
		state, err := repo.PushState(t.Context(), remote)
		st.Check(t, err)
		if state.Remote.Status != status || !strings.Contains(state.Remote.Message, phrase) {
			t.Errorf("got %+v, want %s and %q", state.Remote, status, phrase)
		}
	}
	st.WrapGit(t, "ls-remote", "exec sleep 120")
	remote.timeout = 20 * time.Millisecond
	want("unreachable", "did not answer within 20ms")

	st.WrapGit(t, "ls-remote", "exit 0")
	remote.timeout = time.Minute
	want("unreachable", "did not answer within 20ms")
	remote.last.validUntil = remote.last.validUntil.Add(-timeoutPause)
	want("ok", "")
}
