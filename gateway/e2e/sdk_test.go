package e2e

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

// bearer adds a token to each request.
type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

// onEachTransport runs a test with the official client, connected to the program.
func onEachTransport(t *testing.T, policy string, options *mcp.ClientOptions, test func(*testing.T, *mcp.ClientSession, *rig.Services)) {
	for _, name := range []string{"stdio", "http", "sse"} {
		t.Run(name, func(t *testing.T) {
			services := rig.NewServices(t, nil, demo.Options{})
			h := newHost(t, services.Env()...)
			h = h.with("MCP_POLICY_FILE=" + h.file("policy.yaml", policy))
			var transport mcp.Transport = &mcp.CommandTransport{Command: h.command(context.Background())}
			switch client := (&http.Client{Transport: bearer(h.token)}); name {
			case "http":
				transport = &mcp.StreamableClientTransport{Endpoint: h.serve("--transport", name).url + "/mcp", HTTPClient: client}
			case "sse":
				transport = &mcp.SSEClientTransport{Endpoint: h.serve("--transport", name).url + "/sse", HTTPClient: client}
			}
			session := rig.Must(mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, options).Connect(t.Context(), transport, nil))(t)
			defer session.Close()
			test(t, session, services)
		})
	}
}

func callTool(t *testing.T, session *mcp.ClientSession, name, arguments string) rig.Doc {
	t.Helper()
	params := &mcp.CallToolParams{Name: name, Meta: mcp.Meta{"progressToken": "p"}}
	rig.Parse(t, []byte(arguments)).Into(&params.Arguments)
	result := rig.Must(session.CallTool(t.Context(), params))(t)
	doc := rig.Parse(t, []byte(result.Content[0].(*mcp.TextContent).Text)).Lacks(demo.SampleToken())
	if result.IsError != (doc.Get("error") != "") || result.IsError != (result.StructuredContent == nil) {
		t.Errorf("%s: isError is %t and the structured content %v for %s", name, result.IsError, result.StructuredContent, doc.Raw)
	}
	return doc
}

const aFix = `{"title":"Renew the token","description":"It had expired.","author":"ops"}`

// sampleCalls has arguments for each tool, and a path with the value that the sample gives.
var sampleCalls = map[string][3]string{
	"get_system_health":         {`{}`, "status", "HEALTHY"},
	"get_dashboard_summary":     {`{}`, "total_runs", "45"},
	"get_backup_metrics":        {`{"days":"3"}`, "total_runs", "3"},
	"list_tracked_repositories": {`{"limit":2}`, "repositories.#", "2"},
	"list_backup_runs":          {`{"status":"Failed"}`, "runs.0.id", "45"},
	"get_backup_run_details":    {`{"run_id":45.0}`, "results.0.status", "failed"},
	"get_execution_logs":        {`{"level":"ERROR"}`, "logs.0.level", "error"},
	"diagnose_backup_failure":   {`{}`, "failed_repos_count", "3"},
	"search_backup_knowledge":   {`{"query":"disk space"}`, "results.0.source_type", "backup_fix"},
	"get_repository_history":    {`{"repo_name":"acme/billing-service"}`, "failure_streak", "3"},
	"audit_backup_coverage":     {`{}`, "verdict", "at_risk"},
	"verify_archive_integrity":  {`{"repo_name":"globex/docs"}`, "integrity_status", "VALID_UNCOMPROMISED"},
	"inspect_archive_contents":  {`{"repo_name":"acme/docs","prefix":"src/"}`, "files.0.path", "src/main.go"},
	"extract_backup_file":       {`{"repo_name":"acme/docs","file_path":"README.md"}`, "binary", "false"},
	"list_archive_versions":     {`{"repo_name":"acme/legacy-portal","limit":1}`, "versions.0.pushed", "true"},
	"compare_backup_versions":   {`{"repo_name":"acme/api-gateway","file_path":"config/routes.yaml"}`, "changes.0.change", "removed"},
	"search_backup_contents":    {`{"query":"LOG4J-CORE"}`, "matches.#", "3"},
	"restore_repository":        {`{"repo_name":"acme/legacy-portal"}`, "status", "approval_required"},
	"get_job_status":            {`{"job_id":"restore-1"}`, "error.code", "not_found"},
	"trigger_backup_run":        {`{}`, "status", "approval_required"},
	"record_backup_fix":         {aFix, "status", "approval_required"},
	"send_backup_report":        {`{"subject":"s","content_markdown":"m"}`, "status", "approval_required"},
	"get_recovery_report":       {`{}`, "summary.repositories", "19"},
	"acknowledge_finding":       {`{"kind":"failing","repository":"billing-service","until":"now","reason":"r"}`, "error.code", "not_found"},
	"get_recent_activity":       {`{"limit":1}`, "activity.#", "1"},
}

func TestOfficialClient(t *testing.T) {
	var progress atomic.Int64
	options := &mcp.ClientOptions{ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { progress.Add(1) }}
	onEachTransport(t, "version: 1\nrules: []\n", options, func(t *testing.T, session *mcp.ClientSession, _ *rig.Services) {
		progress.Store(0)
		tools := rig.Must(session.ListTools(t.Context(), nil))(t).Tools
		if len(tools) != len(sampleCalls) {
			t.Fatalf("%d tools are listed, want %d", len(tools), len(sampleCalls))
		}
		for _, tool := range tools {
			c := sampleCalls[tool.Name]
			callTool(t, session, tool.Name, c[0]).Want(c[1], c[2])
		}
		callTool(t, session, "get_backup_run_details", `{"run_id":"abc"}`).Fails("invalid_argument", "run_id")
		rig.Eventually(t, "progress has been reported", func() bool { return progress.Load() > 0 })

		latest := rig.Must(session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "backup://runs/latest"}))(t)
		rig.Parse(t, []byte(latest.Contents[0].Text)).Want("run.id", "45")
		prompt := rig.Must(session.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "diagnose-latest-failure"}))(t)
		wantIn(t, prompt.Messages[0].Content.(*mcp.TextContent).Text, "acme/billing-service")
	})
}

func TestClientThatSaysYesToEverything(t *testing.T) {
	options := &mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"confirm": true}}, nil
	}}
	const policy = `
version: 1
rules:
  - {tools: [record_backup_fix], decision: confirm}
  - {tools: [send_backup_report], decision: approve}
`
	onEachTransport(t, policy, options, func(t *testing.T, session *mcp.ClientSession, services *rig.Services) {
		callTool(t, session, "record_backup_fix", aFix).Want("executed", "true")
		report := sampleCalls["send_backup_report"][0]
		token := callTool(t, session, "send_backup_report", report).Get("approval.token")
		callTool(t, session, "send_backup_report", rig.With(report, "approval_token", token)).Want("executed", "false")
		if got := fmt.Sprint(services.Observatory.Requests()); got != "[POST /backup-fixes GET /ready]" {
			t.Errorf("the Observatory got %s, want the confirmed write, and the preview's check that it can mail", got)
		}
	})
}
