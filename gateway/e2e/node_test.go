//go:build node

package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

// node returns a command that runs among the packages that .ci/node installs.
func (h *host) node(args ...string) *exec.Cmd {
	if _, err := os.Stat("testdata/node/node_modules"); err != nil {
		h.t.Fatalf("run these tests through .ci/node: %v", err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	h.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "node", args...)
	cmd.Dir, cmd.WaitDelay = "testdata/node", 10*time.Second
	cmd.Env = h.with("npm_config_offline=true", "npm_config_update_notifier=false").env
	return cmd
}

func TestNodeConformance(t *testing.T) {
	h := newHost(t, "MCP_CALLER_RATE_LIMIT=0")
	gateway := rig.Must(url.Parse(h.serve("demo").url))(t)
	// The suite cannot send a token. This proxy adds one, and keeps Host.
	front := httptest.NewServer(rig.Proxy(func(p *httputil.ProxyRequest) {
		p.SetURL(gateway)
		p.Out.Host = p.In.Host
		p.Out.Header.Set("Authorization", "Bearer "+h.token)
	}))
	defer front.Close()

	for _, revision := range []string{"2026-07-28", "2025-11-25"} {
		out, err := h.node("node_modules/.bin/conformance", "server", "--url", front.URL+"/mcp", "--suite", "all",
			"--spec-version", revision, "--expected-failures", "expected-"+revision+".yaml").CombinedOutput()
		if err != nil {
			t.Errorf("%s: %v\n%s", revision, err, out)
		}
		wantIn(t, string(out[max(0, len(out)-8000):]), "✓ tools-list")
	}
}

// A typeScriptClient is a running testdata/node/client.mjs.
type typeScriptClient struct {
	t       testing.TB
	in      io.Writer
	answers *bufio.Reader
	log     rig.Buffer
	tools   []string
}

type typeScriptTarget struct {
	URL      string   `json:"url,omitempty"`
	Command  string   `json:"command,omitempty"`
	Args     []string `json:"args,omitempty"`
	Confirms bool     `json:"confirms"` // its user says yes to every question
}

func (h *host) typeScript(target typeScriptTarget) *typeScriptClient {
	t := h.t
	cmd := h.node("client.mjs", string(rig.Must(json.Marshal(target))(t)))
	in := rig.Must(cmd.StdinPipe())(t)
	c := &typeScriptClient{t: t, in: in, answers: bufio.NewReader(rig.Must(cmd.StdoutPipe())(t))}
	cmd.Stderr = &c.log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		in.Close()
		if err := cmd.Wait(); err != nil {
			t.Errorf("the client ended with %v\n%s", err, c.log.String())
		}
	})
	list := c.read()
	c.tools = list.All("tools.*.name")
	if schemas := len(list.All("tools.*.outputSchema")); schemas == 0 || schemas != len(c.tools) {
		t.Fatalf("%d of %d tools have an output schema", schemas, len(c.tools))
	}
	return c
}

func (c *typeScriptClient) read() rig.Doc {
	c.t.Helper()
	return rig.Parse(c.t, rig.Must(c.answers.ReadBytes('\n'))(c.t))
}

// call returns a result or a tool's error, which the SDK must have accepted.
func (c *typeScriptClient) call(name, arguments string) rig.Doc {
	c.t.Helper()
	rig.Must(fmt.Fprintln(c.in, rig.ToolCall(name, arguments)))(c.t)
	return c.read().Absent("thrown").Inner("result.content.0.text").AnswerOf(name)
}

// eachTool calls every tool that is listed, with its sample arguments.
func (c *typeScriptClient) eachTool(check func(name string, result rig.Doc)) {
	for _, name := range c.tools {
		sample, ok := sampleCalls[name]
		if !ok {
			c.t.Errorf("sampleCalls has no arguments for %s", name)
		}
		check(name, c.call(name, sample[0]))
	}
}

func wantSample(name string, result rig.Doc) { result.Want(sampleCalls[name][1], sampleCalls[name][2]) }

