package restore

import (
	"context"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/sync/semaphore"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/archive"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
	"github-backup-mcp/upstream/sidecar/internal/store"
)

// MaxVersions is the most versions that one job takes.
const MaxVersions = 10_000

// These limits hold for each process. Jobs build one at a time, which bounds
// their memory; the others that run meanwhile are pushing.
const (
	maxRunning       = 4
	maxUnfinished    = 100
	maxVersionsHeld  = 3 * MaxVersions
	maxBuildMemory   = 36 << 20
	maxCaller        = 200
	progressInterval = 250 * time.Millisecond
)

var errStopping = refusal.Timeout.New("the sidecar was shut down during the restore; restore again")

// Config holds the settings of Jobs.
type Config struct {
	Archives *archive.Reader
	StateDir string  // for the jobs' records; several processes may share it
	Dir      string  // absolute; empty turns restores off
	Remote   *Remote // nil turns pushes off
	Log      *slog.Logger
}

// Jobs runs restores in the background. It is safe for concurrent use, and must be closed.
type Jobs struct {
	config   Config
	records  records
	running  *semaphore.Weighted
	building *semaphore.Weighted
	ctx      context.Context
	stop     context.CancelCauseFunc
	wait     sync.WaitGroup

	mu           sync.Mutex
	unfinished   int
	versionsHeld int
}

// NewJobs makes the restore folder, and clears what killed restores left there.
func NewJobs(c Config) (*Jobs, error) {
	if c.Dir != "" {
		if err := os.MkdirAll(c.Dir, 0o750); err != nil {
			return nil, err
		}
		Sweep(c.Dir)
	}
	j := &Jobs{config: c, records: records(c.StateDir), running: semaphore.NewWeighted(maxRunning), building: semaphore.NewWeighted(1)}
	j.ctx, j.stop = context.WithCancelCause(context.Background())
	return j, nil
}

// Close stops the jobs, and waits until each is recorded as failed.
func (j *Jobs) Close() {
	j.mu.Lock()
	j.stop(errStopping)
	j.mu.Unlock()
	j.wait.Wait()
}

// Plan says where a restore of repo would go. The repo may be empty.
func (j *Jobs) Plan(repo string) (openapi.RestorePlan, error) {
	if j.config.Dir == "" {
		return openapi.RestorePlan{}, refusal.NotConfigured.New("restores are off; to turn them on, have the operator set the sidecar's SIDECAR_RESTORE_PATH to a folder that it may write to")
	}
	if err := openapi.CheckRepo(repo); err != nil && repo != "" {
		return openapi.RestorePlan{}, refusal.Invalid.New("repo: %v", err)
	}
	plan := openapi.RestorePlan{Folder: j.config.Dir}
	if j.config.Remote != nil {
		plan.Remote = j.config.Remote.describe(repo)
	}
	return plan, nil
}

// Get returns a job of any process that shares the state directory.
func (j *Jobs) Get(id string) (openapi.RestoreJob, error) { return j.records.get(id) }

