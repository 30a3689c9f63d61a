package demo

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"strings"
	"time"

	"github-backup-mcp/openapi"
)

// attemptTime is how long the worker takes over each repository.
const attemptTime = 2 * time.Second

// Attempt is the worker's try at one changed repository.
type Attempt struct {
	Repo string // owner/name
	Size int64
	// Commit is the remote head. If it is empty, a success gets a made-up one.
	Commit string
	// Error makes the attempt fail. It is the result's text, such as
	// "Clone api: exit status 128" or "push failed: Push (api): exit status 1".
	Error string
	// Oversized makes the attempt count as skipped, with a warning and no result.
	Oversized bool
}

// AddRun writes a finished run as the worker would, and returns its id. Those
// of totalRepos that have no attempt count as skipped.
func (h *History) AddRun(start time.Time, totalRepos int, attempts ...Attempt) int64 {
	w := newWorker(h)
	return w.finish(w.start(start, totalRepos, attempts))
}

// StartRun is like AddRun, but leaves the run running after its attempts, as a
// busy or dead worker would.
func (h *History) StartRun(start time.Time, totalRepos int, attempts ...Attempt) int64 {
	return newWorker(h).start(start, totalRepos, attempts).ID
}

// worker appends runs to a history. It remembers what it would otherwise have
// to read the whole history for.
type worker struct {
	h                               *History
	now                             time.Time
	runID, resultID, logID, storeID int64            // the highest ids in use
	archives                        map[string]int64 // sizes by file name
	commits                         int
}

func newWorker(h *History) *worker {
	w := &worker{h: h, archives: map[string]int64{}}
	for _, r := range h.Runs {
		w.runID = max(w.runID, r.ID)
	}
	for _, r := range h.Results {
		w.resultID = max(w.resultID, r.ID)
		w.store(r)
	}
	for _, l := range h.Logs {
		w.logID = max(w.logID, l.ID)
	}
	for _, s := range h.Snapshots {
		w.storeID = max(w.storeID, s.ID)
	}
	return w
}

// start returns the new run's row, which is valid until the next start.
func (w *worker) start(at time.Time, totalRepos int, attempts []Attempt) *openapi.Run {
	w.runID++
	w.now = at
	w.h.Runs = append(w.h.Runs, openapi.Run{ID: w.runID, Status: "running", StartedAt: at, TotalRepos: totalRepos})
	run := &w.h.Runs[len(w.h.Runs)-1]
	w.log("info", "", fmt.Sprintf("Starting backup of %d repositories", totalRepos))
	for _, a := range attempts {
		w.now = w.now.Add(attemptTime)
		switch {
		case a.Oversized:
			run.Skipped++
			w.log("warn", a.Repo, "Skipping oversized archive for "+a.Repo)
		case a.Error != "":
			run.Failed++
			w.result("failed", a)
			w.log("error", a.Repo, errorLine(a.Error))
		default:
			run.Successful++
			if a.Commit == "" {
				a.Commit = hash(a.Repo, w.runID)
			}
			w.result("completed", a)
			w.log("info", a.Repo, "Backup completed and pushed")
		}
	}
	return run
}

func (w *worker) finish(run *openapi.Run) int64 {
	attempted := run.Successful+run.Failed+run.Skipped > 0
	w.now = w.now.Add(attemptTime)
	endRun(run, w.now, "")
	run.Skipped = run.TotalRepos - run.Successful - run.Failed
	if run.Failed > 0 {
		run.Status, run.ErrorMessage = "failed", fmt.Sprintf("%d repos failed", run.Failed)
	}
	if attempted {
		w.log("info", "", fmt.Sprintf("Backup complete: %d success, %d failed, %d skipped in %dms",
			run.Successful, run.Failed, run.Skipped, run.DurationMs))
	} else {
		w.log("info", "", fmt.Sprintf("All %d repos up to date, nothing to clone", run.TotalRepos))
	}
	w.snapshot()
	return run.ID
}

func endRun(run *openapi.Run, at time.Time, message string) {
	run.Status, run.CompletedAt, run.ErrorMessage = "completed", &at, message
	run.DurationMs = at.Sub(run.StartedAt).Round(time.Millisecond).Milliseconds()
}

// errorLine is the log's wording of a result's error.
func errorLine(text string) string {
	if strings.HasPrefix(text, "commit failed: ") || strings.HasPrefix(text, "push failed: ") {
		return strings.ToUpper(text[:1]) + text[1:]
	}
	return "Backup failed: " + text
}

func (w *worker) log(level, repo, message string) {
	w.logID++
	w.h.Logs = append(w.h.Logs, openapi.Log{
		ID: w.logID, RunID: new(w.runID), Level: level, Message: message, Repository: repo, CreatedAt: w.now,
	})
}

func (w *worker) result(status string, a Attempt) {
	w.resultID++
	r := openapi.Result{
		ID: w.resultID, RunID: w.runID, RepoFullName: a.Repo, Status: status, CommitHash: a.Commit,
		ArchiveSizeBytes: a.Size, DurationMs: attemptTime.Milliseconds(), ErrorMessage: a.Error, CreatedAt: w.now,
	}
	w.h.Results = append(w.h.Results, r)
	w.store(r)
}

// store keeps a successful result's archive. The file's name has no owner, so
// two repositories of one name overwrite each other.
func (w *worker) store(r openapi.Result) {
	if r.Status == "completed" {
		w.archives[path.Base(r.RepoFullName)+".tar.gz"] = r.ArchiveSizeBytes
		w.commits++
	}
}

func (w *worker) snapshot() {
	var total, largestSize int64
	var largest string
	for name, size := range w.archives {
		total += size
		if size > largestSize || size == largestSize && name > largest {
			largest, largestSize = name, size
		}
	}
	count := len(w.archives)
	average := total / int64(max(count, 1))
	w.storeID++
	w.h.Snapshots = append(w.h.Snapshots, openapi.Snapshot{
		ID: w.storeID, RunID: new(w.runID), CapturedAt: w.now,
		HeadCommit: hash("store", w.runID), HeadCommitAt: new(w.now),
		HeadCommitMessage: fmt.Sprintf("Store archives of run %d", w.runID),
		TotalCommits:      w.commits, BranchCount: 1, TrackedFiles: count, ArchiveCount: count,
		TotalArchiveSizeBytes: total, AvgArchiveSizeBytes: average, LargestArchivePath: largest, LargestArchiveSizeBytes: largestSize,
		TotalBlobSizeBytes: total, AvgBlobSizeBytes: average, LargestBlobPath: largest, LargestBlobSizeBytes: largestSize,
	})
}

// hash makes up 40 hex digits, the same for the same arguments.
func hash(name string, n int64) string {
	sum := sha256.Sum256(fmt.Append(nil, name, n))
	return hex.EncodeToString(sum[:20])
}
