package upstream

import (
	"context"
	"fmt"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/internal/transport"
)

// maxSnapshotPages bounds what one caller spends on snapshots: 2,000 runs' worth.
const maxSnapshotPages = 4

type snapshotPage struct {
	Data       []openapi.Snapshot `json:"data"`
	Pagination openapi.Pagination `json:"pagination"`
}

// Snapshots returns what the worker measured of its folder after each run,
// newest first, back to the given time if a few pages reach it. They may be a
// minute old, and never take the budget that other callers need.
func (b *Backend) Snapshots(ctx context.Context, since time.Time) (all []openapi.Snapshot, err error) {
	for number := 1; number <= maxSnapshotPages; number++ {
		q := get[snapshotPage](fmt.Sprintf("/api/analytics/history?limit=%d&page=%d", MaxPageSize, number))
		q.LowPriority, q.KeepFor = true, func(*snapshotPage) time.Duration { return time.Minute }
		page, err := transport.Read(ctx, b.client, q)
		if err != nil {
			return nil, err
		}
		all = append(all, page.Data...)
		if number >= page.Pagination.TotalPages || len(all) == 0 || all[len(all)-1].CapturedAt.Before(since) {
			break
		}
	}
	return all, nil
}
