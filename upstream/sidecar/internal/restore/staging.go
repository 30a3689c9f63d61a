package restore

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github-backup-mcp/upstream/sidecar/internal/host"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

const stagingPrefix = ".incomplete-restore-"

// A staging is the folder in which a repository is built. Its git directory and
// work tree lie side by side until the end, so what a kill leaves behind is not
// a repository, and no checked-out name can reach the git directory.
type staging struct {
	dir         string
	lock        io.Closer // shows Sweep that dir is in use
	destination string
}

// newStaging makes a folder on the disk of the destination: beside it, or in it
// if it exists, since it may be a mount point or someone's current directory.
func newStaging(destination string) (*staging, error) {
	parent := destination
	err := checkEmpty(destination, "")
	if errors.Is(err, fs.ErrNotExist) {
		parent = filepath.Dir(destination)
		err = os.MkdirAll(parent, 0o777)
	}
	if err != nil {
		return nil, err
	}
	s := &staging{destination: destination}
	if s.dir, err = os.MkdirTemp(parent, stagingPrefix); err != nil {
		return nil, err
	}
	if s.lock, err = host.TryLock(filepath.Join(s.dir, "lock")); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	if err := os.Mkdir(s.workTree(), 0o777); err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

// checkEmpty wants dir to hold nothing but the entry called own, and what a new file system has.
func checkEmpty(dir, own string) error {
	entries, err := os.ReadDir(dir)
	isOther := func(e fs.DirEntry) bool { return e.Name() != own && e.Name() != "lost+found" }
	if errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, fs.ErrNotExist) || slices.ContainsFunc(entries, isOther) {
		return refusal.Invalid.New("the destination exists and is not an empty folder, and a restore overwrites nothing")
	}
	return err
}

func (s *staging) gitDir() string   { return filepath.Join(s.dir, "git") }
func (s *staging) workTree() string { return filepath.Join(s.dir, "files") }

// move puts the repository at its destination: in one step if that is new, and
// otherwise with .git last.
func (s *staging) move() error {
	if filepath.Dir(s.dir) != s.destination {
		if err := os.Rename(s.gitDir(), filepath.Join(s.workTree(), ".git")); err != nil {
			return err
		}
		return os.Rename(s.workTree(), s.destination)
	}
	if err := checkEmpty(s.destination, filepath.Base(s.dir)); err != nil {
		return err
	}
	entries, err := os.ReadDir(s.workTree())
	if err != nil {
		return err
	}
	var moved []string
	for _, e := range entries {
		to := filepath.Join(s.destination, e.Name())
		if err = renameToNew(filepath.Join(s.workTree(), e.Name()), to); err != nil {
			break
		}
		moved = append(moved, to)
	}
	if err == nil {
		err = renameToNew(s.gitDir(), filepath.Join(s.destination, ".git"))
	}
	if err != nil {
		for _, path := range moved {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

// renameToNew replaces nothing. Even an empty destination may have a lost+found.
func renameToNew(from, to string) error {
	if _, err := os.Lstat(to); err == nil {
		return refusal.Invalid.New("both the repository and the destination have a %s; restore to a new folder", quote(filepath.Base(to)))
	}
	return os.Rename(from, to)
}

func (s *staging) remove() {
	s.lock.Close()
	_ = os.RemoveAll(s.dir) // Sweep tries again
}

// Sweep removes what killed restores have left in dir.
func Sweep(dir string) {
	entries, _ := os.ReadDir(dir) // a restore there will report the fault
	for _, e := range entries {
		if !e.IsDir() || !strings.HasPrefix(e.Name(), stagingPrefix) {
			continue
		}
		s := staging{dir: filepath.Join(dir, e.Name())}
		// Its owner takes the lock before it makes the work tree, so a new folder
		// without one may be about to be locked.
		_, noWorkTree := os.Stat(s.workTree())
		info, err := e.Info()
		if err != nil || noWorkTree != nil && time.Since(info.ModTime()) < time.Minute {
			continue
		}
		if s.lock, err = host.TryLock(filepath.Join(s.dir, "lock")); err == nil {
			s.remove()
		}
	}
}
