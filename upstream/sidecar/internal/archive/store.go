// Package archive finds, checks and reads the worker's tar.gz files and git
// bundles. It never writes to their folder.
package archive

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

// JobTimeout is the longest that one call works on an archive.
const JobTimeout = 10 * time.Minute

const (
	maxJobs     = 4
	jobWait     = time.Second // lets a burst of small jobs through
	maxRefsSent = 1000
	// maxHeldBytes bounds the content that all reads together keep in memory.
	maxHeldBytes = 2 * openapi.MaxFileBytes
)

// limits bound the work on one archive. They are fields so that tests can
// reach them with small files.
type limits struct {
	unpackedBytes int64
	entries       int
	indexBytes    int
	bundleBytes   int64
	gitTime       time.Duration
}

// A Store reads the archives in one folder. It is safe for concurrent use.
type Store struct {
	Folder
	limits  limits
	indexes *indexCache
	scratch *scratchPool

	jobs    *semaphore.Weighted
	held    *semaphore.Weighted
	turns   sync.Map // archive's name → channel, closed when the job on it ends
	running context.Context
	stop    context.CancelFunc
}

// NewStore returns a Store that unpacks bundles below scratchDir.
func NewStore(folder Folder, scratchDir string) (*Store, error) {
	scratch, err := newScratchPool(scratchDir)
	if err != nil {
		return nil, err
	}
	s := &Store{Folder: folder, scratch: scratch, jobs: semaphore.NewWeighted(maxJobs), held: semaphore.NewWeighted(maxHeldBytes)}
	s.limits = limits{
		unpackedBytes: 16 << 30,
		entries:       1_000_000,
		indexBytes:    32 << 20,
		bundleBytes:   2 << 30,
		gitTime:       3 * time.Minute,
	}
	s.indexes = &indexCache{maxBytes: s.limits.indexBytes}
	s.running, s.stop = context.WithCancel(context.Background())
	return s, nil
}

// Close stops all jobs, waits for them and removes the scratch repositories.
func (s *Store) Close() error {
	s.stop()
	if err := s.jobs.Acquire(context.Background(), maxJobs); err != nil {
		return err
	}
	defer s.jobs.Release(maxJobs)
	return s.scratch.close()
}

// A Target names an archive and, unless Version is empty, the state it must be in.
type Target struct{ Name, Version string }

// Verify reads the whole archive, whatever earlier calls found.
func (s *Store) Verify(ctx context.Context, t Target) (openapi.Verification, error) {
	v := openapi.Verification{Refs: []openapi.ArchiveRef{}, NotChecked: []string{}}
	err := s.job(ctx, t, func(ctx context.Context, f *file) (err error) {
		v.Archive = f.Archive
		if f.Format == formatBundle {
			err = s.verifyBundle(ctx, f, &v)
		} else {
			v.SHA256, err = s.verifyTar(ctx, f)
		}
		if err != nil {
			return err
		}
		v.ExpectedSHA256, err = s.matchChecksum(f.Archive, v.SHA256)
		return err
	}, func() {})
	return v, err
}

// Files returns a page of the entries whose paths start with prefix.
func (s *Store) Files(ctx context.Context, t Target, prefix string, offset, limit int) (openapi.ArchiveFiles, error) {
	f, err := s.open(t)
	if err != nil {
		return openapi.ArchiveFiles{}, err
	}
	f.Close()
	x := s.indexes.get(f.Archive)
	if x == nil {
		err = s.job(ctx, t, func(ctx context.Context, f *file) (err error) {
			x, err = s.index(ctx, f)
			return err
		}, func() {})
	}
	if err != nil {
		return openapi.ArchiveFiles{}, err
	}
	return x.page(prefix, offset, limit), nil
}

