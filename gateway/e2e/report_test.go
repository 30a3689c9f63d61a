package e2e

import (
	"encoding/csv"
	"os"
	"strings"
	"testing"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

func TestReportCommand(t *testing.T) {
	t.Parallel()
	h := newHost(t, rig.NewServices(t, nil, demo.Options{}).Env()...).with("MCP_MAX_RESULT_BYTES=4000") // so that it takes several pages
	markdown, _ := h.run(0, "report")
	wantIn(t, markdown, "# Recovery report", "| acme/legacy-portal | removed", "| globex/status.page | backed up")
	wantNotIn(t, markdown, "NOT COMPLETE", demo.SampleToken())

	h.run(0, "report", "--output", h.home+"/r.HTML")
	wantIn(t, string(rig.Must(os.ReadFile(h.home+"/r.HTML"))(t)), "<svg", "acme/legacy-portal")

	remote := newHost(t, "MCP_AUTH_TOKEN="+h.token)
	out, _ := remote.run(0, "report", "--format", "csv", "--url", h.serve("--transport", "http").url)
	if rows := rig.Must(csv.NewReader(strings.NewReader(out)).ReadAll())(t); len(rows) != 1+19 {
		t.Errorf("got %d rows, want the headings and 19 repositories:\n%s", len(rows), out)
	}

	h.run(2, "report", "--format", "pdf")
	out, errs := h.run(1, "report", "--from", "yesterday")
	if wantIn(t, errs, "from", "ISO date"); out != "" {
		t.Errorf("a failure printed %q", out)
	}
	out, errs = h.with("UPSTREAM_SIGNING_KEY="+strings.Repeat("x", 40)).run(0, "report")
	wantIn(t, out, "NOT COMPLETE")
	wantIn(t, errs, "NOT COMPLETE")
}
