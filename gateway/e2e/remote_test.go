package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/policy"
	"github-backup-mcp/upstream/demo"
)

// newCI returns a host that has only a token, and settings that a local call would fail on.
func newCI(t *testing.T, token string) *host {
	return newHost(t, "MCP_AUTH_TOKEN="+token, "BACKEND_URL=none", "MCP_POLICY_FILE=missing.yaml")
}

// inFrontOf serves a proxy of the gateway at address. It hands each request to handle.
func inFrontOf(t *testing.T, address string, handle rig.Fault) string {
	target := rig.Must(url.Parse(address))(t)
	gateway := rig.Proxy(func(r *httputil.ProxyRequest) { r.SetURL(target) })
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, gateway) }))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestRemoteCallPrintsWhatALocalOneDoes(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{})
	local, ci := newHost(t, r.Env()...), newCI(t, r.Token)
	asOf := regexp.MustCompile(`as_of"?: ?"?[0-9TZ:.-]+`)
	first, _ := ci.run(0, "call", "--url", r.URL, "--json", "list_backup_runs", "limit=2")
	for line, status := range map[string]int{
		"list_backup_runs limit=2":        0,
		"list_backup_runs limit=2 --json": 0,
		"list_backup_runs limit=2 cursor=" + rig.Parse(t, []byte(first)).Get("next_cursor"): 0,
		"get_backup_run_details run_id=999":                                                 1,
		"get_backup_run_details run_id=999 --json":                                          1,
		"list_backup_runs limit=1 limit=2":                                                  1,
		"list_backup_runs 5":                                                                2,
		"list_backup_runs --fail-on-risk":                                                   2,
	} {
		args := append([]string{"call"}, strings.Fields(line)...)
		wantOut, wantErr := local.run(status, args...)
		gotOut, gotErr := ci.run(status, append(args, "--url", r.URL)...)
		if got, want := asOf.ReplaceAllString(gotOut+gotErr, ""), asOf.ReplaceAllString(wantOut+wantErr, ""); got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", line, got, want)
		}
	}
	audit, _ := ci.run(3, "call", "--url", r.URL, "audit_backup_coverage", "--fail-on-risk")
	wantIn(t, audit, "AT RISK", "globex/partner-portal: never_backed_up")
	_, stderr := ci.run(1, "call", "--url", r.URL, "nothing")
	wantIn(t, stderr, `not_found: there is no tool "nothing"`, "list_backup_runs")
	if files := rig.Must(os.ReadDir(ci.home))(t); len(files) > 0 {
		t.Errorf("remote calls left %v in the home directory", files)
	}
}

func TestRemoteCallTakesTheURLAndTokenAsTyped(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{})
	reader, _ := r.Mint("ci", policy.Reader)
	ci := newCI(t, reader)
	for _, address := range []string{r.URL + "/", r.URL + "/mcp", " " + r.URL + "/mcp/ ", strings.TrimPrefix(r.URL, "http://"), strings.ToUpper(r.URL)} {
		ci.run(0, "call", "--url", address, "list_backup_runs")
	}
	list := []string{"call", "--url", r.URL, "list_backup_runs"}
	ci.with("MCP_AUTH_TOKEN=", "MCP_AUTH_TOKEN_FILE="+ci.file("token", reader+"\r\n")).run(0, list...)
	ci.with("MCP_AUTH_TOKEN=Bearer "+reader).run(0, list...)

	for _, tc := range []struct {
		line   string
		status int
		want   string
	}{
		{"MCP_AUTH_TOKEN= call --url " + r.URL + " list_backup_runs", 1, "set MCP_AUTH_TOKEN"},
		{"MCP_AUTH_TOKEN=" + reader + "x call --url " + r.URL + " list_backup_runs", 1, "unknown, revoked or expired"},
		{"call --url " + r.URL + " trigger_backup_run", 1, "forbidden: "},
		{"call --url " + r.URL + "/other list_backup_runs", 1, "404 Not Found: Nothing is here"},
		{"call --url '' list_backup_runs", 2, "--url is not"},
		{"call --url " + r.URL + "/mcp/t/" + reader + " list_backup_runs", 2, "goes in a header"},
		{"call --url " + r.URL + " --demo list_backup_runs", 2, "not both"},
	} {
		h, args := ci.parse(tc.line)
		stdout, stderr := h.run(tc.status, args...)
		wantIn(t, stderr, tc.want)
		wantNotIn(t, stdout+stderr, reader)
	}
}

