// Package offline lists and restores archives with nothing but the store: no
// server, key, state directory or Backend. Start with [Open].
package offline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/archive"
	"github-backup-mcp/upstream/sidecar/internal/store"
)

// A Store is the archives of a folder and of its git history, as they were when
// it was opened. It is safe for concurrent use, and must be closed.
type Store struct {
	dir      string
	tempDir  string
	archives *archive.Reader
	history  *store.History
	entries  map[string]entry // by file name
}

// An entry is all that is known of one file name.
type entry struct {
	changes  []store.Change   // oldest first
	inFolder *openapi.Archive // nil if the folder lacks it
}

// Open reads the worker's folder, or a fresh or bare clone of its remote.
func Open(ctx context.Context, dir string) (_ *Store, err error) {
	s := &Store{entries: map[string]entry{}}
	if s.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if s.tempDir, err = os.MkdirTemp("", "github-backup-sidecar-"); err != nil {
		return nil, err
	}
	if err := s.read(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) read(ctx context.Context) error {
	repo, err := store.Open(s.dir, filepath.Join(s.tempDir, "git"))
	if err != nil {
		return err
	}
	if s.history, err = repo.History(ctx); err != nil {
		return err
	}
	if s.archives, err = archive.NewReader(archive.Folder(s.dir), repo, filepath.Join(s.tempDir, "scratch")); err != nil {
		return err
	}
	for _, c := range s.history.Changes {
		s.entries[c.Name] = entry{changes: append(s.entries[c.Name].changes, c)}
	}
	files, err := s.archives.List()
	for _, a := range files {
		s.entries[a.Name] = entry{s.entries[a.Name].changes, &a}
	}
	if err == nil && len(s.entries) == 0 {
		return fmt.Errorf("%s has no archives, now or in its history; set BACKUP_ARCHIVE_PATH to the worker's _Repos folder, or to a clone of its remote", s.dir)
	}
	return err
}

// Close removes the store's temporary files.
func (s *Store) Close() (err error) {
	if s.archives != nil {
		err = s.archives.Close()
	}
	return errors.Join(err, os.RemoveAll(s.tempDir))
}

func (s *Store) fileNames() []string { return slices.Sorted(maps.Keys(s.entries)) }

// find returns the file that a user means by name: api.tar.gz, api or acme/api.
func (s *Store) find(name string) (string, error) {
	owner, short, hasOwner := strings.Cut(name, "/")
	if !hasOwner {
		short = name
	}
	for _, matches := range []func(file string) bool{
		func(file string) bool { return file == name },
		func(file string) bool { return hasOwner && strings.EqualFold(stem(file), owner+"__"+short) },
		func(file string) bool { return stem(file) == short },
		func(file string) bool { return strings.EqualFold(stem(file), short) },
		func(file string) bool {
			_, rest, _ := strings.Cut(stem(file), "__")
			return !hasOwner && rest != "" && strings.EqualFold(rest, short)
		},
	} {
		switch found := s.filter(matches); len(found) {
		case 0:
		case 1:
			return found[0], nil
		default:
			return "", fmt.Errorf("%q fits several archives; give one of %q", name, found)
		}
	}
	missing := fmt.Sprintf("the store has never had an archive of %q", name)
	if !s.history.IsGit {
		missing = fmt.Sprintf("the folder has no archive of %q, and is not a git repository, so it has no history to look in", name)
	}
	const maxSuggested = 5
	similar := s.filter(func(file string) bool { return strings.Contains(strings.ToLower(stem(file)), strings.ToLower(short)) })
	if len(similar) > 0 {
		missing += fmt.Sprintf("; similar names are %q", similar[:min(len(similar), maxSuggested)])
	}
	return "", errors.New(missing)
}

func (s *Store) filter(keep func(file string) bool) []string {
	return slices.DeleteFunc(s.fileNames(), func(file string) bool { return !keep(file) })
}

func stem(file string) string { return strings.TrimSuffix(file, "."+store.FormatOf(file)) }
