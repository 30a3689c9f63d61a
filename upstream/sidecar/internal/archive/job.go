package archive

import (
	"context"
	"errors"
	"sync"
	"time"

	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

// JobTimeout is the longest that one call works on an archive.
const JobTimeout = 10 * time.Minute

const (
	maxJobs = 4
	jobWait = time.Second // lets a burst of small jobs through
)

var (
	errJobTimeout = refusal.Timeout.New("the work took longer than %s and was stopped; try again when the host is less busy", JobTimeout)
	errStopping   = refusal.Timeout.New("the sidecar is shutting down; try again shortly")
	errBusy       = refusal.Busy.New("the sidecar is at its limit of %d archive jobs at once; try again shortly", maxJobs)
	errLargeIndex = errors.New("another large index is being built")
)

// job runs work on the open archive, then deliver if work succeeded and the
// archive did not change meanwhile. It waits for its turn at the archive before
// it takes a job slot, so that callers of one archive cannot block the others.
func (r *Reader) job(ctx context.Context, t Target, work func(context.Context, *file) error, deliver func()) error {
	ctx, cancel := context.WithTimeoutCause(ctx, JobTimeout, errJobTimeout)
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(r.running, func() { stop(errStopping) })()

	endTurn, err := r.takeTurn(ctx, t.Name)
	if err != nil {
		return err
	}
	endTurn = sync.OnceFunc(endTurn)
	defer endTurn()
	if err := r.takeSlot(ctx); err != nil {
		return err
	}
	freeSlot := sync.OnceFunc(func() { r.jobs.Release(1) })
	defer freeSlot()
	if err := r.attempt(ctx, t, work); err != nil {
		return err
	}
	// A caller that reads slowly must hold up neither this archive nor others.
	freeSlot()
	endTurn()
	deliver()
	return nil
}

// takeTurn lets one job at a time work on an archive, so that the next finds the
// index and the scratch repository ready.
func (r *Reader) takeTurn(ctx context.Context, name string) (end func(), err error) {
	mine := make(chan struct{})
	for {
		other, taken := r.turns.LoadOrStore(name, mine)
		if !taken {
			return func() {
				r.turns.Delete(name)
				close(mine)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (r *Reader) takeSlot(ctx context.Context) error {
	if r.running.Err() != nil {
		return errStopping
	}
	ctx, cancel := context.WithTimeoutCause(ctx, jobWait, errBusy)
	defer cancel()
	if r.jobs.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	return nil
}

// attempt runs work, and tells damage apart from a rewrite or a caller who left.
func (r *Reader) attempt(ctx context.Context, t Target, work func(context.Context, *file) error) error {
	f, err := r.open(t)
	if err != nil {
		return err
	}
	defer f.close()
	err = work(ctx, f)
	damaged := err != nil && ctx.Err() == nil && refusal.From(err).Code == refusal.Damaged
	inFolder := f.Commit == ""
	switch {
	case inFolder && (r.changed(f.Archive) || damaged && r.stillWriting(ctx, f.Archive)):
		err = errChanging(f.Name)
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case !damaged:
		return err
	}
	// What was learnt from this file can no longer be trusted.
	r.indexes.drop(f.Name)
	r.blobIDs.drop(f.Name)
	return errors.Join(err, r.scratch.drop(f.Name))
}

// indexedJob is a job whose work needs the archive's index. To bound memory,
// only one large index is built at a time. A job that finds another under way
// gives up its slot, waits, and starts again.
func (r *Reader) indexedJob(ctx context.Context, t Target, work func(context.Context, *file, *index) error, deliver func()) error {
	ctx, cancel := context.WithTimeoutCause(ctx, JobTimeout, errJobTimeout)
	defer cancel()
	mayBeLarge := false
	release := func() {
		if mayBeLarge {
			mayBeLarge = false
			r.largeIndex.Release(1)
		}
	}
	defer release()
	grow := func(bytes int) error {
		if bytes <= r.limits.smallIndexBytes {
			return nil
		}
		mayBeLarge = mayBeLarge || r.largeIndex.TryAcquire(1)
		if !mayBeLarge {
			return errLargeIndex
		}
		r.indexes.makeRoom(bytes)
		return nil
	}
	for {
		err := r.job(ctx, t, func(ctx context.Context, f *file) error {
			x, err := r.index(ctx, f, grow)
			release()
			if err != nil {
				return err
			}
			return work(ctx, f, x)
		}, deliver)
		if !errors.Is(err, errLargeIndex) {
			return err
		}
		if r.largeIndex.Acquire(ctx, 1) != nil {
			return context.Cause(ctx)
		}
		mayBeLarge = true
	}
}
