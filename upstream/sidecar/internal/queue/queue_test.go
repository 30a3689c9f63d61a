package queue

import (
	"fmt"
	"io"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/host"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

func TestQueueIsBounded(t *testing.T) {
	q, s := Queue{t.TempDir()}, state{Version: formatVersion}
	for s.LastID < maxPending-1 {
		s.LastID++
		s.Pending = append(s.Pending, openapi.RunRequest{ID: s.LastID, TargetRepo: fmt.Sprint(s.LastID)})
	}
	st.Check(t, q.save(s))
	add := func(target string) error {
		_, err := q.Add(t.Context(), openapi.RunRequestInput{RequestedBy: "mcp", TargetRepo: target})
		return err
	}
	st.Check(t, add("last"))
	st.Check(t, add("last"))
	if err := add("over"); refusal.From(err).Code != refusal.TooLarge {
		t.Errorf("past the limit: got %v, want too_large", err)
	}
	if n, err := q.Claim(t.Context(), io.Discard); n != maxPending || err != nil {
		t.Errorf("claimed %d, %v; want %d", n, err, maxPending)
	}
	list, err := q.List()
	st.Check(t, err)
	if len(list.Requests) != keptClaimed || list.Requests[0].TargetRepo != "last" {
		t.Errorf("kept %d from %+v on, want the newest %d", len(list.Requests), list.Requests[0], keptClaimed)
	}
}

func TestHeldLockEndsInARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := Queue{t.TempDir()}
		lock, err := host.TryLock(filepath.Join(q.Dir, "run-requests.lock"))
		st.Check(t, err)
		defer lock.Close()
		if _, err := q.Add(t.Context(), openapi.RunRequestInput{RequestedBy: "mcp"}); refusal.From(err).Code != refusal.Busy {
			t.Errorf("got %v, want rate_limited", err)
		}
	})
}
