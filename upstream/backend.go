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
	"github-backup-mcp/upstream/internal/transport"
)

// Backend is the client of the Backend API.
type Backend struct {
	client *transport.Client
	budget *transport.Budget
	cache  transport.CacheConfig
}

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
func (b *Backend) URL() string { return b.client.BaseURL() }

// Current reports whether the cache would still serve an answer that was read at
// the given time. It is for callers that keep what they computed from an answer.
func (b *Backend) Current(at time.Time) bool { return b.client.Reusable(at) }

// Stats returns the dashboard's totals, several of which mislead: see openapi/backend.yaml.
func (b *Backend) Stats(ctx context.Context) (*openapi.Stats, error) {
	return transport.Read(ctx, b.client, get[openapi.Stats]("/api/dashboard/stats"))
}

// Metrics returns the runs of the last days, oldest first and without their messages.
func (b *Backend) Metrics(ctx context.Context, days int) (*openapi.Metrics, error) {
	days = min(days, 1_000_000) // much further back is an SQL error
	return transport.Read(ctx, b.client, get[openapi.Metrics]("/api/metrics?days="+strconv.Itoa(days)))
}

// Fixes returns every recorded fix, newest first.
func (b *Backend) Fixes(ctx context.Context) ([]openapi.Fix, error) {
	fixes, err := transport.Read(ctx, b.client, get[[]openapi.Fix]("/api/backup-fixes"))
	if err != nil {
		return nil, err
	}
	return *fixes, nil
}

// Repos returns a page of MaxPageSize repositories. Each row shows the
// repository's largest result, not its newest, and rows can be missing.
func (b *Backend) Repos(ctx context.Context, page int) (*openapi.RepoPage, error) {
	uri := fmt.Sprintf("/api/repos?limit=%d&page=%d", MaxPageSize, page)
	return transport.Read(ctx, b.client, get[openapi.RepoPage](uri))
}

// Runs returns a pager over all runs, newest first.
func (b *Backend) Runs(pageSize int) *Pager[openapi.Run] {
	return newPager(b.client, "/api/backups", url.Values{}, pageSize, RunKey)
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
	return newPager(b.client, "/api/logs", filter, pageSize, LogKey)
}

// runFilter formats a run's id for the log route. An id beyond 32 bits would be an
// SQL error and count against the breaker, so it becomes -1, which no run has.
func runFilter(id int64) string {
	if id != int64(int32(id)) {
		id = -1
	}
	return strconv.FormatInt(id, 10)
}

// Run returns a run with its results and its current fixes.
func (b *Backend) Run(ctx context.Context, id int64) (*openapi.RunDetail, error) {
	began := time.Now()
	result, err := transport.Lookup(ctx, b.client, b.runQuery(id))
	if err != nil {
		return nil, err
	}
	CallOf(ctx).RecordRead(result.ReadAt, result.Stale)
	detail := result.Value
	recent := b.cache.TTL == 0 || began.Sub(result.ReadAt) < b.cache.TTL && !b.client.Invalidated(result.ReadAt)
	if recent || result.Stale != nil || !Final(&detail.Run) {
		return detail, nil
	}

	// A finished run is cached for long, but a fix can be linked to it at any time.
	fixes, err := b.Fixes(ctx)
	if e, ok := errors.AsType[*Error](err); ok {
		if time.Since(result.ReadAt) > b.cache.MaxStale {
			return nil, err
		}
		CallOf(ctx).RecordRead(result.ReadAt, e)
		return detail, nil
	}
	current := *detail
	current.Run.Fixes = slices.DeleteFunc(slices.Clone(fixes), func(f openapi.Fix) bool { return !slices.Contains(f.AffectedRuns, id) })
	return &current, nil
}

// RunForScan is Run for a caller that reads many runs and can stop early. It
// leaves part of the budget to others, never waits for it, and may return old fixes.
func (b *Backend) RunForScan(ctx context.Context, id int64) (*openapi.RunDetail, error) {
	q := b.runQuery(id)
	q.LowPriority = true
	return transport.Read(ctx, b.client, q)
}

func (b *Backend) runQuery(id int64) transport.Query[openapi.RunDetail] {
	number := strconv.FormatInt(id, 10)
	return transport.Query[openapi.RunDetail]{
		Request: transport.Request{
			URI:  "/api/backups/" + number,
			Item: &transport.Item{Name: "run " + number, CheckURI: "/api/logs?limit=1&run_id=" + runFilter(id)},
		},
		KeepFor: func(d *openapi.RunDetail) time.Duration {
			if Final(&d.Run) && len(d.Results) >= d.Run.Successful+d.Run.Failed {
				return time.Hour
			}
			return 0
		},
		Fetch: b.fetchRun,
	}
}

// fetchRun reads a run. The Backend also answers 404 while its database is down.
// Its log route does not, so a 404 is believed only if that route then works.
func (b *Backend) fetchRun(ctx context.Context, r transport.Request, into *openapi.RunDetail) (*transport.Response, error) {
	resp, err := b.client.Do(ctx, r, into)
	if transport.StatusOf(err) != http.StatusNotFound {
		return resp, err
	}
	check := r
	check.URI, check.Item = r.Item.CheckURI, nil
	var lines openapi.LogPage
	if _, err := b.client.Do(ctx, check, &lines); err != nil {
		return nil, err
	}
	if len(lines.Data) > 0 { // the database may just have come back
		resp, err = b.client.Do(ctx, r, into)
		if transport.StatusOf(err) != http.StatusNotFound {
			return resp, err
		}
	}
	return nil, &Error{Code: NotFound, Message: "there is no " + r.Item.Name + "; list_backup_runs shows the ids"}
}
