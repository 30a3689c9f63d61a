package demo

import (
	"cmp"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

const defaultTick = attemptTime / 2

// WorkerOptions configures a [Worker]. The zero value is ready to use.
type WorkerOptions struct {
	// Start is what the worker's clock first shows. Zero means an hour ago.
	Start time.Time
	// StoreSkew is how far commit dates and file times are ahead of the times in the Backend's rows.
	StoreSkew time.Duration
	// SizeLimit is the size in bytes of the largest archive that is committed.
	// Zero means the real worker's 95 MiB, and then the step grow_past_limit
	// makes every later run write a file that large.
	SizeLimit int64
	// SQLite keeps the saved hashes in app.db in the worker's directory, not in
	// memory. It needs the sqlite3 program.
	SQLite bool
}

// Worker stands in for the backup system's worker, and for the repositories on
// GitHub that it backs up. It writes archives into a real git working tree,
// pushes them to a real remote, and writes its rows into a [System]. Between
// steps, other programs may change the folder, the store, the remote and app.db.
//
// It has its own clock, which only runs and [Worker.Advance] move. A run takes
// three seconds, and two more for each repository that it tries.
//
// A Worker is safe for concurrent use.
type Worker struct {
	dir    string
	system *System
	opts   WorkerOptions

	mu          sync.Mutex
	now         time.Time
	tick        time.Duration // half the time that an attempt takes
	store       store
	hashes      savedHashes
	initialized bool               // whether the store has its first commit
	sources     map[string]*source // by owner/name
	formerNames map[string]*source // in lower case
	owners      map[string]bool    // that have ever had a repository, in lower case
	sourceCount int                // deleted ones included
	commitCount int                // on GitHub, so that no two commits there are the same
	archives    map[string]Archive // every archive ever written, by blob id

	// The sample has two things that the real worker does not.
	fileNames   map[string]string // by repository, in place of <name>.tar.gz
	checksummed map[string]bool   // the repositories whose file has a .sha256 beside it
}

// NewWorker returns a worker with no repositories. It makes an empty store and
// an empty remote in dir, which must not have either yet. It needs git.
func NewWorker(dir string, system *System, o WorkerOptions) (*Worker, error) {
	if _, err := exec.LookPath("git"); err != nil {
		return nil, fmt.Errorf("the stand-in worker keeps its backups in a git repository, so install git: %w", err)
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if o.Start.IsZero() {
		o.Start = time.Now().Add(-time.Hour).Truncate(time.Second)
	}
	o.SizeLimit = cmp.Or(o.SizeLimit, 95<<20)
	w := &Worker{
		dir: dir, system: system, opts: o, now: o.Start, tick: defaultTick,
		hashes: new(memoryHashes), sources: map[string]*source{}, archives: map[string]Archive{},
		formerNames: map[string]*source{}, owners: map[string]bool{},
	}
	w.store = w.gitStore()
	if exists(w.StoreDir()) || exists(w.RemoteDir()) {
		return nil, fmt.Errorf("%s already has a store or a remote", dir)
	}
	if err := initRepository(w.RemoteDir(), "[core]\n\tbare = true\n"); err != nil {
		return nil, err
	}
	if err := w.gitStore().create(w.RemoteDir()); err != nil {
		return nil, err
	}
	if o.SQLite {
		w.hashes = sqliteHashes{filepath.Join(dir, "app.db")}
	}
	if err := w.hashes.save(nil); err != nil {
		return nil, err
	}
	return w, nil
}

// Dir returns the worker's directory, which holds the store, the remote and any app.db.
func (w *Worker) Dir() string { return w.dir }

// StoreDir returns the path of _Repos, the git working tree that has the archives.
func (w *Worker) StoreDir() string { return filepath.Join(w.dir, "_Repos") }

// RemoteDir returns the path of the bare repository that is the store's origin.
func (w *Worker) RemoteDir() string { return filepath.Join(w.dir, "origin.git") }

// Now returns the time on the worker's clock.
func (w *Worker) Now() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.now
}

// Advance moves the worker's clock forward.
func (w *Worker) Advance(d time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.now = w.now.Add(d)
}

// SetFiles commits exactly these files to a repository's default branch. It creates the repository if need be.
func (w *Worker) SetFiles(repo string, files ...File) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := checkFiles(files); err != nil {
		return fmt.Errorf("the files of %s: %w", repo, err)
	}
	if w.sources[repo] == nil {
		if err := w.createEmpty(repo); err != nil {
			return err
		}
	}
	return w.commitFiles(w.sources[repo], files)
}

// RunRequested carries out requests from the sidecar's queue, as the documented
// timer does: it clears the saved hash of each forced repository, and runs once.
// A name may be in any letter case and lack its owner, and "" means all. The run
// starts at the given time and takes only milliseconds, so that a caller on the
// real clock sees no rows from the future.
func (w *Worker) RunRequested(at time.Time, forced ...string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	saved, err := w.hashes.load()
	if err != nil {
		return err
	}
	for repo := range saved {
		for _, target := range forced {
			if target == "" || strings.EqualFold(repo, target) || strings.EqualFold(path.Base(repo), target) {
				saved[repo] = ""
			}
		}
	}
	if err := w.hashes.save(saved); err != nil {
		return err
	}
	w.now, w.tick = at, time.Millisecond
	defer func() { w.tick = defaultTick }()
	return w.runOnce(nil)
}

func (w *Worker) gitStore() gitStore { return gitStore{w.StoreDir()} }

// storeTime is the time on the clock of the store's host.
func (w *Worker) storeTime() time.Time { return w.now.Add(w.opts.StoreSkew) }

// fileName returns the name of a repository's archive. It has no owner, so two repositories can share it.
func (w *Worker) fileName(repo string) string {
	return cmp.Or(w.fileNames[repo], path.Base(repo)+".tar.gz")
}

// inStore returns the path of a file in the store's folder.
func (w *Worker) inStore(name string) string { return filepath.Join(w.StoreDir(), name) }
