// Package history gathers the evidence about the backups, and keeps it. Package
// coverage judges it.
//
// An [Index] reads the Backend a little at a time, and returns a [View]: the
// runs, and each repository's attempts. A [Collector] also reads the [Store]
// through the sidecar, and joins the two in a [Catalog] of files and versions.
package history

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"github-backup-mcp/policy/state"
	"github-backup-mcp/redact"
	"github-backup-mcp/upstream"
)

// An Index is the history read so far. All callers share it, and those that
// come together share one pass over the Backend.
type Index struct {
	backend *upstream.Backend
	flight  singleflight.Group
	last    atomic.Pointer[pass]
	reader  *reader // belongs to the pass in flight

	mu     sync.Mutex
	passes int // begun so far
	wants  []Want
}

// A Want picks the attempts whose commit and size a caller needs. It may be
// called from another goroutine, even after Read has returned.
type Want func(*View) []Attempt

// New returns an empty index. It makes no request.
func New(backend *upstream.Backend, kept *state.State, secrets *redact.Redactor) *Index {
	return &Index{backend: backend, reader: &reader{backend: backend, state: kept, rows: newRowSet(secrets, maxBytes)}}
}

// Read brings the index up to date as far as one call may, and tells the
// context's Call how fresh it is. The View is shared: do not change it. want
// may be nil.
func (x *Index) Read(ctx context.Context, want Want) (*View, error) {
	p := x.last.Load()
	if p == nil || p.unfinished || !x.isCurrent(p, want) {
		var err error
		if p, err = x.await(ctx, want); err != nil {
			return nil, err
		}
	}
	upstream.CallOf(ctx).RecordRead(p.asOf, p.stale)
	return p.view, nil
}

// isCurrent reports whether p is as good as an answer from the cache.
func (x *Index) isCurrent(p *pass, want Want) bool {
	return p.stale == nil && x.backend.Current(p.asOf) && (want == nil || len(unread(want(p.view))) == 0)
}

// await joins the pass in flight. If that began too early for this caller, it
// joins the next one too.
func (x *Index) await(ctx context.Context, want Want) (*pass, error) {
	x.mu.Lock()
	earlier := x.passes
	if want != nil {
		x.wants = append(x.wants, want)
	}
	x.mu.Unlock()
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case r := <-x.flight.DoChan("", func() (any, error) { return x.run(ctx) }):
			if r.Err != nil {
				return nil, r.Err
			}
			if p := r.Val.(*pass); p.number > earlier || p.stale != nil || x.isCurrent(p, want) {
				return p, nil
			}
		}
	}
}

// run makes a pass, which outlives the caller that began it.
func (x *Index) run(ctx context.Context) (p *pass, err error) {
	defer func() {
		// This goroutine is beyond the reach of the pipeline's own recover.
		if fault := recover(); fault != nil {
			x.reader.reset()
			err = fmt.Errorf("panic: %v\n%s", fault, debug.Stack())
		}
	}()
	x.mu.Lock()
	x.passes++
	p = &pass{number: x.passes}
	wants := x.wants
	x.wants = nil
	x.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), passTimeout)
	defer cancel()
	if last := x.last.Load(); last == nil || last.unfinished {
		x.reader.load(ctx)
	}
	if err := x.reader.read(ctx, p, wants); err != nil {
		return nil, err
	}
	x.reader.save(ctx, !p.unfinished && !p.view.Running())
	x.last.Store(p)
	return p, nil
}
