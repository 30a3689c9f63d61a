package archive

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

// A file is an open archive, as it was when opened.
type file struct {
	openapi.Archive
	*os.File
	Name string // that of the archive; the os.File's is a path of this host
}

func (d Folder) open(t Target) (*file, error) {
	if formatOf(t.Name) == "" {
		return nil, refusal.Invalid.New("an archive's name ends in .bundle or .tar.gz and has no slash; look the repository up to get it")
	}
	f, info, err := d.openRegular(t.Name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && t.Version != "":
		return nil, errChanging(t.Name)
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNotRegular):
		return nil, refusal.NotFound.Wrap(err, "there is no archive called %q; look the repository up again", t.Name)
	case errors.Is(err, fs.ErrPermission):
		return nil, refusal.NotConfigured.Wrap(err, "the sidecar's user may not read %s; check the file's permissions", t.Name)
	case err != nil:
		return nil, err
	}
	a := describe(t.Name, info)
	if t.Version != "" && t.Version != a.Version {
		f.Close()
		return nil, errChanging(t.Name)
	}
	return &file{a, f, a.Name}, nil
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

// reader reads the file from its start, until ctx ends.
func (f *file) reader(ctx context.Context) io.Reader {
	section := io.NewSectionReader(f, 0, f.SizeBytes)
	return readerFunc(func(p []byte) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		return section.Read(p)
	})
}

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(p []byte) (int, error) { return read(p) }
