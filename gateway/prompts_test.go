package gateway_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github-backup-mcp/gateway"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/policy"
	"github-backup-mcp/upstream/demo"
)

func resource(c rig.Client, uri string) rig.Doc {
	c.T.Helper()
	return c.RPC("resources/read", rig.With("", "uri", uri))
}

func complete(c rig.Client, ref, argument, typed string) rig.Doc {
	c.T.Helper()
	return c.RPC("completion/complete", `{"ref":`+ref+`,"argument":`+rig.With(rig.With("", "name", argument), "value", typed)+`}`)
}

const (
	contents    = "result.contents.0.text"
	message     = "result.messages.0.content.text"
	suggestions = "result.completion.values"
	repoRef     = `{"type":"ref/resource","uri":"backup://repos/{owner}/{name}"}`
	drill       = `{"name":"restore-drill","arguments":{"repo_name":"acme/api-gateway"}}`
)

func TestPrompts(t *testing.T) {
	r := rig.New(t, rig.Options{})
	c := r.Client(r.Token)
	c.RPC("prompts/get", `{"name":"diagnose-latest-failure"}`).Says(message, `"cause":"auth"`, "search_backup_knowledge", "untrusted").Lacks(demo.SampleToken())
	c.RPC("prompts/get", `{"name":"audit-backup-health"}`).Says(message, `"verdict":"at_risk"`, `"status":"HEALTHY"`)
	c.RPC("prompts/get", drill).Says(message, `"integrity_status"`, "README.md", `"versions"`, "restore_repository")
	c.RPC("prompts/get", `{"name":"restore-drill","arguments":{"repo_name":"acme/legacy-portal"}}`).Says(message, `"removed_at"`, `"VALID_UNCOMPROMISED"`, "pom.xml")
	c.RPC("prompts/get", `{"name":"restore-drill"}`).Want("error.code", "-32602").Says("error.message", "repo_name")
}

func TestCompletions(t *testing.T) {
	r := rig.New(t, rig.Options{})
	c := r.Client(r.Token)
	complete(c, repoRef, "owner", "").Want(suggestions, `["acme","globex"]`)
	complete(c, repoRef, "name", "BILL").Want(suggestions, `["billing-service"]`)
	complete(c, `{"type":"ref/prompt","name":"restore-drill"}`, "repo_name", "bill").Want(suggestions, `["acme/billing-service"]`)
	complete(c, `{"type":"ref/resource","uri":"backup://runs/{id}"}`, "id", "4").Want(suggestions, `["45","44","43","42","41","40","4"]`)
	complete(c, repoRef, "colour", "").Want(suggestions, "[]")
}

func TestPolicyAppliesToResourcesPromptsAndCompletions(t *testing.T) {
	r := rig.New(t, rig.Options{Policy: rule("get_backup_run_details, audit_backup_coverage, list_tracked_repositories, verify_archive_integrity", "deny")})
	c := r.Client(r.Token)
	for _, uri := range []string{"backup://runs/latest", "backup://runs/45", "backup://coverage"} {
		resource(c, uri).Says("error.message", "forbidden")
	}
	c.RPC("prompts/get", `{"name":"audit-backup-health"}`).Says("error.message", "forbidden")
	c.RPC("prompts/get", drill).Says("error.message", "forbidden")
	complete(c, repoRef, "owner", "").Want(suggestions, "[]")
}

func TestListLeavesOutWhatMayNeverBeCalled(t *testing.T) {
	r := rig.New(t, rig.Options{Policy: rule("get_execution_logs", "deny")})
	readOnly := rig.New(t, rig.Options{Gateway: func(c *gateway.Config) { c.ReadOnly = true }})
	reader, _ := r.Mint("dashboard", policy.Reader)
	const writes = 5
	all := len(rig.Must(filepath.Glob("testdata/tools/*"))(t))
	for _, c := range []struct {
		client rig.Client
		count  int
		hidden string
	}{{r.Client(r.Token), all - 1, "get_execution_logs"}, {r.Client(reader), all - writes - 1, fixTool}, {readOnly.Client(readOnly.Token), all - writes, fixTool}} {
		if names := c.client.RPC("tools/list", "{}").All("result.tools.*.name"); len(names) != c.count || slices.Contains(names, c.hidden) {
			t.Errorf("got %v, want %d tools without %s", names, c.count, c.hidden)
		}
		c.client.Call(c.hidden, "").Fails("forbidden")
	}
	readOnly.Call(fixTool, aFix).Fails("forbidden", "read-only")
	readOnly.Call("get_recent_activity", "").Want("pending_approvals", "[]")
}
