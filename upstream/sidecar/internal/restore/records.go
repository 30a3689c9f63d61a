package restore

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/host"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
)

const (
	formatVersion = 1
	keptRecords   = openapi.KeptRestores

	statusQueued    = "queued"
	statusRunning   = "running"
	statusSucceeded = "succeeded"
	statusFailed    = "failed"
)

// A record is the content of a job's file.
type record struct {
	Version int                `json:"version"`
	Job     openapi.RestoreJob `json:"job"`
	Dir     string             `json:"dir"`
	Push    bool               `json:"push"`
	// Built is saved just before the repository is moved to Dir, so that the
	// result is known if the process dies just after.
	Built *openapi.RestoreResult `json:"built,omitempty"`
}

// end marks the job as failed, or as succeeded if failure is empty.
func (r *record) end(failure string) {
	r.Job.Status, r.Job.Error, r.Job.FinishedAt, r.Built = statusSucceeded, failure, new(now()), nil
	if failure != "" {
		r.Job.Status = statusFailed
	}
}

// endInterrupted ends a job that was cut short, going by what is on the disk.
func (r *record) endInterrupted() {
	if _, err := os.Stat(r.Dir); err != nil || r.Built == nil {
		r.end("the sidecar stopped before the restore was finished, and nothing was restored; restore again")
		return
	}
	r.Job.Result = r.Built
	if r.Push {
		r.end("the repository was restored to its folder, but the sidecar stopped during the push, which may or may not have arrived; look at the remote, and push from the folder if it is empty")
		return
	}
	r.end("")
}

// newID returns an ID that sorts by time.
func newID() string {
	return now().Format("20060102-150405-") + strings.ToLower(rand.Text()[:8])
}

var validID = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\d{8}-\d{6}-[a-z2-7]{8}$`)
})

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

// records is a folder with a file for each job. The process that runs a job
// holds a lock beside it, so an unfinished job without a lock is dead.
type records string

func (d records) path(id, extension string) string { return filepath.Join(string(d), id+extension) }

// create saves a new job, and returns its lock.
func (d records) create(r *record) (io.Closer, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, err
	}
	lock, err := host.TryLock(d.path(r.Job.ID, ".lock"))
	if err != nil {
		return nil, err
	}
	if err := d.save(r); err != nil {
		d.unlock(r.Job.ID, lock)
		return nil, err
	}
	d.prune()
	return lock, nil
}

// finish saves a job that has ended, and gives up its lock.
func (d records) finish(r *record, lock io.Closer) error {
	defer d.unlock(r.Job.ID, lock)
	return d.save(r)
}

func (d records) unlock(id string, lock io.Closer) {
	lock.Close()
	_ = os.Remove(d.path(id, ".lock")) // it means nothing without a holder
}

// get returns a job, and ends it first if its process has died.
func (d records) get(id string) (openapi.RestoreJob, error) {
	r, err := d.load(id)
	if err != nil || r.Job.FinishedAt != nil {
		return r.Job, err
	}
	lock, err := host.TryLock(d.path(id, ".lock"))
	if errors.Is(err, host.ErrLocked) {
		return r.Job, nil
	}
	if err != nil {
		return r.Job, err
	}
	defer d.unlock(id, lock)
	// It may have finished since it was read.
	if r, err = d.load(id); err != nil || r.Job.FinishedAt != nil {
		return r.Job, err
	}
	Sweep(filepath.Dir(r.Dir))
	r.endInterrupted()
	_ = d.save(&r) // if this fails, the next reader comes to the same answer
	return r.Job, nil
}

// load needs no lock, since save replaces the file in one step.
func (d records) load(id string) (record, error) {
	errUnknown := refusal.NotFound.New("there is no such restore job; give the ID that starting it returned, of one of the last %d", keptRecords)
	if !validID().MatchString(id) {
		return record{}, errUnknown
	}
	data, err := os.ReadFile(d.path(id, ".json"))
	if errors.Is(err, fs.ErrNotExist) {
		return record{}, errUnknown
	}
	var r record
	err = cmp.Or(err, json.Unmarshal(data, &r))
	if err == nil && r.Version != formatVersion {
		err = fmt.Errorf("its format is version %d, not %d", r.Version, formatVersion)
	}
	if err != nil {
		return record{}, refusal.NotConfigured.Wrap(err, "the record of job %s in the sidecar's state directory is damaged, or from a newer sidecar", id)
	}
	return r, nil
}

func (d records) save(r *record) error {
	r.Version = formatVersion
	f, err := os.CreateTemp(string(d), r.Job.ID+".new")
	if err != nil {
		return err
	}
	err = cmp.Or(json.NewEncoder(f).Encode(r), f.Sync(), f.Close())
	if err == nil {
		err = os.Rename(f.Name(), d.path(r.Job.ID, ".json"))
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return host.SyncDir(string(d))
}

// ids returns the jobs that have a record, oldest first.
func (d records) ids() (ids []string, _ error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		if id, ok := strings.CutSuffix(e.Name(), ".json"); ok {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// prune removes the oldest records beyond keptRecords. It never touches a restored folder.
func (d records) prune() {
	ids, _ := d.ids() // the next job tries again
	for _, id := range ids[:max(0, len(ids)-keptRecords)] {
		if job, err := d.get(id); err == nil && job.FinishedAt != nil {
			_ = os.Remove(d.path(id, ".json"))
		}
	}
}