func TestNodeSDKOnEachTransport(t *testing.T) {
	for transport, path := range map[string]string{"stdio": "", "http": "/mcp", "sse": "/sse"} {
		t.Run(transport, func(t *testing.T) {
			h := newHost(t, rig.NewServices(t, nil, demo.Options{}).Env()...).with("BACKEND_RATE_LIMIT=0")
			h = h.with("MCP_POLICY_FILE=" + h.file("policy.yaml", "version: 1\nrules: [{tools: [extract_backup_file], args: {repo_name: acme/auth-*}, decision: approve}]\n"))
			target := typeScriptTarget{Command: binary}
			if path != "" {
				target = typeScriptTarget{URL: h.serve("--transport", transport).url + path}
			}
			c := h.typeScript(target)
			c.eachTool(func(name string, result rig.Doc) {
				wantSample(name, result)
				arguments := sampleCalls[name][0]
				c.call(name, rig.With(arguments, "no_such_argument", "1")).Fails("invalid_argument")
				if cursor := result.Get("next_cursor"); cursor != "" {
					c.call(name, rig.With(arguments, "cursor", cursor)).Absent("error")
				}
				if token := result.Get("approval.token"); token != "" {
					c.call("get_recent_activity", "").Want("pending_approvals.0.id", result.Get("approval.id"))
					if result.Get("approval.mode") == "approve" {
						h.run(0, "approvals", "approve", result.Get("approval.id"))
					}
					arguments = rig.With(arguments, "approval_token", token)
					c.call(name, arguments).Want("executed", "true")
					c.call(name, arguments).Want("replayed", "true")
				}
			})
			c.call("audit_backup_coverage", `{"verify_archives":true}`).Want("verdict", "at_risk")
			c.call("verify_archive_integrity", `{"repo_name":"acme/cli"}`).Want("format", "bundle")
			c.call("extract_backup_file", `{"repo_name":"acme/docs","file_path":"assets/logo.bin"}`).Want("binary", "true")
			c.call("extract_backup_file", `{"repo_name":"acme/auth-service","file_path":".env"}`).Want("status", "approval_required")
			c.call("inspect_archive_contents", `{"repo_name":"acme/docs","prefix":"nothing/"}`).Want("files", "[]")
		})
	}
}

func TestNodeSDKWithNoData(t *testing.T) {
	h := newHost(t, rig.NewServices(t, new(demo.History), demo.Options{}).Env()...)
	c := h.typeScript(typeScriptTarget{URL: h.serve("--transport", "http").url + "/mcp"})
	c.call("get_recent_activity", "").Want("activity", "[]", "pending_approvals", "[]")
	notFound := []string{"get_backup_run_details", "get_repository_history", "verify_archive_integrity", "inspect_archive_contents", "extract_backup_file", "get_job_status", "acknowledge_finding"}
	needAStore := []string{"list_archive_versions", "compare_backup_versions", "restore_repository"}
	c.eachTool(func(name string, result rig.Doc) {
		switch {
		case slices.Contains(notFound, name):
			result.Fails("not_found")
		case slices.Contains(needAStore, name):
			result.Fails("upstream_unsupported", "not a git repository")
		default:
			result.Absent("error")
		}
	})
}

func TestNodeSDKWhileUpstreamsFail(t *testing.T) {
	services := rig.NewServices(t, nil, demo.Options{})
	h := newHost(t, services.Env()...).with("MCP_CACHE_TTL=1ms", "BACKEND_RATE_LIMIT=0")
	c := h.typeScript(typeScriptTarget{URL: h.serve("--transport", "http").url + "/mcp"})
	c.eachTool(wantSample)
	for _, service := range []*rig.Service{services.Backend, services.Observatory, services.Sidecar} {
		service.Inject(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadGateway) })
	}
	c.call("list_backup_runs", sampleCalls["list_backup_runs"][0]).Want("stale", "true")
	c.call("get_system_health", "").Want("status", "UNHEALTHY")
	c.eachTool(func(name string, result rig.Doc) {
		switch {
		case name == "acknowledge_finding": // its sample is a withdrawal, which needs no upstream
			wantSample(name, result)
		case result.Get("error") != "":
			result.Fails("upstream_unavailable")
		}
	})
}

func TestNodeClaudeDesktopThroughMCPRemote(t *testing.T) {
	h := newHost(t, rig.NewServices(t, nil, demo.Options{}).Env()...)
	h = h.with("MCP_POLICY_FILE=" + h.file("policy.yaml", "version: 1\nrules: [{tools: [trigger_backup_run], decision: confirm}]\n"))
	text, _ := h.run(0, "config", "claude-desktop", "--url", h.serve("--transport", "http").url)
	_, entry := parseConfig(t, "claude-desktop", text)
	args := entry.All("args.*")
	saveSecret(t, args[slices.Index(args, "--header-file")+1], "Authorization: Bearer "+h.token)

	c := newHost(t).typeScript(typeScriptTarget{Command: entry.Get("command"), Args: args, Confirms: true})
	c.eachTool(func(name string, result rig.Doc) {
		if name == "trigger_backup_run" {
			result.Want("executed", "true") // the question reached the user
		} else {
			wantSample(name, result)
		}
	})
	wantNotIn(t, c.log.String(), h.token)
}
