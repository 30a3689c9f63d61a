package offline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// minPrefix is the shortest start of a commit's ID that git takes.
const minPrefix = 4

// Uncommitted stands, as Options.Version, for the file that only the folder has.
const Uncommitted = "uncommitted"

// A Version is an archive as it was stored once.
type Version struct {
	Commit    string    `json:"version"` // of the store; "" for a file that only the folder has
	StoredAt  time.Time `json:"stored_at"`
	SizeBytes int64     `json:"size_bytes"`
	// RemovedAt is when the store removed the archive, if this version was then its newest.
	RemovedAt *time.Time `json:"removed_at,omitempty"`
	// Missing says that the store's repository has lost the content.
	Missing bool `json:"missing,omitempty"`
}

// Versions returns the file that name stands for, and its versions, newest first.
func (s *Store) Versions(ctx context.Context, name string) (file string, _ []Version, err error) {
	if file, err = s.find(name); err != nil {
		return "", nil, err
	}
	versions := s.versions(ctx, file)
	slices.Reverse(versions)
	return file, versions, ctx.Err()
}

// versions returns at least one version, oldest first.
func (s *Store) versions(ctx context.Context, file string) []Version {
	var versions []Version
	e := s.entries[file]
	for _, c := range e.changes {
		if c.Blob == "" {
			versions[len(versions)-1].RemovedAt = &c.Time
		} else {
			versions = append(versions, Version{Commit: c.Commit, StoredAt: c.Time, SizeBytes: c.Size, Missing: c.Missing})
		}
	}
	if e.inFolder == nil {
		return versions
	}
	// A file that cannot be read counts as another version, and restoring that says why.
	if same, _ := s.archives.Holds(ctx, s.history, *e.inFolder, s.history.Files[file]); same && len(versions) > 0 {
		return versions
	}
	return append(versions, Version{StoredAt: e.inFolder.ModifiedAt.Truncate(time.Second), SizeBytes: e.inFolder.SizeBytes})
}

var errNotYetStored = errors.New("it had not been stored by then")

// upTo returns the versions up to the one that o asks for.
func (s *Store) upTo(file string, versions []Version, o Options) ([]Version, error) {
	switch {
	case o.Version != "":
		i, err := s.indexOf(file, versions, strings.ToLower(o.Version))
		return versions[:i+1], err
	case o.At.IsZero():
		return versions, nil
	}
	for i, v := range slices.Backward(versions) {
		if !v.StoredAt.After(o.At) {
			return versions[:i+1], nil
		}
	}
	return nil, fmt.Errorf("%w; its first version is of %s", errNotYetStored, versions[0].StoredAt.Format(time.RFC3339))
}

// indexOf takes the start of a version's commit, or the full ID of any commit that has the file.
func (s *Store) indexOf(file string, versions []Version, commit string) (int, error) {
	if c, ok := s.history.VersionAt(file, s.history.Number(commit)); ok {
		commit = c.Commit
	}
	matches := func(v Version) bool { return strings.HasPrefix(cmp.Or(v.Commit, Uncommitted), commit) }
	switch i := slices.IndexFunc(versions, matches); {
	case i < 0:
		return 0, fmt.Errorf("it has no version %q; the versions command lists them", commit)
	case len(commit) < minPrefix || slices.ContainsFunc(versions[i+1:], matches):
		return 0, fmt.Errorf("%q is too short to name one version; give more of it", commit)
	default:
		return i, nil
	}
}
