package demo

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github-backup-mcp/openapi"
)

// view is a history laid out for reading, so that a request costs only as much
// as its answer. It never changes. Lists are newest first, except results
// (oldest first) and repos (largest first).
type view struct {
	runs       []openapi.Run
	runByID    map[int64]*openapi.Run
	running    *openapi.Run // the newest running run
	results    []openapi.Result
	runResults map[int64][]openapi.Result
	logs       map[logFilter][]*openapi.Log
	repos      []openapi.Repo
	fixes      []openapi.Fix
	snapshots  []openapi.Snapshot
	stats      openapi.Stats
}

// logFilter selects log lines. Its zero value selects all.
type logFilter struct {
	level string
	byRun bool
	runID int64
}

func newView(h *History, o Options) *view {
	h = h.clone()
	h.mapTimes(func(t time.Time) time.Time { return t.Truncate(time.Microsecond).In(o.Zone) })
	v := &view{
		runs:       newestFirst(h.Runs, func(r openapi.Run) time.Time { return r.StartedAt }),
		results:    h.Results,
		fixes:      newestFirst(h.Fixes, func(f openapi.Fix) time.Time { return f.CreatedAt }),
		snapshots:  newestFirst(h.Snapshots, func(s openapi.Snapshot) time.Time { return s.CapturedAt }),
		runByID:    map[int64]*openapi.Run{},
		runResults: map[int64][]openapi.Result{},
	}
	for i, s := range v.snapshots {
		if !o.June && s.RunID != nil {
			v.snapshots[i].ID = *s.RunID
		}
	}
	v.indexRuns(h.RunFixes)
	v.indexResults()
	v.indexLogs(newestFirst(h.Logs, func(l openapi.Log) time.Time { return l.CreatedAt }))
	v.computeStats()
	return v
}

func newestFirst[T any](rows []T, at func(T) time.Time) []T {
	slices.Reverse(rows)
	slices.SortStableFunc(rows, func(a, b T) int { return at(b).Compare(at(a)) })
	return rows
}

func (v *view) indexRuns(links []RunFix) {
	for i := range v.runs {
		run := &v.runs[i]
		run.Fixes = nil
		v.runByID[run.ID] = run
		if v.running == nil && run.Status == "running" {
			v.running = run
		}
	}
	affected := map[int64][]int64{}
	for _, link := range links {
		affected[link.FixID] = append(affected[link.FixID], link.RunID)
	}
	for i := range v.fixes {
		fix := &v.fixes[i]
		fix.AffectedRuns = affected[fix.ID]
		for _, id := range fix.AffectedRuns {
			if run := v.runByID[id]; run != nil {
				run.Fixes = append(run.Fixes, *fix)
			}
		}
	}
}

func (v *view) indexResults() {
	slices.SortStableFunc(v.results, func(a, b openapi.Result) int { return a.CreatedAt.Compare(b.CreatedAt) })
	largest := map[string]openapi.Result{}
	for _, r := range v.results {
		v.runResults[r.RunID] = append(v.runResults[r.RunID], r)
		v.stats.TotalSizeBytes += r.ArchiveSizeBytes
		if r.ArchiveSizeBytes >= largest[r.RepoFullName].ArchiveSizeBytes {
			largest[r.RepoFullName] = r
		}
	}
	for _, r := range slices.SortedFunc(maps.Values(largest), func(a, b openapi.Result) int {
		return cmp.Or(cmp.Compare(b.ArchiveSizeBytes, a.ArchiveSizeBytes), cmp.Compare(a.RepoFullName, b.RepoFullName))
	}) {
		v.repos = append(v.repos, openapi.Repo{
			FullName: r.RepoFullName, LastStatus: r.Status, LastCommitHash: r.CommitHash,
			ArchiveSizeBytes: r.ArchiveSizeBytes, LastBackedUp: r.CreatedAt.String(),
		})
	}
}

func (v *view) indexLogs(logs []openapi.Log) {
	v.logs = map[logFilter][]*openapi.Log{}
	for i := range logs {
		line := &logs[i]
		add := func(f logFilter) { v.logs[f] = append(v.logs[f], line) }
		add(logFilter{})
		add(logFilter{level: line.Level})
		if line.RunID != nil {
			add(logFilter{"", true, *line.RunID})
			add(logFilter{line.Level, true, *line.RunID})
		}
	}
}

// computeStats does the dashboard's misleading arithmetic.
func (v *view) computeStats() {
	s := &v.stats
	s.TotalRuns, s.DistinctRepos, s.TotalLogs = len(v.runs), len(v.repos), len(v.logs[logFilter{}])
	var duration, timed float64
	for _, run := range v.runs {
		s.TotalRepos += run.TotalRepos
		s.TotalSuccessful += run.Successful
		s.TotalFailed += run.Failed
		s.TotalSkipped += run.Skipped
		if run.DurationMs > 0 {
			duration += float64(run.DurationMs)
			timed++
		}
	}
	s.AvgDurationMs = int64(math.Round(duration / max(timed, 1)))
	if s.TotalRepos > 0 {
		s.SuccessRate = 100 * float64(s.TotalRepos-s.TotalFailed) / float64(s.TotalRepos)
	}
	if len(v.runs) > 0 {
		s.LastRunStatus, s.LastRunAt = v.runs[0].Status, &v.runs[0].StartedAt
	}
	if len(v.repos) > 0 {
		s.LargestRepository, s.LargestArchiveBytes = v.repos[0].FullName, v.repos[0].ArchiveSizeBytes
	}
	if len(v.snapshots) > 0 {
		latest := &v.snapshots[0]
		s.LatestAnalytics = latest
		if s.TotalSizeBytes == 0 {
			s.TotalSizeBytes = latest.TotalArchiveSizeBytes
			s.LargestRepository, s.LargestArchiveBytes = latest.LargestArchivePath, latest.LargestArchiveSizeBytes
		}
	}
}
