package demo

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github-backup-mcp/openapi"
)

// maxDays is about as far back as PostgreSQL's timestamps go.
const maxDays = 2_460_000

func (b backend) listRuns(r *http.Request) reply { return ok(paginate(r, b.closeStale().runs)) }

func (b backend) latestRun(*http.Request) reply {
	if runs := b.closeStale().runs; len(runs) > 0 {
		return latestRun(&runs[0])
	}
	return latestRun(nil)
}

func latestRun(run *openapi.Run) reply { return ok(openapi.LatestRun{Run: run}) }

func (b backend) getRun(r *http.Request) reply {
	v := b.view.Load()
	id, _ := parseID(r.PathValue("id"))
	run := v.runByID[id]
	if run == nil {
		return noRun()
	}
	results := untilNull(v.runResults[id], func(r openapi.Result) string { return r.CommitHash })
	return ok(openapi.RunDetail{Run: *run, Results: results})
}

func noRun() reply { return bareError(http.StatusNotFound, "run not found") }

func (b backend) getStats(*http.Request) reply { return ok(b.closeStale().stats) }

func (b backend) getMetrics(r *http.Request) reply {
	v := b.closeStale()
	days, err := strconv.Atoi(r.FormValue("days"))
	if err != nil {
		days = 30
	}
	if days > maxDays {
		return bareError(http.StatusInternalServerError, "ERROR: timestamp out of range (SQLSTATE 22008)")
	}
	m := openapi.Metrics{
		Runs:          []openapi.Run{},
		DistinctRepos: v.stats.DistinctRepos, TotalLogs: v.stats.TotalLogs, TotalSizeBytes: v.stats.TotalSizeBytes,
		LargestArchiveBytes: v.stats.LargestArchiveBytes, LargestRepository: v.stats.LargestRepository,
		LatestAnalytics: v.stats.LatestAnalytics,
	}
	since := b.opts.Now().UTC().AddDate(0, 0, -days)
	var duration int64
	for _, run := range v.runs {
		if run.StartedAt.Before(since) {
			break
		}
		run.ErrorMessage, run.Fixes = "", nil
		m.Runs = append(m.Runs, run)
		m.TotalSuccessful += run.Successful
		m.TotalFailed += run.Failed
		m.TotalSkipped += run.Skipped
		duration += run.DurationMs
	}
	slices.Reverse(m.Runs)
	m.TotalRuns = len(m.Runs)
	m.AvgDurationMs = int64(math.Round(float64(duration) / float64(max(m.TotalRuns, 1))))
	return ok(m)
}

func (b backend) listLogs(r *http.Request) reply {
	filter := logFilter{level: r.FormValue("level")}
	if text := r.FormValue("run_id"); text != "" {
		if filter.runID, filter.byRun = parseID(text); !filter.byRun {
			return bareError(http.StatusInternalServerError,
				fmt.Sprintf("ERROR: invalid input syntax for type integer: %q (SQLSTATE 22P02)", text))
		}
	}
	return ok(paginate(r, b.view.Load().logs[filter]))
}

func (b backend) listRepos(r *http.Request) reply {
	p := paginate(r, b.view.Load().repos)
	p.Data = untilNull(p.Data, func(r openapi.Repo) string { return r.LastCommitHash })
	return ok(p)
}

func (b backend) listFixes(*http.Request) reply { return ok(list(b.view.Load().fixes)) }

func (b backend) getFix(r *http.Request) reply {
	id, _ := parseID(r.PathValue("id"))
	for _, fix := range b.view.Load().fixes {
		if fix.ID == id {
			return ok(fix)
		}
	}
	return noFix()
}

func noFix() reply { return bareError(http.StatusNotFound, "fix not found") }

func (b backend) listRunFixes(r *http.Request) reply {
	id, valid := parseID(r.PathValue("id"))
	if !valid {
		return bareError(http.StatusBadRequest, "invalid run ID")
	}
	if run := b.view.Load().runByID[id]; run != nil {
		return ok(list(run.Fixes))
	}
	return ok([]openapi.Fix{})
}

func (b backend) listSnapshots(r *http.Request) reply {
	return ok(paginate(r, b.view.Load().snapshots))
}

func (b backend) latestSnapshot(*http.Request) reply {
	if latest := b.view.Load().stats.LatestAnalytics; latest != nil {
		return ok(latest)
	}
	return b.noSnapshot()
}

func (b backend) getSnapshot(r *http.Request) reply {
	id, valid := parseID(r.PathValue("id"))
	if !valid {
		return b.fail(http.StatusBadRequest, "invalid run id")
	}
	for _, s := range b.view.Load().snapshots {
		if s.RunID != nil && *s.RunID == id {
			return ok(s)
		}
	}
	return b.noSnapshot()
}

func (b backend) noSnapshot() reply { return b.fail(http.StatusNotFound, "analytics not found") }

// parseID reads a value of a 32-bit id column.
func parseID(text string) (id int64, valid bool) {
	id, err := strconv.ParseInt(text, 10, 32)
	return id, err == nil
}

type page[T any] struct {
	Data       []T                `json:"data"`
	Pagination openapi.Pagination `json:"pagination"`
}

func paginate[T any](r *http.Request, rows []T) page[T] {
	positive := func(name string, otherwise int) int {
		if n, err := strconv.Atoi(r.FormValue(name)); err == nil && n > 0 {
			return n
		}
		return otherwise
	}
	number, limit := positive("page", 1), min(positive("limit", 50), 500)
	p := page[T]{[]T{}, openapi.Pagination{
		Page: number, Limit: limit, TotalItems: len(rows), TotalPages: max((len(rows)+limit-1)/limit, 1),
	}}
	if number <= p.Pagination.TotalPages {
		p.Data = list(rows[(number-1)*limit : min(number*limit, len(rows))])
	}
	return p
}

// untilNull returns the rows before the first whose commit hash is null.
func untilNull[T any](rows []T, commit func(T) string) []T {
	if i := slices.IndexFunc(rows, func(row T) bool { return commit(row) == NullHash }); i >= 0 {
		return rows[:i]
	}
	return list(rows)
}

// list makes no rows encode as [] and not as null.
func list[T any](rows []T) []T {
	if rows == nil {
		return []T{}
	}
	return rows
}
