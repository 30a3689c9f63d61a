package gateway_test

import (
	"bufio"
	"net/http"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/gateway"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/policy"
)

const (
	listenToCoverage = `{"notifications":{"resourceSubscriptions":["backup://coverage","backup://runs/latest"]},` + modernMeta + `}`
	resourceUpdated  = "notifications/resources/updated"
)

// stream opens an event stream, which ends with the test or after a minute.
func stream(t *testing.T, method, url, token, body string, header http.Header) messages {
	req := rig.Must(http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body)))(t)
	req.Header = header
	req.Header.Set("Authorization", "Bearer "+token)
	resp := rig.Must((&http.Client{Timeout: time.Minute}).Do(req))(t) //nolint:bodyclose // it is closed
	t.Cleanup(func() { resp.Body.Close() })
	return messages{t, bufio.NewScanner(resp.Body)}
}

func listenTo(t *testing.T, r *rig.Rig, token, params string) messages {
	return stream(t, http.MethodPost, r.URL+"/mcp", token, rig.Message(1, "subscriptions/listen", params), http.Header{
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {"subscriptions/listen"},
	})
}

func TestSubscribersHearOfChangesInCoverage(t *testing.T) {
	r := rig.New(t, rig.Options{
		HTTP:    gateway.HTTP{SSE: true},
		Policy:  "version: 1\nrules:\n  - {tools: [audit_backup_coverage], roles: [reader], decision: deny}\n",
		Gateway: func(c *gateway.Config) { c.Watch.Interval = 200 * time.Millisecond },
	})
	r.Client(r.Token).RPC("initialize", initialize).Absent("result.capabilities.resources.subscribe") // no stream could carry it
	reader, _ := r.Mint("dashboard", policy.Reader)
	listenTo(t, r, reader, listenToCoverage).next().Want("method", acknowledged).Lacks("backup://")

	modern := listenTo(t, r, r.Token, listenToCoverage)
	modern.next().Want("method", acknowledged, "params.notifications.resourceSubscriptions.*", "backup://coverage")

	legacy := stream(t, http.MethodGet, r.URL+"/sse", r.Token, "", http.Header{})
	for legacy.lines.Scan() && !strings.HasPrefix(legacy.lines.Text(), "data: ") {
		continue
	}
	session := rig.Client{T: t, URL: r.URL + strings.TrimPrefix(legacy.lines.Text(), "data: "), Token: r.Token}
	session.Post(rig.Message(1, "initialize", initialize))
	legacy.next().Want("result.capabilities.resources.subscribe", "true")
	session.Post(rig.Message(2, "resources/subscribe", `{"uri":"backup://coverage"}`))

	r.Steps("remove_file docs.tar.gz")
	modern.next().Want("method", resourceUpdated, "params.uri", "backup://coverage").Says("params._meta", `/subscriptionId":1`)
	for legacy.next().Get("method") != resourceUpdated {
		continue // past the answer to the request
	}
}

func TestNothingIsPromisedWithoutAWatcher(t *testing.T) {
	r := rig.New(t, rig.Options{})
	listenTo(t, r, r.Token, listenToCoverage).next().Want("method", acknowledged).Lacks("backup://")
	metrics := rig.Must(rig.Client{URL: r.URL + "/metrics", Token: r.Token}.Do(t.Context(), http.MethodGet, ""))(t)
	if strings.Contains(string(metrics.Body), "github_backup_verdict") || len(r.Backend.Requests()) > 0 {
		t.Error("a gateway without a watcher serves its gauges, or has asked the Backend")
	}
}

func TestApprovalNoticeSaysWhatIsAsked(t *testing.T) {
	chat := rig.NewWebhook(t)
	r := rig.New(t, rig.Options{Gateway: func(c *gateway.Config) { c.WebhookURL, c.WebhookFormat = chat.URL, "discord" }})
	asked := r.Client(r.Token).Call("trigger_backup_run", `{"target_repo":"acme/docs"}`).Want("status", "approval_required")
	chat.Next().Says("content", "env asks to run trigger_backup_run", "acme/docs", asked.Get("approval.url")).Want("allowed_mentions.parse", "[]")
}
