package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github-backup-mcp/openapi"
)

// Backend is the client of the Backend API.
type Backend struct{ s *service }

// The statuses of runs and results.
const (
	Running   = "running"
	Completed = "completed"
	Failed    = "failed"
)

// Interrupted reports whether the worker died during the run. The Backend
// closes such a run as completed, with this message as the only sign.
func Interrupted(r *openapi.Run) bool {
	return r.ErrorMessage == "Marked completed after stale running state"
}

// Final reports whether the run's row and results can no longer change. A
// worker that was taken for dead may yet come back to an interrupted run.
func Final(r *openapi.Run) bool { return r.Status != Running && !Interrupted(r) }

// URL returns the Backend's base URL.
func (b *Backend) URL() string { return b.s.base }

// BudgetLeft returns how many requests this minute still allows, if there is a limit.
func (b *Backend) BudgetLeft() (n int, limited bool) { return b.s.budget.left() }

// Stats returns the dashboard's totals, several of which mislead: see openapi/backend.yaml.
func (b *Backend) Stats(ctx context.Context) (*openapi.Stats, error) {
	return read(ctx, b.s, query[openapi.Stats]{request: request{uri: "/api/dashboard/stats"}})
}

// Metrics returns the runs of the last days, oldest first and without their messages.
func (b *Backend) Metrics(ctx context.Context, days int) (*openapi.Metrics, error) {
	days = min(days, 1_000_000) // much further back is an SQL error
	return read(ctx, b.s, query[openapi.Metrics]{request: request{uri: "/api/metrics?days=" + strconv.Itoa(days)}})
}

// Fixes returns every recorded fix, newest first.
func (b *Backend) Fixes(ctx context.Context) ([]openapi.Fix, error) {
	fixes, err := read(ctx, b.s, fixesQuery)
	if err != nil {
		return nil, err
	}
	return *fixes, nil
}

var fixesQuery = query[[]openapi.Fix]{request: request{uri: "/api/backup-fixes"}}

// Repos returns a page of MaxPageSize repositories. Each row shows the
// repository's largest result, not its newest, and rows can be missing.
func (b *Backend) Repos(ctx context.Context, page int) (*openapi.RepoPage, error) {
	uri := fmt.Sprintf("/api/repos?limit=%d&page=%d", MaxPageSize, page)
	return read(ctx, b.s, query[openapi.RepoPage]{request: request{uri: uri}})
}

// Runs returns a pager over all runs, newest first.
func (b *Backend) Runs(pageSize int) *Pager[openapi.Run] {
	return newPager(b.s, "/api/backups", url.Values{}, pageSize, RunKey)
}

// Logs returns a pager over log lines, newest first. A zero runID or an empty
// level does not filter. The level is in lower case.
func (b *Backend) Logs(pageSize int, runID int64, level string) *Pager[openapi.Log] {
	filter := url.Values{}
	if runID != 0 {
		filter.Set("run_id", runFilter(runID))
	}
	if level != "" {
		filter.Set("level", level)
	}
	return newPager(b.s, "/api/logs", filter, pageSize, LogKey)
}

// runFilter spells a run's id for the log route. One beyond 32 bits would be an
// SQL error and count against the breaker, so another that no run has stands in.
func runFilter(id int64) string {
	if id != int64(int32(id)) {
		id = -1
	}
	return strconv.FormatInt(id, 10)
}

// Run returns a run with its results and its current fixes.
func (b *Backend) Run(ctx context.Context, id int64) (*openapi.RunDetail, error) {
	began := time.Now()
	detail, at, stale, err := lookup(ctx, b.s, b.runQuery(id, false))
	if err != nil {
		return nil, err
	}
	CallOf(ctx).Used(at, stale)
	if ttl := b.s.cache.ttl; stale != nil || !Final(&detail.Run) || ttl == 0 || began.Sub(at) < ttl && !b.s.cache.writtenSince(at) {
		return detail, nil
	}

	// A finished run is kept for long, but a fix can be linked to it any day.
	fixes, err := b.Fixes(ctx)
	if e, ok := errors.AsType[*Error](err); ok {
		if time.Since(at) > b.s.cache.maxStale {
			return nil, err
		}
		CallOf(ctx).Used(at, e)
		return detail, nil
	}
	current := *detail
	current.Run.Fixes = slices.DeleteFunc(slices.Clone(fixes), func(f openapi.Fix) bool { return !slices.Contains(f.AffectedRuns, id) })
	return &current, nil
}

// RunForScan is Run for a caller that reads many runs and can stop early: it
// leaves a reserve of the budget, never waits for it, and may return old fixes.
func (b *Backend) RunForScan(ctx context.Context, id int64) (*openapi.RunDetail, error) {
	return read(ctx, b.s, b.runQuery(id, true))
}

func (b *Backend) runQuery(id int64, spare bool) query[openapi.RunDetail] {
	return query[openapi.RunDetail]{
		request: request{uri: "/api/backups/" + strconv.FormatInt(id, 10), spare: spare},
		keep: func(d *openapi.RunDetail) time.Duration {
			if Final(&d.Run) && len(d.Results) >= d.Run.Successful+d.Run.Failed {
				return time.Hour
			}
			return 0
		},
		// The Backend also answers 404 while its database is down. The log
		// route does not, so a 404 is believed only if that route then works.
		fetch: func(ctx context.Context, r request, into any) (int, error) {
			size, err := b.s.do(ctx, r, into)
			if statusOf(err) != http.StatusNotFound {
				return size, err
			}
			check := r
			check.uri = "/api/logs?limit=1&run_id=" + runFilter(id)
			var lines openapi.LogPage
			if _, err := b.s.do(ctx, check, &lines); err != nil {
				return 0, err
			}
			if len(lines.Data) > 0 { // the database may just have come back
				if size, err = b.s.do(ctx, r, into); statusOf(err) != http.StatusNotFound {
					return size, err
				}
			}
			return 0, &Error{Code: NotFound, Message: fmt.Sprintf("there is no run %d; list_backup_runs shows the ids", id)}
		},
	}
}
