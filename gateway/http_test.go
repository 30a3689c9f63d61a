package gateway_test

import (
	"bufio"
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/gateway"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/policy"
	"github-backup-mcp/upstream"
)

var ping = rig.Message(1, "ping", "{}")

func TestStatusOfEachKindOfRequest(t *testing.T) {
	r := rig.New(t, rig.Options{HTTP: gateway.HTTP{AllowedHosts: []string{"mcp.internal"}, AllowedOrigins: []string{"https://app.example.com"}}})
	for _, c := range []struct {
		method, path, body string
		headers            []string
		want               int
	}{
		{"POST", "/mcp", ping, nil, 200},
		{"POST", "/mcp/", ping, nil, 200},
		{"POST", "/rpc", ping, nil, 200},
		{"POST", "/", ping, nil, 200},
		{"POST", "/mcp", ping, []string{"Accept", ""}, 200},
		{"POST", "/mcp", ping, []string{"Accept", "*/*"}, 200},
		{"POST", "/mcp", ping, []string{"Accept", "application/json"}, 200},
		{"POST", "/mcp", ping, []string{"Accept", "text/event-stream"}, 200},
		{"POST", "/mcp", ping, []string{"Content-Type", "application/json; charset=utf-8"}, 200},
		{"POST", "/mcp", ping, []string{"Authorization", "bearer  " + r.Token}, 200},
		{"POST", "/mcp", ping, []string{"Mcp-Session-Id", "from-before-a-restart"}, 200},
		{"POST", "/mcp", ping, []string{"Host", "MCP.internal:8443"}, 200},
		{"POST", "/mcp", ping, []string{"Origin", "https://app.example.com"}, 200},
		{"POST", "/mcp", `{"jsonrpc":"2.0","method":"notifications/initialized"}`, nil, 202},

		{"POST", "/mcp", ping, []string{"Authorization", ""}, 401},
		{"POST", "/mcp", ping, []string{"Authorization", "Bearer " + r.Token + "x"}, 401},
		{"POST", "/mcp?access_token=" + r.Token, ping, []string{"Authorization", ""}, 401},
		{"GET", "/metrics", "", []string{"Authorization", ""}, 401},
		{"POST", "/mcp", ping, []string{"Host", "rebound.example.com"}, 403},
		{"POST", "/mcp", ping, []string{"Origin", "https://other.example.com"}, 403},
		{"POST", "/mcp", ping, []string{"Origin", "null"}, 403},
		{"GET", "/mcp", "", nil, 405},
		{"DELETE", "/mcp", "", nil, 405},
		{"GET", "/sse", "", nil, 404},
		{"POST", "/mcp/t/" + r.Token, ping, nil, 404},
		{"GET", "/.well-known/oauth-protected-resource", "", nil, 404},
		{"GET", "/.well-known/oauth-authorization-server", "", nil, 404},
		{"POST", "/register", "{}", nil, 404},
		{"POST", "/mcp", ping, []string{"Content-Type", "text/plain"}, 415},
		{"POST", "/mcp", "{", nil, 400},
		{"POST", "/mcp", strings.Repeat("[", 100), nil, 400},
		{"POST", "/mcp", strings.Repeat(" ", 1<<20+1), nil, 413},
		{"GET", "/health", "", []string{"Authorization", "", "Host", "10.0.0.7"}, 200},
	} {
		got := rig.Must(rig.Client{URL: r.URL + c.path, Token: r.Token}.Do(t.Context(), c.method, c.body, c.headers...))(t)
		if got.Status != c.want || got.Header.Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("%s %s %v: %d %v %s, want %d and no CORS", c.method, c.path, c.headers, got.Status, got.Header, got.Body, c.want)
		}
		if c.want != http.StatusAccepted {
			rig.Parse(t, got.Body).Lacks(r.Token)
		}
		if strings.Contains(got.Header.Get("WWW-Authenticate"), "resource_metadata") {
			t.Errorf("%v sends the client into OAuth", got.Header)
		}
	}
}

func TestEveryRevisionIsServed(t *testing.T) {
	r := rig.New(t, rig.Options{})
	c := r.Client(r.Token)
	for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"} {
		c.RPC("initialize", `{"protocolVersion":"`+revision+`","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`).Want("result.protocolVersion", revision)
		c.RPC("tools/call", rig.ToolCall("list_backup_runs", ""), "Mcp-Protocol-Version", revision).Want("result.structuredContent.runs.0.id", "45")
	}
	modern(c, "tools/call", "list_backup_runs", rig.ToolCall("list_backup_runs", ""), "{}").Want("result.structuredContent.runs.0.id", "45")

	batch := "[" + ping + `,{"jsonrpc":"2.0","method":"notifications/initialized"},` + rig.Message(2, "tools/call", rig.ToolCall("list_backup_runs", "")) + "]"
	rig.Parse(t, c.Post(batch).Body).Want("*.id", "1,2", "1.result.structuredContent.runs.0.id", "45")
}