// Read passes the entry at a clean path to send, once it is known to be sound.
// Its content counts as held, and the job as running, until send returns.
func (s *Store) Read(ctx context.Context, t Target, path string, send func(openapi.ArchiveFile)) error {
	var out openapi.ArchiveFile
	var held int64
	defer func() { s.held.Release(held) }()
	return s.job(ctx, t, func(ctx context.Context, f *file) error {
		x, err := s.index(ctx, f)
		if err != nil {
			return err
		}
		e, ok := x.find(path)
		if !ok {
			return refusal.NotFound.New("%s has no %q; paths start at the repository's root and are case-sensitive, so list the archive to find it", f.Name, path)
		}
		if e.size > openapi.MaxFileBytes {
			return refusal.TooLarge.New("%q has %d bytes and the limit is %d MiB; restore the archive to read it", path, e.size, openapi.MaxFileBytes>>20)
		}
		if err := s.held.Acquire(ctx, e.size); err != nil {
			return err
		}
		held = e.size
		out = openapi.ArchiveFile{Archive: f.Archive, Entry: x.describe(e), Ref: x.ref}
		switch {
		case e.kind == kindFile && f.Format == formatBundle:
			out.Content, err = s.readBlob(ctx, f, e.note(), e.size)
		case e.kind == kindFile:
			out.Content, err = s.readMember(ctx, f, e)
		case e.kind == kindSymlink && f.Format == formatBundle:
			var target []byte
			target, err = s.readBlob(ctx, f, e.note(), e.size)
			out.Entry.LinkTarget = string(target)
		}
		return err
	}, func() { send(out) })
}

// index returns the entries of an archive that has been read to its end.
func (s *Store) index(ctx context.Context, f *file) (*index, error) {
	if x := s.indexes.get(f.Archive); x != nil {
		return x, nil
	}
	x := &index{archive: f.Archive, limits: s.limits}
	fill := s.indexTar
	if f.Format == formatBundle {
		fill = s.indexBundle
	}
	if err := fill(ctx, f, x); err != nil {
		return nil, err
	}
	x.sort()
	s.indexes.put(x)
	return x, nil
}

var (
	errJobTimeout = refusal.Timeout.New("the work took longer than %s and was stopped; try again when the host is less busy", JobTimeout)
	errStopping   = refusal.Timeout.New("the sidecar is shutting down; try again shortly")
)

// job runs work on the open archive, then deliver if work succeeded and the
// archive stood still meanwhile.
func (s *Store) job(ctx context.Context, t Target, work func(context.Context, *file) error, deliver func()) error {
	ctx, cancel := context.WithTimeoutCause(ctx, JobTimeout, errJobTimeout)
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(s.running, func() { stop(errStopping) })()

	if err := s.admit(ctx); err != nil {
		return err
	}
	defer s.jobs.Release(1)
	if err := s.inTurn(ctx, t.Name, func() error { return s.attempt(ctx, t, work) }); err != nil {
		return err
	}
	deliver()
	return nil
}

func (s *Store) admit(ctx context.Context) error {
	if s.running.Err() != nil {
		return errStopping
	}
	ctx, cancel := context.WithTimeoutCause(ctx, jobWait,
		refusal.Busy.New("the sidecar is at its limit of %d archive jobs at once; try again shortly", maxJobs))
	defer cancel()
	if s.jobs.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	return nil
}

// inTurn lets one job at a time at an archive, so that the next finds the
// index and the scratch repository ready.
func (s *Store) inTurn(ctx context.Context, name string, do func() error) error {
	mine := make(chan struct{})
	for {
		other, taken := s.turns.LoadOrStore(name, mine)
		if !taken {
			defer close(mine)
			defer s.turns.Delete(name)
			return do()
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// attempt runs work, and tells damage apart from a rewrite or a lost caller.
func (s *Store) attempt(ctx context.Context, t Target, work func(context.Context, *file) error) error {
	f, err := s.open(t)
	if err != nil {
		return err
	}
	defer f.Close()
	err = work(ctx, f)
	damaged := err != nil && ctx.Err() == nil && refusal.From(err).Code == refusal.Damaged
	switch {
	case s.changed(f.Archive) || damaged && s.stillWriting(ctx, f.Archive):
		err = errChanging(f.Name)
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case !damaged:
		return err
	}
	// What was learnt from this file can no longer be trusted.
	s.indexes.drop(f.Name)
	return errors.Join(err, s.scratch.drop(f.Name))
}

func errDamaged(name, how string, cause error) error {
	return refusal.Damaged.Wrap(cause, "%s is damaged: %s; back the repository up again", name, how)
}