// List returns every job on record, oldest first, without what its result does not include.
func (j *Jobs) List() ([]openapi.RestoreJob, error) {
	ids, err := j.records.ids()
	if err != nil {
		return nil, err
	}
	jobs := make([]openapi.RestoreJob, 0, len(ids))
	for _, id := range ids {
		job, err := j.records.get(id)
		switch {
		case err != nil && refusal.From(err).Code == refusal.NotFound: // pruned just now
			continue
		case err != nil:
			return nil, err
		case job.Result != nil:
			job.Result.NotIncluded = []string{}
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

// Start records a job, and runs it when its turn comes.
func (j *Jobs) Start(in openapi.RestoreInput) (openapi.RestoreJob, error) {
	if err := j.check(in); err != nil {
		return openapi.RestoreJob{}, err
	}
	release, err := j.admit(len(in.Versions))
	if err != nil {
		return openapi.RestoreJob{}, err
	}
	id := newID()
	rec := &record{
		Job:  openapi.RestoreJob{ID: id, Status: statusQueued, Repository: in.Repository, Caller: in.Caller, CreatedAt: now(), VersionsTotal: len(in.Versions)},
		Dir:  filepath.Join(j.config.Dir, folderName(in.Repository, id)),
		Push: in.Push,
	}
	lock, err := j.records.create(rec)
	if err != nil {
		release()
		return openapi.RestoreJob{}, refusal.NotConfigured.Wrap(err, "the job cannot be recorded, so nothing was started; check the space and permissions of the sidecar's state directory")
	}
	queued := rec.Job
	j.config.Log.Info("restore queued", "job", id, "repository", in.Repository, "caller", in.Caller, "push", in.Push)
	go func() {
		defer release()
		j.finish(rec, lock, j.run(rec, in))
	}()
	return queued, nil
}

// folderName never starts with a dot or a hyphen, which would hide it or make it look like an option.
func folderName(repo, id string) string {
	return strings.TrimLeft(strings.Replace(repo, "/", "__", 1)+"-"+id, ".-")
}

func (j *Jobs) check(in openapi.RestoreInput) error {
	if _, err := j.Plan(""); err != nil {
		return err
	}
	if err := openapi.CheckRepo(in.Repository); err != nil {
		return refusal.Invalid.New("repository: %v", err)
	}
	switch {
	case utf8.RuneCountInString(in.Caller) > maxCaller:
		return refusal.Invalid.New("caller is longer than %d characters", maxCaller)
	case len(in.Versions) == 0 || len(in.Versions) > MaxVersions:
		return refusal.Invalid.New("versions must have 1 to %d items", MaxVersions)
	case in.Push && j.config.Remote == nil:
		return refusal.NotConfigured.New("there is nowhere to push to; restore without push, or have the operator set the sidecar's SIDECAR_RESTORE_REMOTE")
	case in.Push && j.config.Remote.needsOwner() && !strings.Contains(in.Repository, "/"):
		return refusal.Invalid.New("the remote's address has the owner in it, so a push needs the repository as owner/name")
	}
	for i, v := range in.Versions {
		switch format := store.FormatOf(v.Name); {
		case format == "" || v.Commit != "" && !store.IsID(strings.ToLower(v.Commit)):
			return refusal.Invalid.New("versions[%d] needs the name of an archive, and the full ID of a commit or none", i)
		case format == store.FormatBundle && len(in.Versions) > 1:
			return refusal.Invalid.New("a bundle has its own history, so it must be the only version")
		}
	}
	_, err := j.config.Archives.Describe(target(in.Versions[len(in.Versions)-1]))
	return err
}

// admit takes a place in the queue.
func (j *Jobs) admit(versions int) (release func(), err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.ctx.Err() != nil:
		return nil, refusal.Busy.New("the sidecar is shutting down; try again shortly")
	case j.unfinished >= maxUnfinished || j.versionsHeld+versions > maxVersionsHeld:
		return nil, refusal.Busy.New("the sidecar's queue of restores is full; try again when some have finished")
	}
	j.unfinished++
	j.versionsHeld += versions
	j.wait.Add(1)
	return func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.unfinished--
		j.versionsHeld -= versions
		j.wait.Done()
	}, nil
}

func (j *Jobs) run(rec *record, in openapi.RestoreInput) error {
	if err := j.running.Acquire(j.ctx, 1); err != nil {
		return err
	}
	defer j.running.Release(1)
	result, err := j.build(rec, in.Versions)
	if err != nil {
		return err
	}
	rec.Job.Result = &result
	if !in.Push {
		return nil
	}
	return j.config.Remote.push(j.ctx, in.Repository, rec.Job.Result)
}

func (j *Jobs) build(rec *record, versions []openapi.ArchiveSource) (openapi.RestoreResult, error) {
	if err := j.building.Acquire(j.ctx, 1); err != nil {
		return openapi.RestoreResult{}, err
	}
	defer j.building.Release(1)
	rec.Job.Status = statusRunning
	var savedAt time.Time
	progress := func(versionsDone, filesDone int) {
		rec.Job.VersionsDone, rec.Job.FilesDone = versionsDone, filesDone
		if time.Since(savedAt) >= progressInterval {
			_ = j.records.save(rec) // the saves that matter are checked
			savedAt = time.Now()
		}
	}
	progress(0, 0)
	return Build(j.ctx, j.config.Archives, Request{
		Versions: versions, Dir: rec.Dir, MaxMemory: maxBuildMemory, Progress: progress,
		BeforeMove: func(result openapi.RestoreResult) error {
			rec.Built = &result
			return j.records.save(rec)
		},
	})
}

func (j *Jobs) finish(rec *record, lock io.Closer, err error) {
	log := j.config.Log.With("job", rec.Job.ID, "repository", rec.Job.Repository)
	switch {
	case err == nil:
		log.Info("restore succeeded", "path", rec.Dir)
		rec.end("")
	case j.ctx.Err() != nil:
		log.Warn("restore stopped")
		rec.endInterrupted()
	default:
		log.Error("restore failed", "error", err.Error())
		rec.end(refusal.From(err).Message)
	}
	// If this fails, readers find the job unfinished and unlocked, and judge it by its folder.
	if err := j.records.finish(rec, lock); err != nil {
		log.Error("the end of a restore cannot be recorded", "error", err.Error())
	}
}
