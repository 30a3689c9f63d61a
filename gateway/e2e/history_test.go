package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

// This history takes more requests than one tool call may make, and the Backend refuses one of them.
func TestCallReadsALongHistoryAtTheFirstTry(t *testing.T) {
	t.Parallel()
	backend := rig.NewServices(t, busyHistory(400, 1000), demo.Options{}).Backend
	var requests atomic.Int64
	backend.Inject(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		if strings.HasPrefix(r.URL.Path, "/api/") && requests.Add(1) == 30 {
			rig.Refuse(http.StatusTooManyRequests, "Retry-After", "1")(w, r, service)
			return
		}
		service.ServeHTTP(w, r)
	})
	h := newHost(t, "BACKEND_URL="+backend.URL, "BACKEND_RATE_LIMIT=0")
	audit := func() int64 {
		before := requests.Load()
		stdout, stderr := h.run(0, "call", "audit_backup_coverage", "--json", "--fail-on-risk")
		rig.Parse(t, []byte(stdout)).Want("complete", "true", "verdict", "ok")
		wantNotIn(t, stderr, "History:") // progress is for terminals
		return requests.Load() - before
	}
	if first, second := audit(), audit(); first <= 55 || second > 5 {
		t.Errorf("the audits took %d and %d requests, want over 55 and then at most 5", first, second)
	}
}
