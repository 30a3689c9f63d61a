package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

// runJSON runs a command with --json, and parses its output.
func (h *host) runJSON(status int, args ...string) rig.Doc {
	h.t.Helper()
	stdout, _ := h.run(status, append(args, "--json")...)
	return parseWhole(h.t, stdout)
}

// parseWhole is rig.Parse, and also fails if anything follows the JSON value.
func parseWhole(t testing.TB, text string) rig.Doc {
	t.Helper()
	if !json.Valid([]byte(text)) {
		t.Errorf("want one JSON value, got %.500q", text)
	}
	return rig.Parse(t, []byte(text))
}

func TestTokensAsJSON(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.runJSON(0, "token", "list").Want("tokens", "[]")
	secret, _ := h.run(0, "token", "mint", "--label", "ci", "--role", "reader", "--expires", "1d")
	list := h.runJSON(0, "token", "list").Want("tokens.*.label", "ci", "tokens.0.role", "reader").Says("tokens.0.expires_at", "Z")
	wantNotIn(t, string(list.Raw), strings.TrimSpace(secret), "last_used_at")
	h.run(0, "token", "revoke", list.Get("tokens.0.id"))
}

func TestApprovalsAsJSON(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.runJSON(0, "approvals", "--demo").Want("approvals", "[]")
	asked := h.client(h.serve("demo")).Call("trigger_backup_run", `{"context":"nightly \u009b2J"}`)
	id := asked.Get("approval.id")
	list := h.runJSON(0, "approvals", "list", "--demo").
		Want("approvals.*.id", id, "approvals.0.caller", "env", "approvals.0.tool", "trigger_backup_run", "approvals.0.status", "pending").
		Says("approvals.0.context", "nightly").Says("approvals.0.preview", "ALL repositories")
	wantNotIn(t, string(list.Raw), asked.Get("approval.token"), "\u009b")
	h.runJSON(0, "approvals", "deny", id, "--demo", "--reason", "not now").Want("status", "denied", "reason", "not now")
	h.runJSON(0, "approvals", "show", id, "--demo").Says("decided_by", "cli:")
}

func TestPolicyAsJSON(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.runJSON(0, "policy", "check").Want("rules", "[]", "read_only", "false")
	file := h.file("policy.yaml", "version: 1\nrules:\n  - {tools: [list_backup_runs], decision: deny}\n")
	h = h.with("MCP_POLICY_FILE=" + file)
	h.runJSON(0, "policy", "check").Want("file", file, "rules.#", "1").Says("rules.0.description", "list_backup_runs")
	h.runJSON(0, "policy", "explain", "list_backup_runs", "--caller", "oidc:ana").
		Want("decision", "deny", "caller", "oidc:ana", "role", "agent", "role_assumed", "true", "file", file, "line", "3")
}

func TestDoctorAsJSON(t *testing.T) {
	t.Parallel()
	services := rig.NewServices(t, nil, demo.Options{})
	h := newHost(t, services.Env()...)
	healthy := h.runJSON(0, "doctor").Want("ok", "true", "tools.0.name", "get_system_health")
	wantNotIn(t, string(healthy.Raw), `"available":false`, `"fail"`)

	readOnly := h.with("MCP_READ_ONLY=true").runJSON(0, "doctor")
	wantIn(t, string(readOnly.Raw), `{"name":"trigger_backup_run","available":false,"reason":"MCP_READ_ONLY is on"}`)

	refused := h.with("JWT_SECRET="+h.token+h.token).runJSON(1, "doctor").Want("ok", "false")
	wantIn(t, string(refused.Raw), `{"status":"fail","subject":"Observatory"`)

	h.with("LOG_LEVEL=loud").runJSON(1, "doctor").Want("ok", "false", "checks.*.status", "fail", "tools", "[]").Says("checks.0.message", "LOG_LEVEL")
}