func TestErrorHasTextOnly(t *testing.T) {
	r := rig.New(t, rig.Options{})
	r.Backend.Requests()
	r.Client(r.Token).RPC("tools/call", rig.ToolCall("get_backup_run_details", `{"run_id":9007199254740993}`)).
		Want("result.isError", "true").Absent("result.structuredContent").Inner(text).Fails("not_found", "9007199254740993")
}

// hold makes the Backend wait for release, and reports each request's context.
func hold(r *rig.Rig) (arrived chan context.Context, release chan struct{}) {
	arrived, release = make(chan context.Context, 8), make(chan struct{})
	r.Backend.Inject(func(w http.ResponseWriter, req *http.Request, service http.Handler) {
		arrived <- req.Context()
		select {
		case <-release:
			service.ServeHTTP(w, req)
		case <-req.Context().Done():
		}
	})
	return arrived, release
}

func TestNobodyCancelsAnothersCall(t *testing.T) {
	r := rig.New(t, rig.Options{})
	other, _ := r.Mint("other", policy.Agent)
	arrived, release := hold(r)
	answer := make(chan rig.Doc)
	go func() { answer <- r.Client(r.Token).Call("list_backup_runs", "") }()
	<-arrived
	r.Client(other).Post(cancelRequest1)
	time.Sleep(50 * time.Millisecond) // for a cancellation to do its harm
	close(release)
	(<-answer).Want("runs.0.id", "45")
}

func TestLeavingCancelsARead(t *testing.T) {
	r := rig.New(t, rig.Options{})
	arrived, _ := hold(r)
	ctx, leave := context.WithCancel(t.Context())
	go r.Client(r.Token).Do(ctx, http.MethodPost, rig.Message(1, "tools/call", rig.ToolCall("list_backup_runs", ""))) //nolint:errcheck // it is cancelled
	request := <-arrived
	leave()
	select {
	case <-request.Done():
	case <-time.After(upstream.Deadline / 2):
		t.Error("the upstream request goes on")
	}
}

func TestProgressStreams(t *testing.T) {
	r := rig.New(t, rig.Options{})
	call := rig.Message(1, "tools/call", `{"name":"verify_archive_integrity","arguments":{"repo_name":"globex/docs"},"_meta":{"progressToken":"p"}}`)
	got := r.Client(r.Token).Post(call)
	progress, result, _ := strings.Cut(string(got.Body), `"result"`)
	if !strings.Contains(progress, "notifications/progress") || !strings.Contains(result, "VALID") || got.Header.Get("X-Accel-Buffering") != "no" {
		t.Errorf("got %v %s, want unbuffered progress and then the result", got.Header, got.Body)
	}
	rig.Parse(t, r.Client(r.Token).Post(call, "Accept", "application/json").Body).Says(text, "VALID")
}

func TestSSESessionBelongsToItsCaller(t *testing.T) {
	r := rig.New(t, rig.Options{HTTP: gateway.HTTP{SSE: true}})
	req := rig.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, r.URL+"/sse", nil))(t)
	req.Header.Set("Authorization", "Bearer "+r.Token)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	events := bufio.NewScanner(resp.Body)
	next := func() string {
		for events.Scan() {
			if data, ok := strings.CutPrefix(events.Text(), "data: "); ok {
				return strings.TrimSpace(data)
			}
		}
		return ""
	}
	endpoint := r.URL + next()
	other, _ := r.Mint("other", policy.Agent)
	if got := (rig.Client{T: t, URL: endpoint, Token: other}).Post(rig.Message(1, "ping", "{}")); got.Status != http.StatusNotFound {
		t.Errorf("another caller's post got %d, want 404", got.Status)
	}
	rig.Client{T: t, URL: endpoint, Token: r.Token}.Post(rig.Message(2, "ping", "{}"))
	rig.Parse(t, []byte(next())).Want("id", "2")
	rig.Client{T: t, URL: endpoint, Token: r.Token}.Post(rig.Message(3, r.Token, "{}"))
	rig.Parse(t, []byte(next())).Want("id", "3", "error.code", "-32601").Lacks(r.Token)
}

