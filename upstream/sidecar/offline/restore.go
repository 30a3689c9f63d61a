package offline

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/host"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
	"github-backup-mcp/upstream/sidecar/internal/restore"
	"github-backup-mcp/upstream/sidecar/internal/store"
)

const maxAtOnce = 4

// The statuses of an Outcome.
const (
	Restored   = "restored"
	Incomplete = "incomplete" // it lacks more than its format must
	Skipped    = "skipped"    // it had not been stored by Options.At
	Failed     = "failed"
)

// Options say what to restore, and where. With neither Version nor At, it is the newest version.
type Options struct {
	Dir     string
	Version string    // a commit of the store
	At      time.Time // the newest version by then
	History bool      // a commit for each version up to that one

	// Progress, unless nil, is called after each file, and by RestoreAll from several goroutines.
	Progress func(Progress)
}

// Progress says how far the restore of one archive has come.
type Progress struct {
	Archive                     string
	VersionsDone, VersionsTotal int
	FilesDone                   int
}

// An Outcome is what became of one archive.
type Outcome struct {
	Archive string `json:"archive"`
	Status  string `json:"status"`
	Error   string `json:"error,omitempty"`

	// These are nil unless a repository was made.
	*Version
	*openapi.RestoreResult
	Warnings []string `json:"warnings,omitempty"`
}

// Restore makes o.Dir the repository of the archive that name stands for.
func (s *Store) Restore(ctx context.Context, name string, o Options) (Outcome, error) {
	file, err := s.find(name)
	if err != nil {
		return Outcome{}, err
	}
	if o.Dir, err = s.destination(o.Dir); err != nil {
		return Outcome{}, err
	}
	restore.Sweep(filepath.Dir(o.Dir))
	out := s.outcome(ctx, file, o)
	if out.Status == Skipped {
		out.Status = Failed
	}
	if strings.Contains(name, "/") && !strings.EqualFold(stem(file), strings.Replace(name, "/", "__", 1)) {
		out.Warnings = append(out.Warnings, "The file's name has no owner, so this may be another owner's repository of the same name.")
	}
	return out, nil
}

// Len returns the number of archives, removed ones included.
func (s *Store) Len() int { return len(s.entries) }

// RestoreAll restores each archive to a folder of its own in o.Dir, and goes on
// past those that fail. It calls report for each, one call at a time.
func (s *Store) RestoreAll(ctx context.Context, o Options, report func(Outcome)) (err error) {
	if o.Dir, err = s.destination(o.Dir); err != nil {
		return err
	}
	stems := map[string]int{}
	for file := range s.entries {
		stems[strings.ToLower(stem(file))]++
	}
	var reporting sync.Mutex
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), maxAtOnce))
	for _, file := range s.fileNames() {
		if ctx.Err() != nil {
			break
		}
		folder := stem(file)
		if lower := strings.ToLower(folder); stems[lower] > 1 || lower == ".git" || openapi.CheckRepo(folder) != nil {
			folder = file // the short name is shared, or could be "..", say
		}
		one := o
		one.Dir = filepath.Join(o.Dir, folder)
		group.Go(func() error {
			out := s.outcome(ctx, file, one)
			reporting.Lock()
			defer reporting.Unlock()
			report(out)
			return nil
		})
	}
	return errors.Join(group.Wait(), context.Cause(ctx))
}

// destination returns dir as an absolute path, and clears what killed restores left in it.
func (s *Store) destination(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if host.IsInside(dir, s.dir) {
		return "", errors.New("the destination must lie outside BACKUP_ARCHIVE_PATH, which is only read")
	}
	restore.Sweep(dir)
	return dir, nil
}

func (s *Store) outcome(ctx context.Context, file string, o Options) Outcome {
	out, err := s.restore(ctx, file, o)
	switch {
	case errors.Is(err, errNotYetStored):
		return Outcome{Archive: file, Status: Skipped, Error: err.Error()}
	case err != nil:
		if refused, ok := errors.AsType[*refusal.Error](err); ok {
			err = refused // without the name of the git command that it interrupted
		}
		return Outcome{Archive: file, Status: Failed, Error: err.Error()}
	}
	return out
}

func (s *Store) restore(ctx context.Context, file string, o Options) (Outcome, error) {
	if host.IsInside(o.Dir, s.dir) {
		return Outcome{}, errors.New("its folder would be BACKUP_ARCHIVE_PATH, which is only read")
	}
	versions, err := s.upTo(file, s.versions(ctx, file), o)
	if err != nil {
		return Outcome{}, err
	}
	out, err := s.build(ctx, file, versions, o)
	// A worker that was killed leaves half a file, and a disk can spoil a whole one.
	earlier, last := versions[:len(versions)-1], versions[len(versions)-1]
	code := refusal.From(err).Code
	if code != refusal.Damaged && code != refusal.Changing || last.Commit != "" || len(earlier) == 0 || o.Version != "" {
		return out, err
	}
	out, err = s.build(ctx, file, earlier, o)
	out.Warnings = append(out.Warnings, "The uncommitted file in the folder is damaged or still being written, so this is the newest committed version.")
	return out, err
}

// build restores the last of versions.
func (s *Store) build(ctx context.Context, file string, versions []Version, o Options) (Outcome, error) {
	out := Outcome{Archive: file, Status: Restored, Version: &versions[len(versions)-1], Warnings: warnings(file, versions, o)}
	if !o.History || store.FormatOf(file) == store.FormatBundle {
		versions = versions[len(versions)-1:]
	}
	req := restore.Request{Dir: o.Dir}
	for _, v := range versions {
		req.Versions = append(req.Versions, openapi.ArchiveSource{Name: file, Commit: v.Commit})
	}
	if o.Progress != nil {
		req.Progress = func(versionsDone, filesDone int) { o.Progress(Progress{file, versionsDone, len(versions), filesDone}) }
	}
	result, err := restore.Build(ctx, s.archives, req)
	out.RestoreResult = &result
	if result.Damaged {
		out.Status = Incomplete
	}
	return out, err
}

func warnings(file string, versions []Version, o Options) (all []string) {
	last := versions[len(versions)-1]
	if last.RemovedAt != nil {
		all = append(all, fmt.Sprintf("The store removed this archive on %s.", last.RemovedAt.Format(time.RFC3339)))
	}
	if last.Commit == "" && len(versions) > 1 {
		all = append(all, fmt.Sprintf("This is the file in the folder, which was never committed. The newest committed version is %.12s.", versions[len(versions)-2].Commit))
	}
	switch {
	case !o.History || len(versions) == 1:
	case store.FormatOf(file) == store.FormatBundle:
		all = append(all, "A bundle has its own history, so its earlier versions were not added. Restore one of them to get refs that have since changed.")
	default:
		all = append(all, "The store alone cannot tell two owners apart, so this history may mix repositories of the same name.")
	}
	return all
}
