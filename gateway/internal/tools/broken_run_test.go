package tools_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream"
)

func TestOneBrokenRunDoesNotOpenTheBreaker(t *testing.T) {
	// The cache answers the audits' other reads, so no success resets the breaker's count.
	r := rig.New(t, rig.Options{History: rig.Dataset(t), Upstream: func(c *upstream.Config) { c.CacheTTL, c.MaxStale = time.Hour, time.Hour }})

	// Break the first run that the audit asks for.
	var brokenPath atomic.Value
	var requests atomic.Int32
	r.Backend.Inject(func(w http.ResponseWriter, req *http.Request, backend http.Handler) {
		if strings.HasPrefix(req.URL.Path, "/api/backups/") && req.URL.Path != "/api/backups/7" {
			brokenPath.CompareAndSwap(nil, req.URL.Path)
		}
		if brokenPath.Load() != req.URL.Path {
			backend.ServeHTTP(w, req)
			return
		}
		requests.Add(1)
		http.Error(w, "cannot scan a row", http.StatusInternalServerError)
	})

	for range 8 {
		r.Call("audit_backup_coverage", "").Want("complete", "false")
	}
	r.Call("get_backup_run_details", `{"run_id":7}`).Want("run.id", "7")
	// One call makes four attempts. On a slow machine, a backoff or two may end.
	if got := requests.Load(); got < 4 || got > 7 {
		t.Errorf("the broken run was requested %d times, want 4 to 7", got)
	}
}
