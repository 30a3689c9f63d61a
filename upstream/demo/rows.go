package demo

import (
	"fmt"
	"strings"
	"time"

	"github-backup-mcp/openapi"
)

// Attempt is the worker's try at one changed repository.
type Attempt struct {
	Repo string // owner/name
	Size int64
	// Commit is the remote head. If it is empty, [History.AddRun] and
	// [History.StartRun] give a success a made-up one.
	Commit string
	// Error makes the attempt fail. It is the result's text, such as
	// "Clone api: exit status 128" or "push failed: Push (api): exit status 1".
	Error string
	// Oversized makes the attempt count as skipped, with a warning and no result.
	Oversized bool
}

func (a Attempt) succeeded() bool { return a.Error == "" && !a.Oversized }

// rowWriter appends the rows of runs to a history.
type rowWriter struct {
	h           *History
	attemptTime time.Duration
	now         time.Time

	runID, resultID, logID, snapshotID int64 // the highest ids in use
}

func newRowWriter(h *History, attemptTime time.Duration) *rowWriter {
	w := &rowWriter{h: h, attemptTime: attemptTime}
	for _, r := range h.Runs {
		w.runID = max(w.runID, r.ID)
	}
	for _, r := range h.Results {
		w.resultID = max(w.resultID, r.ID)
	}
	for _, l := range h.Logs {
		w.logID = max(w.logID, l.ID)
	}
	for _, s := range h.Snapshots {
		w.snapshotID = max(w.snapshotID, s.ID)
	}
	return w
}

// startRun writes a running run and its attempts. The row that it returns is
// valid until the next call.
func (w *rowWriter) startRun(at time.Time, totalRepos int, attempts []Attempt) *openapi.Run {
	w.runID++
	w.now = at
	w.h.Runs = append(w.h.Runs, openapi.Run{ID: w.runID, Status: "running", StartedAt: at, TotalRepos: totalRepos})
	run := &w.h.Runs[len(w.h.Runs)-1]
	w.addLog("info", "", fmt.Sprintf("Starting backup of %d repositories", totalRepos))
	for _, a := range attempts {
		w.now = w.now.Add(w.attemptTime)
		switch {
		case a.Oversized:
			run.Skipped++
			w.addLog("warn", a.Repo, "Skipping oversized archive for "+a.Repo)
		case a.Error != "":
			run.Failed++
			w.addResult("failed", a)
			w.addLog("error", a.Repo, errorLine(a.Error))
		default:
			run.Successful++
			w.addResult("completed", a)
			w.addLog("info", a.Repo, "Backup completed and pushed")
		}
	}
	return run
}

// finishRun ends a run. The repositories that had no attempt count as skipped.
func (w *rowWriter) finishRun(run *openapi.Run) {
	attempted := run.Successful+run.Failed+run.Skipped > 0
	w.now = w.now.Add(w.attemptTime)
	endRun(run, w.now, "")
	run.Skipped = run.TotalRepos - run.Successful - run.Failed
	if run.Failed > 0 {
		run.Status, run.ErrorMessage = "failed", fmt.Sprintf("%d repos failed", run.Failed)
	}
	if attempted {
		w.addLog("info", "", fmt.Sprintf("Backup complete: %d success, %d failed, %d skipped in %dms",
			run.Successful, run.Failed, run.Skipped, run.DurationMs))
	} else {
		w.addLog("info", "", fmt.Sprintf("All %d repos up to date, nothing to clone", run.TotalRepos))
	}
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

func (w *rowWriter) addLog(level, repo, message string) {
	w.logID++
	w.h.Logs = append(w.h.Logs, openapi.Log{
		ID: w.logID, RunID: new(w.runID), Level: level, Message: message, Repository: repo, CreatedAt: w.now,
	})
}

func (w *rowWriter) addResult(status string, a Attempt) {
	w.resultID++
	w.h.Results = append(w.h.Results, openapi.Result{
		ID: w.resultID, RunID: w.runID, RepoFullName: a.Repo, Status: status, CommitHash: a.Commit,
		ArchiveSizeBytes: a.Size, DurationMs: w.attemptTime.Milliseconds(), ErrorMessage: a.Error, CreatedAt: w.now,
	})
}

// addSnapshot describes the store after the last run. sizes has the size of each archive file, by name.
func (w *rowWriter) addSnapshot(head storeHead, sizes map[string]int64) {
	var total, largestSize int64
	var largest string
	for name, size := range sizes {
		total += size
		if size > largestSize || size == largestSize && name > largest {
			largest, largestSize = name, size
		}
	}
	count := len(sizes)
	average := total / int64(max(count, 1))
	w.snapshotID++
	w.h.Snapshots = append(w.h.Snapshots, openapi.Snapshot{
		ID: w.snapshotID, RunID: new(w.runID), CapturedAt: w.now,
		HeadCommit: head.id, HeadCommitAt: head.committedAt, HeadCommitMessage: head.subject,
		TotalCommits: head.commits, BranchCount: 1, TrackedFiles: count, ArchiveCount: count,
		TotalArchiveSizeBytes: total, AvgArchiveSizeBytes: average, LargestArchivePath: largest, LargestArchiveSizeBytes: largestSize,
		TotalBlobSizeBytes: total, AvgBlobSizeBytes: average, LargestBlobPath: largest, LargestBlobSizeBytes: largestSize,
	})
}
