// Package archive finds, checks and reads the worker's tar.gz files and git
// bundles, in their folder or in any commit of the store. It never writes there.
//
// Every call on an archive is a job (job.go) that opens one version of it as a
// file (file.go) and walks over its members (walk.go).
package archive

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
	"github-backup-mcp/upstream/sidecar/internal/store"
)

// maxContentBytes bounds the content that all reads together keep in memory.
const maxContentBytes = 2 * openapi.MaxFileBytes

// limits bound the work on one archive. They are fields so that tests can
// reach them with small files.
type limits struct {
	unpackedBytes   int64
	entries         int
	indexBytes      int
	smallIndexBytes int // only one larger index is built at a time
	bundleBytes     int64
	gitTime         time.Duration
	searchTime      time.Duration // for one page
}

// A Reader reads the archives of one folder and its store. It is safe for concurrent use.
type Reader struct {
	Folder
	store       *store.Repository
	limits      limits
	indexes     *indexCache
	scratch     *scratchPool
	blobIDs     blobIDCache
	comparisons comparisonCache

	jobs         *semaphore.Weighted
	content      *semaphore.Weighted // in bytes
	largeIndex   *semaphore.Weighted
	searchJobs   *semaphore.Weighted
	readingAhead sync.Mutex
	turns        sync.Map // archive's name → channel, closed when the job on it ends
	running      context.Context
	stop         context.CancelCauseFunc
}

// NewReader returns a Reader that unpacks bundles below scratchDir. It must be closed.
func NewReader(folder Folder, repo *store.Repository, scratchDir string) (*Reader, error) {
	scratch, err := newScratchPool(scratchDir)
	if err != nil {
		return nil, err
	}
	r := &Reader{
		Folder: folder, store: repo, scratch: scratch,
		blobIDs:    blobIDCache{ids: map[string]versionedID{}},
		jobs:       semaphore.NewWeighted(maxJobs),
		content:    semaphore.NewWeighted(maxContentBytes),
		largeIndex: semaphore.NewWeighted(1),
		searchJobs: semaphore.NewWeighted(maxSearchJobs),
		limits: limits{
			unpackedBytes:   16 << 30,
			entries:         1_000_000,
			indexBytes:      32 << 20,
			smallIndexBytes: 2 << 20,
			bundleBytes:     2 << 30,
			gitTime:         3 * time.Minute,
			searchTime:      20 * time.Second,
		},
	}
	r.indexes = &indexCache{maxBytes: r.limits.indexBytes}
	r.running, r.stop = context.WithCancelCause(context.Background())
	return r, nil
}

// Close stops all jobs, waits for them and removes the scratch repositories.
func (r *Reader) Close() error {
	r.stop(errStopping)
	if err := r.jobs.Acquire(context.Background(), maxJobs); err != nil {
		return err
	}
	defer r.jobs.Release(maxJobs)
	return r.scratch.close()
}

// Context returns a context that ends when the Reader is closed. Work whose
// result is cached uses it, so that a caller who gives up and tries again does
// not start that work over.
func (r *Reader) Context() context.Context { return r.running }

// A Target names an archive to read.
type Target struct {
	Name    string
	Version string // unless empty, the state that the archive must be in
	Commit  string // a commit of the store, or "" for the file in the folder
	Ref     string // a ref of a bundle, or "" for its default branch
}

// Files returns a page of the entries whose paths start with prefix.
func (r *Reader) Files(ctx context.Context, t Target, prefix string, offset, limit int) (openapi.ArchiveFiles, error) {
	f, err := r.open(t)
	if err != nil {
		return openapi.ArchiveFiles{}, err
	}
	f.close()
	if x := r.indexes.get(f.key()); x != nil {
		return x.page(f.Archive, prefix, offset, limit), nil
	}
	var page openapi.ArchiveFiles
	err = r.indexedJob(ctx, t, func(_ context.Context, f *file, x *index) error {
		page = x.page(f.Archive, prefix, offset, limit)
		return nil
	}, func() {})
	return page, err
}

// Read passes the entry at a clean path to send, once it is known to be sound.
// Its content counts against the memory limit until send returns.
func (r *Reader) Read(ctx context.Context, t Target, path string, send func(openapi.ArchiveFile)) error {
	var out openapi.ArchiveFile
	var reserved int64
	defer func() { r.content.Release(reserved) }()
	return r.indexedJob(ctx, t, func(ctx context.Context, f *file, x *index) error {
		e, ok := x.find(path)
		if !ok {
			return refusal.NotFound.New("%s has no %q; paths start at the repository's root and are case-sensitive, so list the archive to find it%s", f.Name, path, x.summary.doubt())
		}
		if e.size > openapi.MaxFileBytes {
			return refusal.TooLarge.New("%q has %d bytes and the limit is %d MiB; restore the archive to read it", path, e.size, openapi.MaxFileBytes>>20)
		}
		// The index is not used below, so that its memory can be freed meanwhile.
		out = openapi.ArchiveFile{Archive: f.Archive, Entry: x.describe(e), Ref: x.summary.ref, Warnings: x.summary.warnings()}
		err := r.content.Acquire(ctx, e.size)
		if err != nil {
			return err
		}
		reserved = e.size
		switch {
		case e.kind == kindFile && f.Format == store.FormatBundle:
			out.Content, err = r.readBlob(ctx, f, e.detail(), e.size)
		case e.kind == kindFile:
			out.Content, err = r.readMember(ctx, f, e)
		case e.kind == kindSymlink && f.Format == store.FormatBundle:
			var target []byte
			target, err = r.readBlob(ctx, f, e.detail(), e.size)
			out.Entry.LinkTarget = string(target)
		}
		return err
	}, func() { send(out) })
}
