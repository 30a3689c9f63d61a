// Package store reads the worker's git repository, whose history holds every
// archive that was ever committed. It works on the worker's own folder, and on
// a fresh or bare clone. Start with [Open] and [Repository.History].
//
// It never writes to the repository and takes no lock there. Git never sees the
// repository's config, hooks, attributes or refs: it runs in an empty
// repository of ours that only borrows the objects. So nothing that the store
// names is run, and it does not matter which user owns the folder.
package store

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sync/semaphore"

	"github-backup-mcp/upstream/sidecar/internal/git"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

// The formats of archives, which are also their files' extensions.
const (
	FormatBundle = "bundle"
	FormatTar    = "tar.gz"
)

const (
	maxNameBytes = 255 // of a file, on the usual file systems
	gitTimeout   = 10 * time.Minute
)

// FormatOf returns the format of the archive called name, or "" if no archive
// can have that name.
func FormatOf(name string) string {
	for _, format := range []string{FormatBundle, FormatTar} {
		if strings.HasSuffix(name, "."+format) && len(name) <= maxNameBytes && !strings.ContainsAny(name, "/\\\x00") && utf8.ValidString(name) {
			return format
		}
	}
	return ""
}

// A Repository reads the store in one folder, which need not be a git
// repository yet, and may be replaced at any time. It is safe for concurrent use.
type Repository struct {
	path    string
	workDir string

	reading *semaphore.Weighted // guards last
	last    *History
}

// Open returns the store at path. It keeps a few small files in workDir, which
// it creates if need be, and which other processes may share.
func Open(path, workDir string) (*Repository, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	workDir, err = filepath.Abs(workDir)
	if err != nil {
		return nil, err
	}
	for _, format := range []string{"sha1", "sha256"} {
		if err := initEmpty(filepath.Join(workDir, format), format); err != nil {
			return nil, err
		}
	}
	return &Repository{path: path, workDir: workDir, reading: semaphore.NewWeighted(1), last: &History{}}, nil
}

// initEmpty makes a bare repository without git, which may not be installed.
func initEmpty(dir, objectFormat string) error {
	err := errors.Join(os.MkdirAll(filepath.Join(dir, "refs"), 0o700), os.MkdirAll(filepath.Join(dir, "objects"), 0o700))
	if err != nil {
		return err
	}
	for name, want := range map[string]string{
		"HEAD":   "ref: refs/heads/main\n",
		"config": "[core]\nrepositoryformatversion = 1\nbare = true\ncommitGraph = false\n[extensions]\nobjectformat = " + objectFormat + "\n",
	} {
		path := filepath.Join(dir, name)
		if have, err := os.ReadFile(path); err == nil && string(have) == want {
			continue // another process may be using it
		}
		if err := os.WriteFile(path, []byte(want), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// emptyRepo returns the path of our repository for IDs as long as this one.
func (r *Repository) emptyRepo(id string) string {
	if len(id) == 2*sha256.Size {
		return filepath.Join(r.workDir, "sha256")
	}
	return filepath.Join(r.workDir, "sha1")
}

// runner returns a git that sees the objects in dir, and nothing else of it.
func (r *Repository) runner(dir gitDir, head string) git.Runner {
	return git.Runner{Dir: r.emptyRepo(head), Timeout: gitTimeout, Env: []string{"GIT_OBJECT_DIRECTORY=" + filepath.Join(dir.common, "objects")}}
}

// NewBlobHash returns a hash whose sum, once size bytes have been written, is
// the ID that this store would give a file with those bytes.
func (h *History) NewBlobHash(size int64) hash.Hash {
	sum := sha1.New()
	if len(h.Head) == 2*sha256.Size {
		sum = sha256.New()
	}
	fmt.Fprintf(sum, "blob %d\x00", size)
	return sum
}

// ReadVersion streams the bytes of a version to read, which may stop early.
func (h *History) ReadVersion(ctx context.Context, v Change, read func(io.Reader) error) error {
	err := h.git.Run(ctx, nil, read, "cat-file", "blob", v.Blob)
	if !git.Fatal(err) {
		return err
	}
	if fault := git.HostFault(err); fault != "" {
		return errUnreadable(err, fault)
	}
	return refusal.Damaged.Wrap(err, "the store's copy of %s from commit %s is missing or damaged; read another version, or a fresh clone of the remote", v.Name, v.Commit)
}

func errUnreadable(cause error, why string) error {
	return refusal.NotConfigured.Wrap(cause, "the store's git repository cannot be read: %s; check that the sidecar's user may read all of .git, and run `git fsck` there", why)
}

// explain turns a failure of git on the store into a refusal.
func explain(err error) error {
	if !git.Fatal(err) {
		return err
	}
	if fault := git.HostFault(err); fault != "" {
		return errUnreadable(err, fault)
	}
	return errUnreadable(err, "objects of its history are missing or damaged")
}
