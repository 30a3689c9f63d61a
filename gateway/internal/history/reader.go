package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/errcode"
)

// What one pass may spend. The Backend allows 100 requests a minute, and a
// tool makes a few of its own after the pass.
const (
	maxRequests  = 55
	maxRunPages  = 10
	maxLogPages  = 20
	maxRepoPages = 10

	passTime    = 5 * time.Second // after this, no request that can wait is begun
	passTimeout = upstream.Deadline - 3*time.Second
)

// A pass is one round of reading, and its outcome.
type pass struct {
	number     int
	view       *View
	asOf       time.Time
	stale      *upstream.Error
	unfinished bool // another pass could get further

	ends     time.Time
	requests int
	failure  error // the first failure that the pass went on after
}

// spend reports whether the pass may make one more request, and counts it.
func (p *pass) spend() bool {
	p.requests++
	return p.requests <= maxRequests && time.Now().Before(p.ends)
}

// ok notes err as a failure, and reports whether there was none.
func (p *pass) ok(err error) bool {
	p.failure = cmp.Or(p.failure, err)
	return err == nil
}

// reader fills a rowSet from the Backend. It is not safe for concurrent use.
type reader struct {
	backend *upstream.Backend
	rows    *rowSet
	runs    walk[openapi.Run]
	lines   walk[openapi.Log]

	changedAt time.Time // when a run or a line was seen to change; zero once the repositories were read after that
}

func (r *reader) reset() {
	*r = reader{backend: r.backend, rows: newRowSet(r.rows.secrets, r.rows.maxBytes)}
}

// read makes a pass. It fails only if the newest runs cannot be read.
func (r *reader) read(ctx context.Context, p *pass, wants []Want) error {
	// Old rows do not change, so only the top of each list dates the view.
	top := upstream.CallOf(ctx).Fork()
	topCtx, oldCtx := upstream.WithCall(ctx, top), upstream.WithCall(ctx, top.Fork())

	p.requests = 2
	if err := r.readNewestRuns(topCtx); err != nil {
		return err
	}
	rows := r.rows
	_, logErr := r.lines.top(topCtx, r.backend.Logs(upstream.MaxPageSize, 0, ""), upstream.LogKey, rows.addLine)
	p.ok(logErr)
	if rows.view == nil {
		r.changedAt = time.Now()
	}
	reposErr := r.readRepos(topCtx, p)
	p.ok(reposErr)
	if p.asOf, p.stale = top.Freshness(); p.stale == nil {
		p.ends = time.Now().Add(passTime)
	}

	r.runs.resume(oldCtx, p, maxRunPages, upstream.RunKey, rows.addRun)
	var linesAfter time.Time // without the log, no run waits for its lines
	if logErr == nil {
		r.lines.resume(oldCtx, p, maxLogPages, upstream.LogKey, rows.addLine)
		linesAfter = r.lines.reached()
	}
	rows.setProgress(r.runs.reached(), linesAfter)
	if rows.trim() {
		r.runs.drop(rows.floor)
		r.lines.drop(rows.floor)
	}
	unsettled := r.readNeededDetails(oldCtx, p, wants)

	view := *rows.current()
	view.Gaps = slices.Clone(view.Gaps)
	if logErr != nil {
		view.Gaps = append(view.Gaps, "the log could not be read, so archives skipped as oversized may go unseen")
	}
	if reposErr != nil {
		view.Gaps = append(view.Gaps, "the Backend's list of repositories could not be read")
	}
	p.unfinished = unsettled || p.failure != nil || len(r.runs.unread)+len(r.lines.unread) > 0
	switch {
	case p.failure != nil:
		view.Next = fmt.Sprintf("call again to read further (%v)", p.failure)
	case p.unfinished:
		view.Next = "call again to read further"
	}
	view.asOf = p.asOf
	p.view = &view
	return nil
}

// readNewestRuns also notices when the Backend's past is no longer the one that was read.
func (r *reader) readNewestRuns(ctx context.Context) error {
	if rows := r.rows; len(r.runs.unread) == 0 && rows.floor.IsZero() && rows.listed < rows.total {
		r.runs = walk[openapi.Run]{} // a row slipped between two pages
	}
	for fresh := false; ; fresh = true {
		total, err := r.runs.top(ctx, r.backend.Runs(upstream.MaxPageSize), upstream.RunKey, r.rows.addRun)
		if err != nil {
			return err
		}
		if r.rows.setTotal(total) || fresh {
			return nil
		}
		r.reset()
	}
}

// readRepos reads each repository's largest result, if one may have changed.
func (r *reader) readRepos(ctx context.Context, p *pass) error {
	if r.changedAt.IsZero() {
		return nil
	}
	var rows []openapi.Repo
	own := upstream.CallOf(ctx).Fork()
	for number, last := 1, 1; number <= min(last, maxRepoPages); number++ {
		p.requests++
		page, err := r.backend.Repos(upstream.WithCall(ctx, own), number)
		if err != nil {
			return err
		}
		rows, last = append(rows, page.Data...), page.Pagination.TotalPages
	}
	at, stale := own.Freshness()
	upstream.CallOf(ctx).RecordRead(at, stale)
	if !at.Before(r.changedAt) {
		r.changedAt = time.Time{}
	}
	r.rows.setLargest(rows)
	return nil
}

// readNeededDetails reads the details of the runs that the log does not explain, and reports whether any are left.
func (r *reader) readNeededDetails(ctx context.Context, p *pass, wants []Want) (left bool) {
	rows := r.rows
	tried := map[int64]bool{}
	for {
		view := rows.current()
		var ids []int64
		for _, want := range wants {
			ids = append(ids, unread(want(view))...)
		}
		ids = append(ids, view.needDetails...)
		// A run that the Backend fails on must not keep the others from being read.
		slices.SortStableFunc(ids, func(a, b int64) int { return rows.runs[a].misses - rows.runs[b].misses })

		before := len(tried)
		for _, id := range ids {
			if tried[id] {
				continue
			}
			if tried[id] = true; !p.spend() || !p.ok(r.readDetails(ctx, id)) {
				return len(rows.current().needDetails) > 0
			}
		}
		if len(tried) == before {
			return len(view.needDetails) > 0
		}
	}
}

func (r *reader) readDetails(ctx context.Context, id int64) error {
	detail, err := r.backend.RunForScan(ctx, id)
	switch {
	case err == nil:
		r.rows.addDetails(id, detail)
	case upstream.CodeOf(err) != errcode.RateLimited:
		r.rows.miss(id)
	}
	return err
}
