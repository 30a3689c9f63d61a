package demo

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// packStore makes the commits that gitStore would, in memory, and writes them
// all at the end. It suits a past in which every commit and push worked.
type packStore struct {
	dir     string
	objects objectSet
	blobs   map[string]string // HEAD's, by file name
	tree    string            // HEAD's
	last    storeHead
}

func (s *packStore) commit(subject string, at time.Time, files ...string) (bool, error) {
	for _, file := range files {
		data, err := os.ReadFile(filepath.Join(s.dir, file))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			delete(s.blobs, file)
		case err != nil:
			return false, err
		default:
			s.blobs[file] = s.objects.add(blobObject, data)
		}
	}
	var entries []treeEntry
	for file, blob := range s.blobs {
		entries = append(entries, treeEntry{Regular, file, blob})
	}
	tree := s.objects.addTree(entries)
	if tree == s.tree {
		return false, nil
	}
	id := s.objects.addCommit(tree, s.last.id, subject, at)
	s.tree, s.last = tree, storeHead{id, subject, new(time.Unix(at.Unix(), 0).UTC()), s.last.commits + 1}
	return true, nil
}

func (s *packStore) push() error { return nil }

func (s *packStore) head() (storeHead, error) { return s.last, nil }

// writeTo puts the commits into an empty store and its empty remote, as if all had been pushed.
func (s *packStore) writeTo(local gitStore, remoteDir string) error {
	indexPack := gitCommand(local.dir, ".git", "index-pack", "--stdin")
	indexPack.Stdin = bytes.NewReader(s.objects.pack())
	if _, err := output(indexPack); err != nil {
		return err
	}
	packs := os.DirFS(filepath.Join(local.gitDir(), "objects", "pack"))
	if err := os.CopyFS(filepath.Join(remoteDir, "objects", "pack"), packs); err != nil {
		return err
	}
	for _, ref := range []string{
		filepath.Join(local.gitDir(), "refs", "heads", "main"),
		filepath.Join(local.gitDir(), "refs", "remotes", "origin", "main"),
		filepath.Join(remoteDir, "refs", "heads", "main"),
	} {
		if err := os.MkdirAll(filepath.Dir(ref), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(ref, []byte(s.last.id+"\n"), 0o644); err != nil {
			return err
		}
	}
	return local.git("reset", "--quiet") // fills the index
}
