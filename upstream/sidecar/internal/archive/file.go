package archive

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
	"github-backup-mcp/upstream/sidecar/internal/store"
)

// auditAdvice ends a message about a file that is damaged or gone. Another backup
// run would not help: the worker skips a repository that has not changed.
const auditAdvice = "audit_backup_coverage gives the commands that fix it"

// A file is one version of an archive, in the folder or in the store.
type file struct {
	openapi.Archive
	ref string // of a bundle, as the caller gave it

	// stream passes the archive's bytes to read, which may stop early with an error.
	stream func(ctx context.Context, read func(io.Reader) error) error
	close  func()
}

func (f *file) key() indexKey { return indexKey{f.Name, f.Version, f.ref} }

// errDamaged says how the file is damaged, and what to do about it.
func (f *file) errDamaged(how string, cause error) error {
	if f.Commit != "" {
		return refusal.Damaged.Wrap(cause, "%s in commit %s of the store is damaged: %s; read another version", f.Name, f.Commit, how)
	}
	return refusal.Damaged.Wrap(cause, "%s is damaged: %s; %s", f.Name, how, auditAdvice)
}

func (r *Reader) open(t Target) (f *file, err error) {
	format := store.FormatOf(t.Name)
	switch {
	case format == "":
		return nil, refusal.Invalid.New("an archive's name ends in .bundle or .tar.gz and has no slash; look the repository up to get it")
	case format == store.FormatTar && t.Ref != "":
		return nil, refusal.Invalid.New("%s holds only the files of the default branch, with no history, branches or tags; leave ref out", t.Name)
	case t.Commit != "":
		f, err = r.openStored(t)
	default:
		f, err = r.openInFolder(t.Name, t.Version)
	}
	if err != nil {
		return nil, err
	}
	f.ref = t.Ref
	return f, nil
}

func (r *Reader) openStored(t Target) (*file, error) {
	commit := strings.ToLower(t.Commit)
	if !store.IsID(commit) {
		return nil, refusal.Invalid.New("commit must be the full ID of a commit of the store, in hex")
	}
	h, err := r.store.History(r.running)
	if err != nil {
		return nil, err
	}
	if !h.IsGit {
		return nil, refusal.NotFound.New("the archive folder is not a git repository, so it has no earlier versions")
	}
	number := h.Number(commit)
	if number == 0 {
		return nil, refusal.NotFound.New("the store's history has no commit %s; list the archive's versions to find one", commit)
	}
	v, ok := h.VersionAt(t.Name, number)
	if !ok {
		return nil, refusal.NotFound.New("commit %s of the store has no %s; list the archive's versions to find one that does", commit, t.Name)
	}
	if t.Version != "" && t.Version != v.Blob {
		return nil, refusal.Changing.New("%s in commit %s is not the version that was asked for; start again without one", t.Name, commit)
	}
	return &file{
		Archive: openapi.Archive{Name: t.Name, Format: store.FormatOf(t.Name), SizeBytes: v.Size, ModifiedAt: h.Time(number), Version: v.Blob, Commit: commit},
		stream:  func(ctx context.Context, read func(io.Reader) error) error { return h.ReadVersion(ctx, v, read) },
		close:   func() {},
	}, nil
}

// openInFolder opens an archive, which must be in this version unless that is empty.
func (d Folder) openInFolder(name, version string) (*file, error) {
	f, info, err := d.openRegular(name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && version != "":
		return nil, errChanging(name)
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNotRegular):
		return nil, refusal.NotFound.Wrap(err, "there is no archive called %q; look the repository up again", name)
	case errors.Is(err, fs.ErrPermission):
		return nil, refusal.NotConfigured.Wrap(err, "the sidecar's user may not read %s; check the file's permissions", name)
	case err != nil:
		return nil, err
	}
	a := describe(name, info)
	if version != "" && version != a.Version {
		f.Close()
		return nil, errChanging(name)
	}
	stream := func(ctx context.Context, read func(io.Reader) error) error {
		return read(contextReader{ctx, io.NewSectionReader(f, 0, a.SizeBytes)})
	}
	return &file{Archive: a, stream: stream, close: func() { f.Close() }}, nil
}

var errNotRegular = errors.New("not a regular file inside the archive folder")

// openRegular opens a regular file without leaving the folder.
func (d Folder) openRegular(name string) (*os.File, fs.FileInfo, error) {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return nil, nil, errFolder(err)
	}
	defer root.Close()
	// Without O_NONBLOCK, opening a FIFO would wait for a writer.
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		// Package os has no sentinel for a link that leads out of the root.
		if info, statErr := root.Lstat(name); statErr == nil && !info.Mode().IsRegular() {
			err = errNotRegular
		}
		return nil, nil, err
	}
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		f.Close()
		return nil, nil, errors.Join(err, errNotRegular)
	}
	return f, info, nil
}

// A contextReader fails once its context has ended.
type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}
