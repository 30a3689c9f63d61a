package demo

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// subjectTime is the layout of the time in a commit's subject.
const subjectTime = "2006-01-02 Monday 15:04:05"

// A kill says where a run is killed. With no repository, that is before its first attempt.
type kill struct {
	repo         string
	whileCloning bool // and not after that repository's attempt
}

// run is one run of the worker, in progress.
type run struct {
	*Worker
	saved     map[string]string // the hashes, as they will be saved
	attempts  []Attempt
	written   []Archive
	needsPush bool
}

// runOnce runs the worker, to its end if k is nil.
//
// The real worker pushes after each commit. This one pushes once, after the
// last, which leaves the same state and starts far fewer processes.
func (w *Worker) runOnce(k *kill) error {
	saved, err := w.hashes.load()
	if err != nil {
		return err
	}
	r := &run{Worker: w, saved: saved}
	listed := w.listedRepos()
	due := slices.DeleteFunc(slices.Clone(listed), r.isUpToDate)
	if k != nil {
		last := slices.Index(due, k.repo)
		if k.repo != "" && last < 0 {
			return impossible("the next run would not clone %s", k.repo)
		}
		due = due[:last+1]
	}

	if err := r.initializeStore(); err != nil {
		return err
	}
	if err := r.removeUnlisted(listed); err != nil {
		return err
	}
	w.now = w.now.Add(w.tick)
	started := w.now
	for _, repo := range due {
		if k != nil && k.whileCloning && k.repo == repo {
			err = r.abandonClone(repo)
		} else {
			err = r.attempt(repo)
		}
		if err != nil {
			return err
		}
	}
	if err := r.push(); err != nil {
		return err
	}
	for _, a := range r.attempts {
		if a.succeeded() && a.Commit != "" {
			r.saved[a.Repo] = a.Commit
		}
	}
	if err := w.hashes.save(r.saved); err != nil {
		return err
	}
	return r.writeRows(started, len(listed), k == nil)
}

func (w *Worker) listedRepos() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.sources)), func(repo string) bool { return w.sources[repo].hidden })
}

// readHead returns the head of a repository's default branch, or "" if the worker finds none.
func (r *run) readHead(repo string) string {
	if src := r.sources[repo]; src.locked || src.blocked {
		return ""
	}
	return r.sources[repo].head.id()
}

// isUpToDate reports whether the run skips repo. What has become of its archive plays no part.
func (r *run) isUpToDate(repo string) bool {
	head := r.readHead(repo)
	return head != "" && head == r.saved[repo]
}

// initializeStore makes the first commit. If .git has been deleted, it starts a new history, which the remote will refuse.
func (r *run) initializeStore() error {
	if !exists(r.gitStore().gitDir()) {
		r.initialized = false
		if err := r.gitStore().create(r.RemoteDir()); err != nil {
			return err
		}
	}
	if r.initialized {
		return nil
	}
	r.initialized = true
	if err := writeFileAt(r.inStore("README.md"), nil, r.storeTime()); err != nil {
		return err
	}
	return r.commitUnreported("init: Initial commit", "README.md")
}

// removeUnlisted removes each repository that has a saved hash and is not in the listing.
func (r *run) removeUnlisted(listed []string) error {
	var files []string
	for repo := range r.saved {
		if slices.Contains(listed, repo) {
			continue
		}
		delete(r.saved, repo)
		files = append(files, r.fileName(repo))
		if err := r.removeFiles(repo); err != nil {
			return err
		}
	}
	if len(files) == 0 {
		return nil
	}
	return r.commitUnreported(fmt.Sprintf("Removed %d deleted repo(s) on %s", len(files), r.storeTime().UTC().Format(subjectTime)), files...)
}

// commitUnreported makes a commit before the run has a row, so the Backend never hears if git refuses it.
func (r *run) commitUnreported(subject string, files ...string) error {
	committed, err := r.store.commit(subject, r.storeTime(), files...)
	r.needsPush = r.needsPush || committed
	if _, refused := exitStatus(err); refused {
		return nil
	}
	return err
}

// removeFiles deletes a repository's archive, and any clone that a killed run left.
func (r *run) removeFiles(repo string) error {
	file := r.inStore(r.fileName(repo))
	err := errors.Join(os.RemoveAll(file), os.RemoveAll(r.inStore(path.Base(repo))))
	if r.checksummed[repo] {
		err = errors.Join(err, os.RemoveAll(file+".sha256"))
	}
	return err
}

