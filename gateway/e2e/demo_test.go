package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
)

func TestDemoCarriesOutAQueuedRun(t *testing.T) {
	t.Parallel()
	h := newHost(t, "MCP_CACHE_TTL=0", "MCP_CALLER_RATE_LIMIT=0", "BACKEND_RATE_LIMIT=0")
	c := h.client(h.serve("demo"))
	c.Call("verify_archive_integrity", `{"repo_name":"globex/mobile-app"}`).Fails("not_found")

	asked := c.Call("trigger_backup_run", `{}`)
	h.run(0, "approvals", "approve", asked.Get("approval.id"), "--demo")
	c.Call("trigger_backup_run", rig.With(`{}`, "approval_token", asked.Get("approval.token"))).Want("executed", "true")
	rig.Eventually(t, "a new run appears", func() bool { return c.Call("list_backup_runs", `{"limit":1}`).Get("runs.0.id") == "46" })

	c.Call("get_backup_run_details", `{"run_id":46}`).Want("run.successful", "1")
	c.Call("extract_backup_file", `{"repo_name":"globex/mobile-app","file_path":"README.md"}`).Says("content", "globex/mobile-app")
}

func TestDemoRestoresFromTheTerminal(t *testing.T) {
	t.Parallel()
	// The sample's versions change on the hour, which would void the approval.
	if left := time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)); left < 30*time.Second {
		time.Sleep(left)
	}
	h := newHost(t)
	restore := []string{"call", "--demo", "--json", "restore_repository", "repo_name=acme/legacy-portal"}
	var preview struct{ Approval struct{ Token string } }
	var job struct {
		Status string
		Result struct{ Path string }
	}
	for _, result := range []any{&preview, &job} {
		stdout, _ := h.run(0, append(restore, "approval_token="+preview.Approval.Token)...)
		if err := json.Unmarshal([]byte(stdout), result); err != nil {
			t.Fatal(err)
		}
	}
	if job.Status != "succeeded" {
		t.Fatalf("status = %q, want succeeded", job.Status)
	}
	wantIn(t, string(rig.Must(os.ReadFile(filepath.Join(job.Result.Path, "README.md")))(t)), "legacy-portal")
}

func TestDemoWithoutGitSaysSo(t *testing.T) {
	t.Parallel()
	_, stderr := newHost(t, "PATH=").run(1, "call", "--demo", "list_backup_runs")
	wantIn(t, stderr, "install git")
}