func TestTokenInURLNeverReachesTheLog(t *testing.T) {
	r := rig.New(t, rig.Options{HTTP: gateway.HTTP{TokenInURL: true}})
	token, _ := r.Mint("web", policy.Reader)
	rig.Client{T: t, URL: r.URL + "/mcp/t/" + token}.Call("get_system_health", "").Want("caller.label", "token:web")
	rig.Client{T: t, URL: r.URL + "/mcp/t/mistyped-token/more"}.Post(ping)
	rig.Eventually(t, "the last request is logged", func() bool { return strings.Contains(r.Log.String(), `"status":404`) })
	if log := r.Log.String(); strings.Contains(log, token) || strings.Contains(log, "mistyped") || strings.Contains(log, "REDACTED") {
		t.Errorf("a path is in the log:\n%s", log)
	}
}

func TestWhatGoesUpstream(t *testing.T) {
	r := rig.New(t, rig.Options{})
	const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	seen := make(chan http.Header, 1)
	r.Backend.Inject(func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
		seen <- req.Header
		w.WriteHeader(http.StatusUnauthorized)
	})
	got := r.Client(r.Token).Post(rig.Message(1, "tools/call", rig.ToolCall("list_backup_runs", "")), "X-Request-Id", "job-7", "Traceparent", traceparent)
	if h := <-seen; h.Get("X-Request-Id") != "job-7" || h.Get("Traceparent") != traceparent || h.Get("Authorization") != "" || h.Get("X-Gateway-Assertion") == "" {
		t.Errorf("the Backend got %v, want the id, the trace and an assertion, and no token", h)
	}
	if got.Status != http.StatusOK || !strings.Contains(r.Log.String(), `"request_id":"job-7"`) {
		t.Errorf("got %d and the log %s, want 200 despite the upstream's 401, and the id logged", got.Status, r.Log)
	}
	rig.Parse(t, got.Body).Inner(text).Fails("upstream_rejected", "not yours")
	r.Call("get_recent_activity", "").Want("activity.0.request_id", "job-7")
}

func TestEachCallerHasItsOwnRateLimit(t *testing.T) {
	r := rig.New(t, rig.Options{Gateway: func(c *gateway.Config) { c.CallerRateLimit = 1 }})
	_, other := r.Mint("other", policy.Reader)
	r.Call("list_backup_runs", "").Absent("error")
	r.Call("list_backup_runs", "").Fails("rate_limited").Want("error.retry_after_seconds", "60")
	r.CallAs(other, "list_backup_runs", "").Absent("error")
}

func TestMetrics(t *testing.T) {
	r := rig.New(t, rig.Options{Upstream: func(c *upstream.Config) { c.RateLimit, c.CacheTTL = 90, time.Minute }})
	r.Call("get_backup_run_details", `{"run_id":45}`)
	r.Call("get_backup_run_details", `{"run_id":45}`)
	r.Call(fixTool, aFix)
	r.Client(r.Token).RPC("tools/call", rig.ToolCall("made_up", ""))
	got := string(rig.Must(rig.Client{URL: r.URL + "/metrics", Token: r.Token}.Do(t.Context(), http.MethodGet, ""))(t).Body)
	for _, want := range []string{
		`calls_total{tool="get_backup_run_details",outcome="ok"} 2`, `calls_total{tool="unknown",outcome="not_found"} 1`,
		`call_duration_seconds_count{tool="get_backup_run_details"} 2`, `cache_reads_total{service="backend",result="hit"} 1`,
		`upstream_retries_total{service="backend"} 0`, `breaker_state{service="backend"} 0`, "backend_budget_left 89",
		`approvals_requested_total{mode="approve"} 1`, "approvals_pending 1", "redactions_total 2",
	} {
		if !strings.Contains(got, "\ngithub_backup_mcp_"+want+"\n") {
			t.Errorf("want %s in:\n%s", want, got)
		}
	}
	for line := range strings.Lines(got) {
		// # TYPE NAME KIND
		if fields := strings.Fields(line); len(fields) == 4 && fields[1] == "TYPE" {
			_, help, _ := strings.Cut(got, "# HELP "+fields[2]+" ")
			if help == "" || help[0] == '\n' {
				t.Errorf("%s has no help text", fields[2])
			}
		}
	}
	if want := "# HELP github_backup_mcp_calls_total Finished tool calls"; !strings.Contains(got, want) {
		t.Errorf("want %q in:\n%s", want, got)
	}
}
