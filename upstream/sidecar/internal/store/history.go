package store

import (
	"context"
	"errors"
	"os"
	"slices"
	"sort"
	"time"

	"github-backup-mcp/upstream/sidecar/internal/git"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

// A Change is a new version of an archive, or its removal.
type Change struct {
	Commit  string
	Number  int // of the commit
	Time    time.Time
	Name    string
	Blob    string // "" for a removal
	Size    int64
	Missing bool // the repository lacks the blob, so Size is unknown
}

// A History is the store as it was at one moment. Its commits are those along
// the first parents of HEAD, numbered from 1. It is shared, so callers must not
// change it.
type History struct {
	IsGit         bool
	Head          string            // "" if there is no commit
	Changes       []Change          // oldest first
	Files         map[string]Change // the archives at Head, by name
	IndexLockedAt *time.Time

	commits  []commit
	numbers  map[string]int // by commit ID
	tracking string         // what was last pushed, or ""
	dir      gitDir
	git      git.Runner
}

type commit struct {
	id   string
	time time.Time
}

// History returns the present state of the store. The first call reads the
// whole log, and later ones only the new commits. A folder that is no git
// repository has an empty History.
func (r *Repository) History(ctx context.Context) (*History, error) {
	if r.reading.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	defer r.reading.Release(1)

	if _, err := os.Stat(r.path); err != nil {
		return nil, refusal.NotConfigured.Wrap(err, "the sidecar cannot read its archive folder; check BACKUP_ARCHIVE_PATH and the folder's permissions")
	}
	h, err := r.readRefs()
	if errors.Is(err, errNotGit) {
		r.last = &History{}
		return r.last, nil
	}
	if err != nil {
		return nil, errUnreadable(nil, err.Error())
	}
	if exists(h.dir.common, "shallow") {
		return nil, refusal.NotConfigured.New("the store is a shallow clone, so its history lacks earlier versions and removals; run `git fetch --unshallow` there")
	}
	known := r.last
	if known.dir != h.dir || slices.ContainsFunc(known.Changes, isMissing) {
		known = &History{} // the missing blobs may have been fetched since
	}
	if h.Head == known.Head {
		h.Changes, h.Files, h.commits, h.numbers = known.Changes, known.Files, known.commits, known.numbers
	} else if err := h.readLog(ctx, known); err != nil {
		return nil, explain(err)
	}
	r.last = h
	return h, nil
}

func isMissing(c Change) bool { return c.Missing }

func (r *Repository) readRefs() (*History, error) {
	dir, err := findGitDir(r.path)
	if err != nil {
		return nil, err
	}
	// The worker commits and then pushes, so in this order HEAD is never the older.
	tracking, err := dir.ref(trackingRef)
	if err != nil {
		return nil, err
	}
	head, err := dir.head()
	if err != nil {
		return nil, err
	}
	return &History{IsGit: true, Head: head, IndexLockedAt: dir.indexLockedAt(), tracking: tracking, dir: dir, git: r.runner(dir, head)}, nil
}

// Len returns the number of commits.
func (h *History) Len() int { return len(h.commits) }

// Number returns the number of a commit, or 0 if it is not in the history.
func (h *History) Number(commit string) int { return h.numbers[commit] }

// Time returns when the commit with this number was made.
func (h *History) Time(number int) time.Time { return h.commits[number-1].time }

// After returns the changes made after the commit with this number.
func (h *History) After(number int) []Change { return h.Changes[len(h.upTo(number)):] }

func (h *History) upTo(number int) []Change {
	return h.Changes[:sort.Search(len(h.Changes), func(i int) bool { return h.Changes[i].Number > number })]
}

// VersionAt returns the version of an archive that the commit with this number has.
func (h *History) VersionAt(name string, number int) (v Change, ok bool) {
	for _, c := range slices.Backward(h.upTo(number)) {
		if c.Name == name {
			return c, c.Blob != ""
		}
	}
	return Change{}, false
}

// StoredBy reports whether the commit with this number, or an earlier one, has
// the version's content under its name.
func (h *History) StoredBy(v Change, number int) bool {
	return slices.ContainsFunc(h.upTo(number), func(c Change) bool { return c.Name == v.Name && c.Blob == v.Blob })
}

// CheckObjects returns an error if the repository lacked any version when its
// log was read, or has since lost HEAD, its tree or one of the archives there.
func (h *History) CheckObjects(ctx context.Context) error {
	if h.Head == "" {
		return nil
	}
	current := []Change{{Name: "HEAD", Commit: h.Head, Blob: h.Head}, {Name: "the tree", Commit: h.Head, Blob: h.Head + "^{tree}"}}
	for _, v := range h.Files {
		current = append(current, v)
	}
	if err := h.readSizes(ctx, current); err != nil {
		return explain(err)
	}
	for _, changes := range [][]Change{current, h.Changes} {
		if i := slices.IndexFunc(changes, isMissing); i >= 0 {
			return errUnreadable(nil, "it lacks the object for "+changes[i].Name+" of commit "+changes[i].Commit)
		}
	}
	return nil
}