// abandonClone leaves what a worker leaves when it is killed while cloning.
func (r *run) abandonClone(repo string) error {
	if err := r.removeFiles(repo); err != nil {
		return err
	}
	clone := r.inStore(path.Base(repo))
	if err := initRepository(filepath.Join(clone, ".git"), ""); err != nil {
		return err
	}
	return filepath.WalkDir(clone, func(name string, _ os.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Chtimes(name, r.storeTime(), r.storeTime())
	})
}

// attempt clones, archives and commits a repository.
func (r *run) attempt(repo string) error {
	a := Attempt{Repo: repo, Commit: r.readHead(repo)}
	src, name := r.sources[repo], path.Base(repo)
	// The old file goes first, so a failure leaves none.
	err := r.removeFiles(repo)
	r.now = r.now.Add(r.tick)
	switch {
	case err != nil:
		return err
	case src.locked || src.blocked || src.cloneFails:
		a.Error = fmt.Sprintf("Clone %s: exit status 128%s", name, src.failureGitOutput)
	case src.archivingFails:
		a.Error = fmt.Sprintf("Archive %s: exit status 2", name)
	default:
		err = r.archiveAndCommit(&a)
	}
	r.now = r.now.Add(r.tick)
	r.attempts = append(r.attempts, a)
	return err
}

// archiveAndCommit notes its outcome in a. It returns only errors that the real worker could not have.
func (r *run) archiveAndCommit(a *Attempt) error {
	src, file, now := r.sources[a.Repo], r.fileName(a.Repo), r.storeTime()
	if src.pushDuringClone {
		src.pushDuringClone = false
		if err := r.commitChange(src); err != nil {
			return err
		}
	}
	data, err := src.archive(a.Repo, file, now)
	if err == nil {
		err = writeFileAt(r.inStore(file), data, now)
	}
	if err == nil && r.checksummed[a.Repo] {
		err = writeChecksum(r.inStore(file), data, now)
	}
	if err != nil {
		return err
	}
	r.written = append(r.written, describeArchive(a.Repo, src.head, data))
	a.Size = int64(len(data))
	if a.Size > r.opts.SizeLimit {
		a.Oversized = true
		return nil
	}

	subject := fmt.Sprintf("Backup Added on %s for the repo %s", now.UTC().Format(subjectTime), path.Base(a.Repo))
	_, err = r.store.commit(subject, now, file)
	if status, refused := exitStatus(err); refused {
		a.Error = fmt.Sprintf("commit failed: Commit %s: %s", file, status)
		return nil
	}
	r.needsPush = true
	return err
}

// push pushes the run's commits. If git refuses, every attempt that got this far fails.
func (r *run) push() error {
	if !r.needsPush {
		return nil
	}
	err := r.store.push()
	status, refused := exitStatus(err)
	if !refused {
		return err
	}
	for i, a := range r.attempts {
		if a.succeeded() {
			r.attempts[i].Error = fmt.Sprintf("push failed: Push (%s): %s", path.Base(a.Repo), status)
		}
	}
	return nil
}

// writeRows tells the Backend of the run. One that has not finished stays running, and has no snapshot.
func (r *run) writeRows(started time.Time, totalRepos int, finished bool) error {
	head, err := r.store.head()
	if _, damaged := exitStatus(err); err != nil && !damaged {
		return err
	}
	sizes, err := r.archiveSizes()
	if err != nil {
		return err
	}
	r.system.Update(func(h *History) {
		rows := newRowWriter(h, 2*r.tick)
		row := rows.startRun(started, totalRepos, r.attempts)
		if finished {
			rows.finishRun(row)
			rows.addSnapshot(head, sizes)
		}
		for _, a := range r.written {
			a.RunID = row.ID
			r.archives[a.Blob] = a
		}
	})
	r.now = r.now.Add(2 * r.tick)
	return nil
}

// archiveSizes returns the size of each archive in the folder, committed or not.
func (w *Worker) archiveSizes() (map[string]int64, error) {
	entries, err := os.ReadDir(w.StoreDir())
	if err != nil {
		return nil, err
	}
	sizes := map[string]int64{}
	for _, e := range entries {
		if !e.Type().IsRegular() || !isArchiveName(e.Name()) {
			continue
		}
		info, err := e.Info()
		if err != nil {
			return nil, err
		}
		sizes[e.Name()] = info.Size()
	}
	return sizes, nil
}

func isArchiveName(name string) bool {
	return strings.HasSuffix(name, ".tar.gz") || strings.HasSuffix(name, ".bundle")
}
