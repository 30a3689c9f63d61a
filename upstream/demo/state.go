package demo

import (
	"maps"
	"os"
	"slices"
	"time"
)

// State is the truth about a [Worker]'s backups, to hold a test's results against.
type State struct {
	// Repos are the repositories on GitHub, sorted by name.
	Repos []Repo
	// Folder, Head and RemoteHead have the archives in the store's folder, at its
	// HEAD and at the remote's, by file name. What has been deleted has none.
	Folder, Head, RemoteHead map[string]Archive
	// Versions are the changes to archives in the store's history, newest first.
	Versions []Version
}

// Repo is a repository on GitHub.
type Repo struct {
	Name      string  // owner/name
	File      string  // the name of its archive, which another repository may share
	Head      *Commit // of the default branch; nil if there is none
	SavedHash string  // the worker skips the repository while this is the head's id
	Listed    bool    // whether the worker's listing has it
}

// Archive says where an archive came from. One that the worker did not write,
// such as a damaged file, has only Blob.
type Archive struct {
	Blob         string // its git blob id
	Size         int64
	RunID        int64
	Repo         string // the repository's name at the time
	SourceCommit string // empty for an empty repository
	// Files counts all but submodules. LFSPointers counts those that are pointers.
	Files, LFSPointers, Submodules int
}

// Version is a change to one archive by a commit of the store.
type Version struct {
	StoreCommit string
	StoredAt    time.Time
	File        string
	Pushed      bool // whether the remote has the commit
	Removed     bool // if so, Archive is zero
	Archive
}

func describeArchive(repo string, head *Commit, data []byte) Archive {
	a := Archive{Blob: object{blobObject, data}.id(), Size: int64(len(data)), Repo: repo, SourceCommit: head.id()}
	for _, f := range head.files() {
		if f.Mode == Submodule {
			a.Submodules++
			continue
		}
		a.Files++
		if f.isLFSPointer() {
			a.LFSPointers++
		}
	}
	return a
}

// State reads the folder, the store and the remote as they are now.
func (w *Worker) State() (*State, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	saved, err := w.hashes.load()
	if err != nil {
		return nil, err
	}
	local, err := readLog(w.gitStore().gitDir())
	if err != nil {
		return nil, err
	}
	remote, err := readLog(w.RemoteDir())
	if err != nil {
		return nil, err
	}
	folder, err := w.readFolder()
	if err != nil {
		return nil, err
	}
	s := &State{Folder: folder, Versions: w.versions(local, remote), RemoteHead: newest(w.versions(remote, remote))}
	s.Head = newest(s.Versions)
	for _, name := range slices.Sorted(maps.Keys(w.sources)) {
		src := w.sources[name]
		s.Repos = append(s.Repos, Repo{Name: name, File: w.fileName(name), Head: src.head, SavedHash: saved[name], Listed: !src.hidden})
	}
	return s, nil
}

func (w *Worker) archiveOf(blob string) Archive {
	a := w.archives[blob]
	a.Blob = blob
	return a
}

func (w *Worker) readFolder() (map[string]Archive, error) {
	folder := map[string]Archive{}
	if !exists(w.StoreDir()) {
		return folder, nil
	}
	sizes, err := w.archiveSizes()
	if err != nil {
		return nil, err
	}
	for file := range sizes {
		data, err := os.ReadFile(w.inStore(file))
		if err != nil {
			return nil, err
		}
		folder[file] = w.archiveOf(object{blobObject, data}.id())
	}
	return folder, nil
}

func (w *Worker) versions(commits, remote []loggedCommit) []Version {
	pushed := map[string]bool{}
	for _, c := range remote {
		pushed[c.id] = true
	}
	var versions []Version
	for _, c := range commits {
		for _, change := range c.changes {
			if isArchiveName(change.file) {
				versions = append(versions, Version{
					StoreCommit: c.id, StoredAt: c.time, File: change.file, Pushed: pushed[c.id],
					Removed: change.blob == "", Archive: w.archiveOf(change.blob),
				})
			}
		}
	}
	return versions
}

// newest returns the archives that are left after all of versions, which are newest first.
func newest(versions []Version) map[string]Archive {
	archives := map[string]Archive{}
	for _, v := range slices.Backward(versions) {
		if v.Removed {
			delete(archives, v.File)
		} else {
			archives[v.File] = v.Archive
		}
	}
	return archives
}