func TestRemoteCallFailsOnWhatIsNoGateway(t *testing.T) {
	t.Parallel()
	ci := newHost(t)
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	for _, tc := range []struct {
		status     int
		body, want string
	}{
		{200, "<html>Sign in. You sent TOKEN</html>", "not a gateway's answer"},
		{502, "<html>TOKEN</html>", "502 Bad Gateway"},
		{200, "", "not a gateway's answer"},
		{200, `{"verdict":"ok","complete":true}`, "not a gateway's answer"},
		{200, `{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"{}"}]}}`, "not a gateway's answer"},
		{200, `{"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"broken"}}`, "broken"},
		{401, `{"error":"invalid_token","error_description":"TOKEN is wrong"}`, "is wrong"},
		{302, "", "redirects to " + elsewhere.URL},
		{307, "", "redirects to " + elsewhere.URL},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", elsewhere.URL)
			w.WriteHeader(tc.status)
			fmt.Fprint(w, strings.ReplaceAll(tc.body, "TOKEN", ci.token))
		}))
		audit := []string{"call", "--url", server.URL, "audit_backup_coverage", "--fail-on-risk"}
		_, stderr := ci.run(1, audit...)
		wantIn(t, stderr, tc.want)
		wantNotIn(t, stderr, ci.token, "<html>")
		stdout, _ := ci.run(1, append(audit, "--json")...)
		rig.Parse(t, []byte(stdout)).Says("error.message", tc.want).Lacks(ci.token)
		server.Close()
	}

	elsewhere.Close()
	_, stderr := ci.run(1, "call", "--url", elsewhere.URL, "trigger_backup_run")
	wantIn(t, stderr, "upstream_unavailable", "cannot be reached")
}

func TestRemoteWriteNeedsConsentAndIsSentOnce(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{Policy: "version: 1\nrules:\n  - {tools: [trigger_backup_run], decision: confirm}\n"})
	ci := newCI(t, r.Token)
	preview, _ := ci.run(0, "call", "--url", r.URL, "trigger_backup_run")
	wantIn(t, preview, "Nothing has been done")
	write := []string{"call", "trigger_backup_run", regexp.MustCompile(`approval_token=\S+`).FindString(preview), "--url"}

	var calls atomic.Int32
	losesAnswers := inFrontOf(t, r.URL, func(_ http.ResponseWriter, req *http.Request, gateway http.Handler) {
		calls.Add(1)
		gateway.ServeHTTP(httptest.NewRecorder(), req)
		panic(http.ErrAbortHandler)
	})
	_, stderr := ci.run(1, append(write, losesAnswers)...)
	wantIn(t, stderr, "outcome_unknown", "same approval_token")

	again, _ := ci.run(0, append(write, r.URL, "--json")...)
	rig.Parse(t, []byte(again)).Want("executed", "true", "replayed", "true")
	if sent := strings.Count(strings.Join(r.Sidecar.Requests(), "\n"), "POST /api/run-requests"); sent != 1 || calls.Load() != 1 {
		t.Errorf("the write was sent %d times to the gateway and %d times to the sidecar, want once to each", calls.Load(), sent)
	}
}

func TestRemoteCallWaitsForAColdHistory(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{History: demo.Generate(time.Now(), 4000, 162, 1)})
	// However quick the gateway is, the first answers are those of one that is still reading.
	early := []string{
		`{"content":[{"type":"text","text":"{\"complete\":false,\"verdict\":\"unknown\",\"warnings\":[\"call again to read further\"]}"}]}`,
		`{"isError":true,"content":[{"type":"text","text":"{\"error\":{\"code\":\"rate_limited\"}}"}]}`,
	}
	var calls atomic.Int32
	cold := inFrontOf(t, r.URL, func(w http.ResponseWriter, req *http.Request, gateway http.Handler) {
		if n := int(calls.Add(1)); n <= len(early) {
			_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":1,"result":`+early[n-1]+"}")
			return
		}
		gateway.ServeHTTP(w, req)
	})
	whole, _ := newCI(t, r.Token).run(3, "call", "--url", cold, "audit_backup_coverage", "--fail-on-risk") // no archive is there
	wantIn(t, whole, "AT RISK (162 repositories checked)")
	wantNotIn(t, whole, "NOT COMPLETE")
}
