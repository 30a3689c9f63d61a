package history

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/errcode"
)

// The states of a file in the archive folder, compared with the store's HEAD.
const (
	Same      = "same"
	Differs   = "differs"
	Missing   = "missing"   // only HEAD has it
	Untracked = "untracked" // only the folder has it
	Changing  = "changing"  // the worker is making it
)

// A Store is the archive folder and its git history at one moment. It never changes.
type Store struct {
	*openapi.Store
	Changes []openapi.StoreChange // oldest first

	// GitErr, if set, says why only the folder's files could be read. The
	// Store then looks like one that is no git repository.
	GitErr error

	headSeenAt time.Time // when we first saw this HEAD
}

// storeIndex keeps the changes read so far, so that a call reads only new ones.
type storeIndex struct {
	sidecar *upstream.Sidecar
	absent  atomic.Bool // the last read found no sidecar

	lock       chan struct{} // a mutex that a waiting caller can give up on
	changes    []openapi.StoreChange
	last       string // the newest commit read
	headSeenAt time.Time
}

func newStoreIndex(sidecar *upstream.Sidecar) *storeIndex {
	return &storeIndex{sidecar: sidecar, lock: make(chan struct{}, 1)}
}

// read returns the store, or at least the folder's files.
func (x *storeIndex) read(ctx context.Context, askRemote bool) (*Store, error) {
	// Without a sidecar both routes cost the Backend's budget, so try only one.
	if x.absent.Load() {
		if _, err := x.sidecar.Archives(ctx); x.sidecar.Absent(err) {
			return nil, err
		}
	}
	store, err := x.readGit(ctx, askRemote)
	x.absent.Store(false)
	// Asking again would only double the wait for a sidecar that is down.
	if code := upstream.CodeOf(err); err == nil || code == errcode.Unavailable || ctx.Err() != nil {
		return store, err
	}
	archives, listErr := x.sidecar.Archives(ctx)
	if listErr != nil {
		x.absent.Store(x.sidecar.Absent(listErr))
		return nil, listErr
	}
	files := make([]openapi.StoreFile, len(archives))
	for i := range archives {
		files[i] = openapi.StoreFile{Name: archives[i].Name, State: Untracked, Archive: &archives[i]}
	}
	return &Store{Store: &openapi.Store{Files: files}, GitErr: err}, nil
}

func (x *storeIndex) readGit(ctx context.Context, askRemote bool) (*Store, error) {
	state, err := x.sidecar.Store(ctx, askRemote)
	if err != nil {
		return nil, err
	}
	if state.Head == "" {
		return &Store{Store: state}, nil
	}
	select {
	case x.lock <- struct{}{}:
		defer func() { <-x.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	for more := x.last != state.Head; more; {
		page, err := x.sidecar.StoreChanges(ctx, x.last)
		if err != nil {
			return nil, err
		}
		if page.Restart {
			x.changes = nil
		}
		if page.Last != x.last {
			x.headSeenAt = time.Now()
		}
		more = page.More && page.Last != x.last
		x.changes, x.last = append(x.changes, page.Changes...), page.Last
	}
	// The worker may have committed since the state was read.
	n, _ := slices.BinarySearchFunc(x.changes, state.TotalCommits+1, func(c openapi.StoreChange, number int) int { return c.Number - number })
	return &Store{Store: state, Changes: slices.Clip(x.changes[:n]), headSeenAt: x.headSeenAt}, nil
}

// equal reports whether two stores, either of which may be nil, give the same catalog.
func (s *Store) equal(other *Store) bool {
	if s == nil || other == nil {
		return s == other
	}
	return s.Head == other.Head && s.PushedCommits == other.PushedCommits && slices.EqualFunc(s.Files, other.Files, func(a, b openapi.StoreFile) bool {
		return a.Name == b.Name && a.State == b.State && (a.Archive == nil) == (b.Archive == nil) && (a.Archive == nil || a.Archive.Version == b.Archive.Version)
	})
}
