// Package restore builds a git repository from stored archives, and pushes it.
//
// [Build] does the work. It writes the objects of a tar.gz itself (tar.go), so
// that no attribute or setting can change them, and has git check them out. The
// repository gets its name only once it is whole (staging.go). [Jobs] runs
// builds in the background, and keeps their state on disk.
package restore

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/archive"
	"github-backup-mcp/upstream/sidecar/internal/git"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
	"github-backup-mcp/upstream/sidecar/internal/store"
)

// A Request says what to restore, and where.
type Request struct {
	Versions []openapi.ArchiveSource // oldest first; a bundle must be the only one
	Dir      string                  // absolute; it must be missing or empty

	// MaxMemory bounds the bytes that the list of files may take. Zero is no limit.
	MaxMemory int
	// Progress, unless nil, is called after each file and each version.
	Progress func(versionsDone, filesDone int)
	// BeforeMove, unless nil, is called when the repository is whole but not yet in Dir.
	BeforeMove func(openapi.RestoreResult) error
}

// Build makes a repository in req.Dir. If it fails, it leaves nothing there.
func Build(ctx context.Context, archives *archive.Reader, req Request) (none openapi.RestoreResult, err error) {
	defer refusal.Recover(&err)
	if req.Progress == nil {
		req.Progress = func(int, int) {}
	}
	s, err := newStaging(req.Dir)
	if err != nil {
		return none, explain(err)
	}
	defer s.remove()
	b := &build{Request: req, archives: archives, repo: newRepository(s.gitDir(), s.workTree())}
	if store.FormatOf(req.Versions[0].Name) == store.FormatBundle {
		err = b.fromBundle(ctx)
	} else {
		err = b.fromTars(ctx)
	}
	if err == nil {
		err = b.checkOut(ctx)
	}
	b.result.Path, b.result.NotIncluded = req.Dir, append([]string{}, b.notIncluded...)
	if err == nil && req.BeforeMove != nil {
		err = req.BeforeMove(b.result)
	}
	if err == nil {
		err = s.move()
	}
	if err != nil {
		return none, explain(err)
	}
	return b.result, nil
}

// A build is one call of Build.
type build struct {
	Request
	archives    *archive.Reader
	repo        repository
	filesDone   int
	notIncluded notIncluded
	result      openapi.RestoreResult
}

// addDamage notes what is lacking although the archive should have given it.
func (b *build) addDamage(what string, l list) {
	b.notIncluded.addList(what, l)
	b.result.Damaged = b.result.Damaged || l.total > 0
}

// checkOut fills the work tree. A name that this host cannot hold is no reason
// to withhold the repository, whose commits have it.
func (b *build) checkOut(ctx context.Context) error {
	if b.result.Commit == "" {
		return nil
	}
	err := b.repo.Run(ctx, nil, nil, "read-tree", "--reset", "-u", "HEAD")
	if !git.Fatal(err) || isDiskFull(err) || !says(err, "invalid path", "file name too long") {
		return err
	}
	b.notIncluded = append(b.notIncluded, "Part or all of the work tree: git or the file system refuses some names. The commits have every file, and `git status` shows which are not checked out.")
	b.result.Damaged = true
	if says(err, "invalid path") { // git takes no part of such a tree
		return nil
	}
	return b.repo.Run(ctx, nil, nil, "read-tree", "HEAD") // git gave up before it wrote the index
}

func target(v openapi.ArchiveSource) archive.Target {
	return archive.Target{Name: v.Name, Commit: v.Commit, Version: v.Version}
}

// explain turns the common faults of the destination into refusals.
func explain(err error) error {
	switch {
	case isDiskFull(err):
		return refusal.NotConfigured.Wrap(err, "the disk is full, or a quota was reached; make room in the folder that is restored to, and restore again")
	case errors.As(err, new(*refusal.Error)):
		return err
	case errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS):
		return refusal.NotConfigured.Wrap(err, "the folder that is restored to cannot be written; check its permissions, and that it is not mounted read-only")
	}
	return err
}

// isDiskFull goes by the text, since the error may be git's. Some versions of git
// give no cause when a checkout cannot write to a file that it has opened.
func isDiskFull(err error) bool {
	return says(err, "no space left", "out of diskspace", "quota exceeded", "file too large", "file size limit exceeded",
		"unable to write file", "unable to write new index")
}

// says reports whether an error's text has one of the phrases, which are in lower case.
func says(err error, phrases ...string) bool {
	text := strings.ToLower(err.Error())
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
