package tools

import (
	"context"
	"slices"
	"strings"
	"time"

	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/prose"
	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/upstream"
)

// recallTimeout is how long an archive call waits for the history, which it can do without.
const recallTimeout = 3 * time.Second

// recalled is the history as far as it could be had.
type recalled struct {
	*history.View        // nil if it could not be read
	doubt         string // why it cannot be relied on, if it cannot
}

// recall reads the history for a call that is about something else, and so has no say in its as_of.
func (s *set) recall(ctx context.Context) recalled {
	aside := upstream.CallOf(ctx).Fork()
	ctx, cancel := context.WithTimeout(upstream.WithCall(ctx, aside), recallTimeout)
	defer cancel()
	view, err := s.evidence.Index.Read(ctx, nil)
	if err != nil {
		return recalled{doubt: tool.Explain(err).Message}
	}
	if _, stale := aside.Freshness(); stale != nil {
		return recalled{view, stale.Message}
	}
	return recalled{view, strings.Join(view.Gaps, "; ")}
}

// compareWithHistory warns where the file is not what the runs recorded.
func (at *located) compareWithHistory(c *tool.Call) {
	if at.past.doubt != "" {
		c.Warn("the file could not be compared with the whole, current backup history: %s", at.past.doubt)
	}
	if at.past.View == nil {
		return
	}
	stem := history.Stem(at.Name)
	owners := at.past.StoredAs(stem)
	// The worker keeps a name's letter case, so Docs and docs have a file each.
	if exact := slices.DeleteFunc(slices.Clone(owners), func(r *history.Repo) bool { return !strings.HasSuffix(r.Name, "/"+stem) }); len(exact) > 0 {
		owners = exact
	}
	holder := history.LastStored(owners)
	if holder == nil {
		if at.past.doubt == "" {
			c.Warn("no run records a successful backup that %s could be from", at.Name)
		}
		return
	}
	last := holder.LastSuccess
	if len(owners) > 1 {
		c.Warn("%s share the file %s, so it holds only the one that was backed up last: %s, in run %d", prose.Some(history.Names(owners)), at.Name, holder.Name, last.RunID)
	}
	switch {
	case !last.Recorded:
		c.Warn("the size that run %d recorded for %s could not be read, so the file's was not compared with it", last.RunID, holder.Name)
	case last.Size > 0 && last.Size != at.SizeBytes:
		c.Warn("%s has %d bytes, but the newest successful backup of %s (run %d) recorded the size %d, so the file may not be that backup", at.Name, at.SizeBytes, holder.Name, last.RunID, last.Size)
	}
}
