package compat

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"golang.org/x/tools/txtar"

	"github-backup-mcp/gateway"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/sidecar"
)

// The recorded queue holds request 1, which is claimed, and 2 and 3, which are
// pending. The archive's comment is what the release's `claim` printed next.
func TestRunQueue(t *testing.T) {
	var clients *upstream.Clients
	r := rig.New(t, rig.Options{Gateway: func(c *gateway.Config) { clients = c.Upstream }})
	archive := txtar.Parse(readFixture(t, "run-queue.txtar"))
	unpack(t, r.SidecarStateDir, archive.Files)

	stored := decode[struct{ Claimed, Pending []json.RawMessage }](t, archive.Files[0].Data)
	listed := rig.Must(clients.Sidecar.RunRequests(t.Context()))(t)
	if len(listed.Requests) != 3 || listed.LastPolledAt == nil {
		t.Fatalf("got %+v, want three requests and the time of the last poll", listed)
	}
	for i, want := range slices.Concat(stored.Claimed, stored.Pending) {
		wantFields(t, "listed request", listed.Requests[2-i], want)
	}

	for repo, wantID := range map[string]int64{"acme/cli": 2, "acme/new": 4} {
		receipt := rig.Must(clients.Sidecar.RequestRun(t.Context(), openapi.RunRequestInput{TargetRepo: repo, RequestedBy: "test"}))(t)
		if receipt.Request.ID != wantID {
			t.Errorf("requesting %s: got %+v, want request %d", repo, receipt, wantID)
		}
	}

	var printed bytes.Buffer
	if claimed := rig.Must(sidecar.Claim(t.Context(), r.SidecarStateDir, &printed))(t); claimed != 3 {
		t.Fatalf("claimed %d requests, want 3", claimed)
	}
	for line := range bytes.Lines(archive.Comment) {
		want := decode[map[string]any](t, line)
		delete(want, "claimed_at")
		wantFields(t, "claimed request", json.RawMessage(rig.Must(printed.ReadBytes('\n'))(t)), want)
	}
}
