package demo

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"github-backup-mcp/openapi"
)

// NullHash stands for a null in the database as a result's commit hash. The
// Backend ends a list at such a row, and still answers 200.
const NullHash = "(null)"

// History is the content of the backup system's database, rows oldest first.
// RunFixes alone links runs to fixes: Run.Fixes and Fix.AffectedRuns are unused.
type History struct {
	RecordedAt time.Time          `json:"recorded_at"`
	Runs       []openapi.Run      `json:"runs"`
	Results    []openapi.Result   `json:"results"`
	Logs       []openapi.Log      `json:"logs"`
	Snapshots  []openapi.Snapshot `json:"snapshots"`
	Fixes      []openapi.Fix      `json:"fixes"`
	RunFixes   []RunFix           `json:"run_fixes"`
}

// RunFix links a fix to a run.
type RunFix struct {
	RunID int64 `json:"run_id"`
	FixID int64 `json:"fix_id"`
}

// Load reads a history from a JSON file.
func Load(path string) (*History, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	h := new(History)
	if err := json.Unmarshal(data, h); err != nil {
		return nil, fmt.Errorf("reading the history in %s: %w", path, err)
	}
	return h, nil
}

// Shift moves every time so that RecordedAt is now.
func (h *History) Shift(now time.Time) {
	by := now.Sub(h.RecordedAt)
	h.mapTimes(func(t time.Time) time.Time { return t.Add(by) })
}

// AddFix records a fix at the given time and returns its id. It is linked to
// those of its AffectedRuns that exist.
func (h *History) AddFix(at time.Time, fix openapi.FixRequest) int64 {
	var id int64
	for _, f := range h.Fixes {
		id = max(id, f.ID)
	}
	id++
	h.Fixes = append(h.Fixes, openapi.Fix{
		ID: id, Title: fix.Title, Description: fix.Description, CommitHash: fix.CommitHash,
		Author: fix.Author, CreatedAt: at, UpdatedAt: at,
	})
	for _, run := range h.Runs {
		if slices.Contains(fix.AffectedRuns, run.ID) {
			h.RunFixes = append(h.RunFixes, RunFix{RunID: run.ID, FixID: id})
		}
	}
	return id
}

func (h *History) clone() *History {
	return &History{
		h.RecordedAt, slices.Clone(h.Runs), slices.Clone(h.Results), slices.Clone(h.Logs),
		slices.Clone(h.Snapshots), slices.Clone(h.Fixes), slices.Clone(h.RunFixes),
	}
}

// mapTimes replaces each time t by f(t). It never writes through a pointer,
// which a clone may share.
func (h *History) mapTimes(f func(time.Time) time.Time) {
	nullable := func(t *time.Time) *time.Time {
		if t == nil {
			return nil
		}
		return new(f(*t))
	}
	h.RecordedAt = f(h.RecordedAt)
	for i, r := range h.Runs {
		h.Runs[i].StartedAt, h.Runs[i].CompletedAt = f(r.StartedAt), nullable(r.CompletedAt)
	}
	for i, r := range h.Results {
		h.Results[i].CreatedAt = f(r.CreatedAt)
	}
	for i, l := range h.Logs {
		h.Logs[i].CreatedAt = f(l.CreatedAt)
	}
	for i, s := range h.Snapshots {
		h.Snapshots[i].CapturedAt, h.Snapshots[i].HeadCommitAt = f(s.CapturedAt), nullable(s.HeadCommitAt)
	}
	for i, x := range h.Fixes {
		h.Fixes[i].CreatedAt, h.Fixes[i].UpdatedAt = f(x.CreatedAt), f(x.UpdatedAt)
	}
}
