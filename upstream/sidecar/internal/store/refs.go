package store

import (
	"bufio"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Refs are read here, as gitrepository-layout(5) describes them, because git
// would also read the repository's config. No error of this file holds a path.

const (
	mainRef     = "refs/heads/main"
	trackingRef = "refs/remotes/origin/main"
)

var errNotGit = errors.New("it is not a git repository")

// A gitDir is where a repository keeps its data. The two paths differ only in a
// linked working tree.
type gitDir struct {
	own    string // has HEAD and the index
	common string // has the objects and refs
}

// findGitDir finds the repository at path. Unlike git, it never looks in parent folders.
func findGitDir(path string) (gitDir, error) {
	own := filepath.Join(path, ".git")
	_, err := os.Lstat(own)
	switch {
	case errors.Is(err, fs.ErrNotExist) && exists(path, "HEAD") && exists(path, "objects"):
		own = path // a bare repository
	case errors.Is(err, fs.ErrNotExist):
		return gitDir{}, errNotGit
	case err != nil:
		return gitDir{}, fileError(".git", err)
	default:
		own = followPointer(path, ".git", "gitdir: ", own)
	}
	dir := gitDir{own: own, common: followPointer(own, "commondir", "", own)}
	objects, err := os.Open(filepath.Join(dir.common, "objects"))
	if err != nil {
		return gitDir{}, fileError(".git/objects", err)
	}
	objects.Close()
	if exists(dir.common, "reftable") {
		return gitDir{}, errors.New("it keeps its refs in a reftable, which `git refs migrate --ref-format=files` converts")
	}
	return dir, nil
}

// followPointer returns the path that the file called name in dir holds after
// prefix, or fallback if there is no such file.
func followPointer(dir, name, prefix, fallback string) string {
	text, err := os.ReadFile(filepath.Join(dir, name))
	target, ok := strings.CutPrefix(strings.TrimSpace(string(text)), prefix)
	switch {
	case err != nil || !ok:
		return fallback
	case filepath.IsAbs(target):
		return target
	}
	return filepath.Join(dir, target)
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

// head returns the commit of HEAD, or "" if there is none. A remote that was
// made with another default branch has a HEAD that leads nowhere, and so have
// its clones; there the worker's branch is used.
func (d gitDir) head() (string, error) {
	text, err := os.ReadFile(filepath.Join(d.own, "HEAD"))
	if err != nil {
		return "", fileError("HEAD", err)
	}
	branch, symbolic := strings.CutPrefix(strings.TrimSpace(string(text)), "ref: ")
	if !symbolic {
		return parseID("HEAD", string(text))
	}
	if !strings.HasPrefix(branch, "refs/") || !filepath.IsLocal(branch) {
		return "", errors.New("HEAD names no valid branch")
	}
	for _, name := range []string{branch, mainRef, trackingRef} {
		if id, err := d.ref(name); id != "" || err != nil {
			return id, err
		}
	}
	return "", nil
}

// ref returns the object that a ref names, or "" if there is no such ref. The
// loose file is tried first, since `git pack-refs` removes it last.
func (d gitDir) ref(name string) (string, error) {
	text, err := os.ReadFile(filepath.Join(d.common, name))
	if err == nil {
		return parseID(name, string(text))
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return "", fileError(name, err)
	}
	packed, err := os.Open(filepath.Join(d.common, "packed-refs"))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", fileError("packed-refs", err)
	}
	defer packed.Close()
	lines := bufio.NewScanner(packed)
	for lines.Scan() {
		if id, ok := strings.CutSuffix(lines.Text(), " "+name); ok {
			return parseID(name, id)
		}
	}
	if err := lines.Err(); err != nil {
		return "", fileError("packed-refs", err)
	}
	return "", nil
}

// indexLockedAt returns the time of index.lock, or nil if there is none.
func (d gitDir) indexLockedAt() *time.Time {
	info, err := os.Lstat(filepath.Join(d.own, "index.lock"))
	if err != nil {
		return nil
	}
	return new(info.ModTime().UTC())
}

func parseID(ref, text string) (string, error) {
	id := strings.TrimSpace(text)
	if !IsID(id) {
		return "", fmt.Errorf("%s holds no commit ID", ref)
	}
	return id, nil
}

// IsID reports whether s is a full object ID in lower case.
func IsID(s string) bool {
	return (len(s) == 2*sha1.Size || len(s) == 2*sha256.Size) && strings.Trim(s, "0123456789abcdef") == ""
}

// fileError puts name in place of the path that err holds.
func fileError(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}
