package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/errcode"
)

// What one pass may spend. The Backend allows 100 requests a minute, and a
// tool makes a few of its own after the pass.
const (
	maxRequests = 55
	maxRunPages = 10
	maxLogPages = 20

	passTime    = 5 * time.Second // after this, no request that can wait is begun
	passTimeout = upstream.Deadline - 3*time.Second
)

// A pass is one round of reading, and its outcome.
type pass struct {
	number     int
	view       *View
	asOf       time.Time
	stale      *upstream.Error
	unfinished bool // another pass could get further, even if no caller wants more

	ends      time.Time
	requests  int
	restarted bool
	failure   error // the first failure that the pass went on after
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
	state   *state.State
	rows    *rowSet
	runs    walk[openapi.Run]
	lines   walk[openapi.Log]

	changedAt time.Time // when a run or a line was seen to change; zero once the largest results were read after that
	loadedAt  time.Time // when the saved index was taken over; a page read before that may be older than it
	saved     savedCopy
}

// reset forgets all that was read. The next save replaces the saved index.
func (r *reader) reset() {
	*r = reader{
		backend: r.backend, state: r.state, rows: newRowSet(r.rows.secrets, r.rows.maxBytes),
		saved: savedCopy{digest: r.saved.digest, lookedAt: time.Now()},
	}
}

func (r *reader) runPager() *upstream.Pager[openapi.Run] {
	pager := r.backend.Runs(upstream.MaxPageSize)
	pager.NotBefore = r.loadedAt
	return pager
}

func (r *reader) logPager() *upstream.Pager[openapi.Log] {
	pager := r.backend.Logs(upstream.MaxPageSize, 0, "")
	pager.NotBefore = r.loadedAt
	return pager
}

// read makes a pass. It fails only if the newest runs cannot be read.
func (r *reader) read(ctx context.Context, p *pass, wants []Want) error {
	// Old rows do not change, so only the top of each list dates the view.
	top := upstream.CallOf(ctx).Fork()
	topCtx, oldCtx := upstream.WithCall(ctx, top), upstream.WithCall(ctx, top.Fork())

	p.requests += 2
	if err := r.readNewestRuns(topCtx); err != nil {
		return err
	}
	rows := r.rows
	logErr := r.readNewestLines(topCtx)
	p.ok(logErr)
	if !rows.sameDatabase() {
		return r.readAnew(ctx, p, wants)
	}
	if rows.view == nil {
		r.changedAt = time.Now()
	}
	reposErr := r.readLargest(topCtx, p)
	p.ok(reposErr)
	if p.asOf, p.stale = top.Freshness(); p.stale == nil {
		p.ends = time.Now().Add(passTime)
	}

	r.runs.resume(oldCtx, p, maxRunPages, upstream.RunKey, rows.addRun)
	if !rows.sameDatabase() {
		return r.readAnew(ctx, p, wants)
	}
	var linesAfter time.Time // without the log, no run waits for its lines
	if logErr == nil {
		r.lines.resume(oldCtx, p, maxLogPages, upstream.LogKey, rows.addLine)
		linesAfter = r.lines.reached()
	}
	rows.setProgress(r.runs.reached(), linesAfter)
	if rows.trim() {
		r.runs.drop(rows.Floor)
		r.lines.drop(rows.Floor)
	}
	detailsLeft := r.readNeededDetails(oldCtx, p, wants)

	view := *rows.current()
	view.Gaps = slices.Clone(view.Gaps)
	if logErr != nil {
		view.Gaps = append(view.Gaps, "the log could not be read, so archives skipped as oversized may go unseen")
	}
	if reposErr != nil {
		view.Gaps = append(view.Gaps, "the Backend's list of repositories could not be read")
	}
	p.unfinished = logErr != nil || reposErr != nil || len(view.needDetails)+len(r.runs.unread)+len(r.lines.unread) > 0
	switch {
	case p.failure != nil:
		view.Next = fmt.Sprintf("call again to read further (%v)", p.failure)
	case p.unfinished || detailsLeft > 0:
		view.Next = "call again to read further"
	}
	view.progress = progress{view.covered, rows.Total, detailsLeft, rows.LinesAfter, rows.bytes(), rateLimitWait(p.failure)}
	view.asOf = p.asOf
	p.view = &view
	return nil
}

// readAnew starts over, since the Backend's past is no longer the one that was read.
func (r *reader) readAnew(ctx context.Context, p *pass, wants []Want) error {
	r.reset()
	if p.restarted {
		return &upstream.Error{Code: errcode.Unavailable, Message: "the Backend's list of runs contradicts itself; try again"}
	}
	p.restarted, p.failure = true, nil
	return r.read(ctx, p, wants)
}

func (r *reader) readNewestRuns(ctx context.Context) error {
	if rows := r.rows; len(r.runs.unread) == 0 && rows.Floor.IsZero() && rows.Listed < rows.Total {
		r.runs = walk[openapi.Run]{} // a row slipped between two pages
	}
	total, err := r.runs.top(ctx, r.runPager(), upstream.RunKey, r.rows.addRun)
	if err == nil {
		r.rows.setTotal(total)
	}
	return err
}

// readNewestLines also checks an index that was loaded: the log must have its
// newest line, and no older attempt that the index lacks.
func (r *reader) readNewestLines(ctx context.Context) error {
	known, seen, passed, lacking := r.lines.newest, false, false, false
	pager := r.logPager()
	_, err := r.lines.top(ctx, pager, upstream.LogKey, func(line *openapi.Log) {
		order := upstream.LogKey(line).Compare(known)
		seen, passed = seen || order == 0, passed || order < 0
		before := r.rows.logged
		r.rows.addLine(line)
		lacking = lacking || order <= 0 && r.rows.logged > before
	})
	if err == nil && r.rows.unconfirmed {
		r.rows.rewritten = r.rows.rewritten || lacking || known != (upstream.Key{}) && !seen && (passed || pager.Done)
		r.rows.unconfirmed = false
	}
	return err
}

// readNeededDetails reads the details of the runs that are wanted or that the log
// does not explain, and returns how many are left for another pass.
func (r *reader) readNeededDetails(ctx context.Context, p *pass, wants []Want) (left int) {
	rows := r.rows
	tried := map[int64]bool{}
	for {
		view := rows.current()
		ids := slices.Clone(view.needDetails)
		for _, want := range wants {
			ids = append(ids, unread(want(view))...)
		}
		// A run that the Backend fails on must not keep the others from being read.
		slices.SortStableFunc(ids, func(a, b int64) int { return rows.Runs[a].misses - rows.Runs[b].misses })
		left = len(slices.Compact(slices.Sorted(slices.Values(ids))))

		before := len(tried)
		for _, id := range ids {
			if tried[id] {
				continue
			}
			if tried[id] = true; !p.spend() || !p.ok(r.readDetails(ctx, id)) {
				return left
			}
			left--
		}
		if len(tried) == before {
			return 0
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
