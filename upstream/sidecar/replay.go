package sidecar

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github-backup-mcp/upstream/internal/assertion"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

const (
	// replayWindow is the longest that an assertion stays valid after first use.
	replayWindow = assertion.Lifetime + 2*assertion.Leeway
	maxSeenIDs   = 50_000 // in one window
)

// seenIDs remembers the IDs of assertions until they have expired. Each is also
// an empty file in dir, which a restarted or second sidecar sees. Memory alone
// serves when the disk is full, which is just when an operator needs answers.
type seenIDs struct {
	dir   string
	limit int

	mu                sync.Mutex
	since             time.Time // when current was started
	current, previous map[[16]byte]bool
}

func newSeenIDs(dir string) (*seenIDs, error) {
	return &seenIDs{dir: dir, limit: maxSeenIDs}, os.MkdirAll(dir, 0o700)
}

var errReplay = refusal.Unauthorized.New("the request's assertion has been used before; sign each attempt anew")

func (s *seenIDs) add(id string) error {
	sum := sha256.Sum256([]byte(id))
	key := [16]byte(sum[:])
	newWindow, err := s.remember(key)
	if newWindow {
		s.sweep()
	}
	if err != nil {
		return err
	}
	f, err := os.OpenFile(filepath.Join(s.dir, hex.EncodeToString(key[:])), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return errReplay
	} else if err == nil {
		f.Close()
	}
	return nil
}

func (s *seenIDs) remember(key [16]byte) (newWindow bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	newWindow = time.Since(s.since) > replayWindow
	if newWindow {
		s.since, s.previous, s.current = time.Now(), s.current, map[[16]byte]bool{}
	}
	switch {
	case s.current[key] || s.previous[key]:
		return newWindow, errReplay
	case len(s.current) >= s.limit:
		// Forgetting an ID to make room would let it be replayed.
		return newWindow, refusal.Busy.New("the sidecar has had %d requests in %s, which is the limit; try again shortly", s.limit, replayWindow)
	}
	s.current[key] = true
	return newWindow, nil
}

// sweep removes the files of expired IDs. The next sweep gets any that it misses.
func (s *seenIDs) sweep() {
	entries, _ := os.ReadDir(s.dir)
	for _, e := range entries {
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > replayWindow {
			_ = os.Remove(filepath.Join(s.dir, e.Name()))
		}
	}
}
