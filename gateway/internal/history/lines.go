package history

import (
	"slices"
	"strings"

	"github-backup-mcp/openapi"
)

// unexplained is the status of a complaint about a repository, with no result and in words that we do not know.
const unexplained = "unexplained"

var oversizeWords = []string{"oversized ", "too large", "too big", "size limit", " exceeds ", " oversize"}

// AttemptIn returns the attempt that a log line reports, if it reports one.
// The level and the repository say most of it. What is missed for a change of
// wording shows against the run's counters.
func AttemptIn(line *openapi.Log) (a Attempt, ok bool) {
	if line.RunID == nil || line.Repository == "" {
		return a, false
	}
	a = Attempt{Repo: line.Repository, RunID: *line.RunID, At: line.CreatedAt.UTC()}
	switch level := strings.ToLower(line.Level); {
	case level == "error":
		a.Status, a.Error = Failed, resultText(line.Message)
	case strings.HasPrefix(line.Message, "Backup completed"):
		a.Status = Completed
	default:
		a.Error = line.Message
		a.Status = a.withoutResult()
		return a, a.Status == Oversized || strings.HasPrefix(level, "warn")
	}
	return a, true
}

// withoutResult returns the status of an attempt that left a line and no result.
func (a *Attempt) withoutResult() string {
	words := strings.ToLower(strings.ReplaceAll(a.Error, a.Repo, ""))
	if slices.ContainsFunc(oversizeWords, func(w string) bool { return strings.Contains(words, w) }) {
		return Oversized
	}
	return unexplained
}

// resultText words an error line as the attempt's result does.
func resultText(message string) string {
	if strings.HasPrefix(message, "Commit failed: ") || strings.HasPrefix(message, "Push failed: ") {
		return strings.ToLower(message[:1]) + message[1:]
	}
	return strings.TrimPrefix(strings.TrimPrefix(message, "Backup failed: "), "Archive inspection failed: ")
}

// AttemptOf returns the attempt that a result records.
func AttemptOf(r *openapi.Result) Attempt {
	a := Attempt{
		Repo: r.RepoFullName, RunID: r.RunID, At: r.CreatedAt.UTC(), Status: Failed,
		Error: r.ErrorMessage, Commit: r.CommitHash, Size: r.ArchiveSizeBytes, Recorded: true,
	}
	if r.Status == Completed { // any other word is no proof of a backup
		a.Status = Completed
	}
	return a
}
