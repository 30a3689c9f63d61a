package demo

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"slices"
	"time"

	"github-backup-mcp/openapi"
)

// attemptTime is how long the worker takes over each repository.
const attemptTime = 2 * time.Second

// AddRun writes the rows of a finished run, and returns its id. Those of
// totalRepos that have no attempt count as skipped. No store is behind the
// rows; for that, use a [Worker].
func (h *History) AddRun(start time.Time, totalRepos int, attempts ...Attempt) int64 {
	f := newFakeRuns(h)
	return f.finish(f.start(start, totalRepos, attempts))
}

// StartRun is like AddRun, but leaves the run running after its attempts, as a
// busy or dead worker would.
func (h *History) StartRun(start time.Time, totalRepos int, attempts ...Attempt) int64 {
	return newFakeRuns(h).start(start, totalRepos, attempts).ID
}

// fakeRuns writes runs that no store is behind, so it makes up their commits and snapshots.
type fakeRuns struct {
	*rowWriter
	sizes   map[string]int64 // by file name
	commits int
}

func newFakeRuns(h *History) *fakeRuns {
	f := &fakeRuns{rowWriter: newRowWriter(h, attemptTime), sizes: map[string]int64{}}
	for _, r := range h.Results {
		if r.Status == "completed" {
			f.countArchive(r.RepoFullName, r.ArchiveSizeBytes)
		}
	}
	return f
}

// countArchive notes a stored archive. The file's name has no owner, so two
// repositories of one name overwrite each other.
func (f *fakeRuns) countArchive(repo string, size int64) {
	f.sizes[path.Base(repo)+".tar.gz"] = size
	f.commits++
}

func (f *fakeRuns) start(at time.Time, totalRepos int, attempts []Attempt) *openapi.Run {
	attempts = slices.Clone(attempts)
	for i, a := range attempts {
		if !a.succeeded() {
			continue
		}
		f.countArchive(a.Repo, a.Size)
		if a.Commit == "" {
			attempts[i].Commit = fakeHash(a.Repo, f.runID+1)
		}
	}
	return f.startRun(at, totalRepos, attempts)
}

func (f *fakeRuns) finish(run *openapi.Run) int64 {
	f.finishRun(run)
	f.addSnapshot(storeHead{
		id: fakeHash("store", run.ID), committedAt: new(f.now),
		subject: fmt.Sprintf("Store archives of run %d", run.ID), commits: f.commits,
	}, f.sizes)
	return run.ID
}

// fakeHash makes up 40 hex digits, the same for the same arguments.
func fakeHash(name string, n int64) string {
	sum := sha256.Sum256(fmt.Append(nil, name, n))
	return hex.EncodeToString(sum[:20])
}
