package upstream

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github-backup-mcp/upstream/internal/transport"
)

// newBackendBudget describes the Backend's rate limit, which covers its /api routes.
func newBackendBudget(cfg Config) *transport.Budget {
	return transport.NewBudget(transport.BudgetConfig{
		PerMinute:  cfg.RateLimit,
		Shared:     cfg.Shared,
		Counts:     func(uri string) bool { return strings.HasPrefix(uri, "/api/") },
		ParseQuota: parseBackendQuota,
	})
}

func parseBackendQuota(h http.Header) (transport.Quota, bool) {
	limit, err1 := strconv.ParseUint(h.Get("X-Ratelimit-Limit"), 10, 31)
	remaining, err2 := strconv.ParseUint(h.Get("X-Ratelimit-Remaining"), 10, 31)
	reset, err3 := strconv.ParseUint(h.Get("X-Ratelimit-Reset"), 10, 31)
	// The Backend counts in whole seconds, so its window may last one more.
	resetIn := time.Duration(min(reset, 60)+1) * time.Second
	return transport.Quota{Limit: int(limit), Remaining: int(remaining), ResetIn: resetIn}, errors.Join(err1, err2, err3) == nil
}

// BudgetLeft returns how many requests this minute still allows, if there is a limit.
func (b *Backend) BudgetLeft() (n int, limited bool) { return b.budget.Left() }
