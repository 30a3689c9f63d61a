package upstream

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/openapi"
)

var aFix = openapi.FixRequest{Title: "Renew the token", AffectedRuns: []int64{45}}

func (r *rig) createFix(ctx context.Context) error {
	return errOf(r.observatory.CreateFix(ctx, aFix))
}

func TestAWriteThatLeftIsNeverSentAgain(t *testing.T) {
	writes := map[string]func(*rig) error{
		"/backup-fixes":      func(r *rig) error { return r.createFix(r.as("agent")) },
		"/reports/send":      func(r *rig) error { return r.observatory.SendReport(r.as("agent"), "Weekly", "All well") },
		"/api/tools/execute": func(r *rig) error { return r.observatory.SendReport(r.as("agent"), "Weekly", "All well") },
		"/api/run-requests":  func(r *rig) error { return errOf(r.Sidecar.RequestRun(r.as("agent"), openapi.RunRequestInput{})) },
	}
	for name, c := range map[string]struct {
		front front
		want  Code
	}{
		"hung up":   {hangUp, OutcomeUnknown},
		"silent":    {hang, OutcomeUnknown},
		"cut short": {answering(200, "{", "Content-Length", "9"), OutcomeUnknown},
		"HTML":      {answering(200, "<html>"), OutcomeUnknown},
		"500":       {answering(500, "user=backup"), OutcomeUnknown},
		"503":       {answering(503, "", "Retry-After", "1"), OutcomeUnknown},
		"429":       {answering(429, "", "Retry-After", "1"), RateLimited},
		"401":       {answering(401, ""), Rejected},
		"307":       {answering(307, "", "Location", "/backup-fixes"), Rejected},
	} {
		for path, write := range writes {
			t.Run(name+path, func(t *testing.T) {
				simulate(t, func(t *testing.T, r *rig) {
					// These leave a token and pooled connections, which invite a second try.
					wantOK(t, r.stats())
					wantOK(t, errOf(r.observatory.Search(t.Context(), openapi.SearchRequest{Query: "disk"})))
					r.put(on(path, c.front))
					e := wantCode(t, write(r), c.want)
					if !e.Sent || strings.Contains(e.Message, "user=") || c.want == OutcomeUnknown && e.RetryAfter != 0 {
						t.Errorf("got %+v, want it sent, with no invitation to retry and no text of a 5xx", e)
					}
					time.Sleep(time.Minute)
					r.wantSeen(path, 1)
				}, byLogin)
			})
		}
	}
}

func TestAWriteCancelledOnItsWayIsUnknown(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithCancel(t.Context())
		r.put(func(w http.ResponseWriter, req *http.Request, next http.Handler) { cancel(); hang(w, req, next) })
		wantCode(t, r.createFix(ctx), OutcomeUnknown)
		if wantCode(t, r.createFix(ctx), Timeout).Sent {
			t.Error("a write that was cancelled beforehand counts as sent")
		}
		r.wantSeen("", 1)
	})
}

func TestAWriteThatNeverLeftIsRetried(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.refuse.Store(true)
		if e := wantCode(t, r.createFix(t.Context()), Unavailable); e.Sent || r.dials.Load() != 4 {
			t.Errorf("got Sent = %t after %d dials, want false after 4", e.Sent, r.dials.Load())
		}
		time.AfterFunc(160*time.Millisecond, func() { r.refuse.Store(false) })
		wantOK(t, r.createFix(t.Context()))
		r.wantSeen("", 1)
	})
}

func TestAClosedPortProvesThatAWriteNeverLeft(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Write([]byte("OK")) }))
	defer server.Close()
	c, _ := New(Config{BackendURL: server.URL})
	wantOK(t, c.Backend.Alive(t.Context()))
	server.Listener.Close() // the pooled connection stays, and must not be used
	if e := wantCode(t, errOf(c.Sidecar.RequestRun(t.Context(), openapi.RunRequestInput{})), Unavailable); e.Sent {
		t.Error("the write counts as sent")
	}
}

func TestAReportGoesByTheToolRouteAfterA422(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		wantOK(t, r.observatory.SendReport(t.Context(), "Weekly", "All well"))
		r.wantSeen("", 2)
		tried, used := r.seen("/reports/send")[0], r.seen("/api/tools/execute")[0]
		if tried.Header.Get("X-Internal-Secret") != r.cfg.InternalSecret || used.Header.Get("X-Internal-Secret") != "" {
			t.Error("X-Internal-Secret belongs on the first route alone")
		}
		if got := r.Mails(); len(got) != 1 || got[0].Subject != "Weekly" || got[0].Markdown != "All well" || got[0].Recipients != nil {
			t.Errorf("got the mails %+v, want one, to the server's own recipients", got)
		}

		r.SetMailFails(true)
		e := wantCode(t, r.observatory.SendReport(t.Context(), "Weekly", "All well"), Rejected)
		if reason := "mail server refused"; !e.Sent || strings.Contains(e.Message, reason) || !strings.Contains(r.logged(), reason) {
			t.Errorf("got %+v and the log %q, want the reason in the log alone", e, r.logged())
		}
	})
}

func TestOnlyAClearYesMeansMailed(t *testing.T) {
	for _, c := range []struct {
		path, data string
		want       Code
	}{
		{"/reports/send", `{"status":"sent"}`, ""},
		{"/reports/send", `{"success":true}`, ""},
		{"/reports/send", `{"status":"failed"}`, Rejected},
		{"/reports/send", `null`, Rejected},
		{"/api/tools/execute", `{"success":true,"result":null}`, ""},
		{"/api/tools/execute", `{"success":true,"result":{"success":false}}`, Rejected},
		{"/api/tools/execute", `{"success":false,"error":"SMTP"}`, Rejected},
		{"/api/tools/execute", `null`, Rejected},
	} {
		simulate(t, func(t *testing.T, r *rig) {
			r.put(on(c.path, answering(200, `{"success":true,"data":`+c.data+`}`)))
			if err := r.observatory.SendReport(t.Context(), "Weekly", "All well"); CodeOf(err) != c.want || len(r.Mails()) > 0 {
				t.Errorf("%s with %s: got %v and %d more mails, want %q and none", c.path, c.data, err, len(r.Mails()), c.want)
			}
		})
	}
}
