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
	dir  string
	most int

	mu           sync.Mutex
	since        time.Time // when fresh was begun
	fresh, older map[[16]byte]bool
}

func newSeenIDs(dir string) (*seenIDs, error) {
	return &seenIDs{dir: dir, most: maxSeenIDs}, os.MkdirAll(dir, 0o700)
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
	if newWindow = time.Since(s.since) > replayWindow; newWindow {
		s.since, s.older, s.fresh = time.Now(), s.fresh, map[[16]byte]bool{}
	}
	switch {
	case s.fresh[key] || s.older[key]:
		return newWindow, errReplay
	case len(s.fresh) >= s.most:
		// Forgetting an ID to make room would let it be replayed.
		return newWindow, refusal.Busy.New("the sidecar has had %d requests in %s, which is the limit; try again shortly", s.most, replayWindow)
	}
	s.fresh[key] = true
	return newWindow, nil
}

// sweep removes the files of expired IDs. What it misses, the next one takes.
func (s *seenIDs) sweep() {
	entries, _ := os.ReadDir(s.dir)
	for _, e := range entries {
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > replayWindow {
			_ = os.Remove(filepath.Join(s.dir, e.Name()))
		}
	}
}
