package history

import (
	"context"
	"sync/atomic"
	"time"

	"github-backup-mcp/redact"
	"github-backup-mcp/upstream"
)

// Evidence is what the Backend and the sidecar say, joined. It never changes.
type Evidence struct {
	*View
	*Catalog
	// Stale says that the view is an old one, since the Backend failed.
	Stale bool
	// ViewBehind says that the store's HEAD moved after the view was read, so
	// the view may lack the newest results.
	ViewBehind bool

	// Store is nil if the archive folder could not be seen; StoreErr then says why.
	Store    *Store
	StoreErr error
	// NoSidecar says that this system has no sidecar, which is not a failure.
	NoSidecar bool
}

// A Collector gathers evidence, and keeps what does not change. It is safe for concurrent use.
type Collector struct {
	// Index is the Backend's part alone.
	Index *Index

	sidecar *upstream.Sidecar
	store   *storeIndex
	last    atomic.Pointer[Evidence] // whose catalog may be used again
	rounds  rounds
}

// NewCollector returns a Collector that has read nothing yet.
func NewCollector(clients *upstream.Clients, secrets *redact.Redactor) *Collector {
	return &Collector{Index: New(clients.Backend, secrets), sidecar: clients.Sidecar, store: newStoreIndex(clients.Sidecar)}
}

// storeTimeout leaves the Backend most of a call's time.
const storeTimeout = 8 * time.Second

// Collect reads the store and then the Backend, so that the results explain
// the store's commits. It fails only if the Backend does. want may be nil.
func (c *Collector) Collect(ctx context.Context, want Want) (*Evidence, error) {
	store, storeErr := c.ReadStore(ctx)
	ctx, cancel := context.WithTimeout(ctx, upstream.Deadline)
	defer cancel()
	view, err := c.Index.Read(ctx, func(v *View) []Attempt {
		if want == nil {
			return v.identifying()
		}
		return append(v.identifying(), want(v)...)
	})
	if err != nil {
		return nil, err
	}
	e := c.Join(view, store)
	_, stale := upstream.CallOf(ctx).Freshness()
	e.Stale, e.StoreErr, e.NoSidecar = stale != nil, storeErr, c.sidecar.Absent(storeErr)
	return e, nil
}

// ReadStore returns the archive folder and its history as they are now.
func (c *Collector) ReadStore(ctx context.Context) (*Store, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return c.store.read(ctx)
}

// Join returns the evidence of a view and a store, which may be nil.
func (c *Collector) Join(view *View, store *Store) *Evidence {
	e := Evidence{View: view, Store: store, ViewBehind: store != nil && view.asOf.Before(store.headSeenAt)}
	if last := c.last.Load(); last != nil && last.sameRepos(view) && last.Store.equal(store) {
		e.Catalog = last.Catalog
	} else {
		e.Catalog = NewCatalog(view, store)
		c.last.Store(new(e))
	}
	return &e
}

// sameRepos reports whether two views were made from the same attempts.
func (v *View) sameRepos(other *View) bool {
	return len(v.Repos) > 0 && len(other.Repos) > 0 && v.Repos[0] == other.Repos[0]
}

// identifying returns the attempts whose sizes and commits tell whose a shared
// file is, and whether a repository that has left was only renamed.
func (v *View) identifying() (attempts []Attempt) {
	if len(v.Runs) == 0 {
		return nil
	}
	someHaveLeft, oldest := v.Runs[0].TotalRepos < len(v.Repos), v.Runs[len(v.Runs)-1].ID
	for _, r := range v.Repos {
		if len(v.Named(baseName(r.Key))) > 1 {
			if i := r.index((*Attempt).committed); i >= 0 {
				attempts = append(attempts, r.Attempts[i])
			}
		}
		if !someHaveLeft {
			continue
		}
		// After a month a departure is a low finding anyway.
		if first := r.FirstStored(); first != nil && first.RunID != oldest && v.Runs[0].StartedAt.Sub(first.At) < 31*24*time.Hour {
			attempts = append(attempts, *first)
		}
	}
	return attempts
}
