package history

import (
	"context"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
)

// maxRepoPages is enough for 10,000 repositories. The sizes of the rest come from the runs' details.
const maxRepoPages = 20

// readLargest makes sure that each repository's largest result is known. The
// Backend's list has them. If that is many pages long, the details of the few
// runs since it was last read cost less.
func (r *reader) readLargest(ctx context.Context, p *pass) error {
	if r.changedAt.IsZero() {
		return nil
	}
	own := upstream.CallOf(ctx).Fork()
	ownCtx := upstream.WithCall(ctx, own)
	ended, since := r.rows.sinceLargest()
	pages := (len(r.rows.Largest) + upstream.MaxPageSize - 1) / upstream.MaxPageSize
	useList := pages <= 1 || len(since) >= pages || !r.rows.RunsAfter.Before(r.rows.LargestUntil)

	var err error
	if useList {
		err = r.readRepoList(ownCtx, p)
	} else {
		err = r.readEachRun(ownCtx, p, since)
	}
	at, stale := own.Freshness()
	if err != nil {
		return err
	}
	if useList || stale != nil { // a run that has ended may be cached for long, and is none the worse
		upstream.CallOf(ctx).RecordRead(at, stale)
	}
	switch {
	case useList && !at.Before(r.changedAt):
		r.changedAt, r.rows.LargestUntil = time.Time{}, ended
	case !useList:
		if _, left := r.rows.sinceLargest(); len(left) == 0 {
			r.changedAt = time.Time{}
		}
	}
	return nil
}

// sinceLargest returns the start of the newest run that has ended, and the runs
// whose results are neither known nor sure to be in the list of the largest.
func (rows *rowSet) sinceLargest() (ended time.Time, ids []int64) {
	for id, r := range rows.Runs {
		if r.Row == nil {
			continue
		}
		if upstream.Final(r.Row) && r.At.After(ended) {
			ended = r.At
		}
		idle := upstream.Final(r.Row) && r.Row.Successful+r.Row.Failed == 0
		if r.At.After(rows.LargestUntil) && !r.detailsCurrent() && !idle {
			ids = append(ids, id)
		}
	}
	return ended, ids
}

func (r *reader) readRepoList(ctx context.Context, p *pass) error {
	var rows []openapi.Repo
	for number, last := 1, 1; number <= min(last, maxRepoPages); number++ {
		p.requests++
		page, err := r.backend.Repos(ctx, number)
		if err != nil {
			return err
		}
		rows, last = append(rows, page.Data...), page.Pagination.TotalPages
	}
	r.rows.setLargest(rows)
	return nil
}

func (r *reader) readEachRun(ctx context.Context, p *pass, ids []int64) error {
	for _, id := range ids {
		p.requests++
		detail, err := r.backend.Run(ctx, id)
		if err != nil {
			return err
		}
		r.rows.addDetails(id, detail)
	}
	return nil
}
