package sidecar

import (
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github-backup-mcp/upstream/sidecar/internal/refusal"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

func TestSeenIDsWithoutADisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &seenIDs{dir: t.TempDir() + "/missing", limit: 2}
		st.Check(t, s.add("first"))
		time.Sleep(replayWindow - time.Second)
		st.Check(t, s.add("last"))
		if err := s.add("over"); refusal.From(err).Code != refusal.Busy {
			t.Errorf("past the limit: got %v, want rate_limited", err)
		}
		time.Sleep(replayWindow)
		if err := s.add("last"); !errors.Is(err, errReplay) {
			t.Errorf("at the end of its life: got %v, want a replay", err)
		}
		st.Check(t, s.add("over"))
		time.Sleep(replayWindow + time.Second)
		st.Check(t, s.add("first")) // forgotten
	})
}

func TestExpiredIDsLeaveTheDisk(t *testing.T) {
	dir := t.TempDir()
	restart := func() *seenIDs { return &seenIDs{dir: dir, limit: maxSeenIDs} }
	st.Check(t, restart().add("old"))
	st.Settle(t, dir)
	st.Check(t, restart().add("new"))
	if err := restart().add("new"); !errors.Is(err, errReplay) {
		t.Errorf("after a restart: got %v, want a replay", err)
	}
	if files, err := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("got %v, %v; want one file", files, err)
	}
}
