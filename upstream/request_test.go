package upstream

import (
	"crypto/rand"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/demo"
	"github-backup-mcp/upstream/internal/assertion"
)

func withSidecar(c *Config, _ *demo.Options) { c.SidecarURL = "http://" + sidecarHost + "/under/" }

func TestEveryAttemptIsSignedAndCarriesItsServicesHeaders(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		key, _ := assertion.NewKey("", r.cfg.InternalSecret)
		call := &Call{Caller: "token:ci", RequestID: "request-1", Traceparent: "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"}
		ctx := WithCall(t.Context(), call)
		r.put(answering(502, ""))
		wantCode(t, errOf(r.backend.Metrics(ctx, 7)), Unavailable)
		wantCode(t, errOf(r.observatory.Search(ctx, openapi.SearchRequest{Query: "disk"})), Unavailable)
		wantCode(t, errOf(r.Sidecar.File(ctx, openapi.Archive{Name: "a b#.tar.gz"}, "x&y=/é")), Unavailable)
		r.wantSeen("", 12)

		ids := map[string]bool{}
		for i, a := range r.seen("") {
			audience := []string{"backend", "observatory", "sidecar"}[i/4]
			claims, err := key.Verify(a.Header.Get(assertion.Header), assertion.Request{Audience: audience, Method: a.Method, URI: a.RequestURI, Body: a.body})
			if err != nil || claims.Subject != call.Caller || ids[claims.ID] {
				t.Fatalf("%s: got the claims %+v and %v, want new ones of the caller", a.URL, claims, err)
			}
			ids[claims.ID] = true
			if a.Header.Get("X-Request-Id") != call.RequestID || a.Header.Get("Traceparent") != call.Traceparent ||
				(a.Header.Get("X-Internal-Secret") == r.cfg.InternalSecret) != (audience == "backend") ||
				(a.Header.Get("Authorization") != "") != (audience == "observatory") {
				t.Errorf("the %s got the headers %v", audience, a.Header)
			}
		}
		if got := r.seen("/under/")[0].URL; got.Path != "/under/api/archives/a b#.tar.gz/file" || got.Query().Get("path") != "x&y=/é" {
			t.Errorf("got %s, want the name and the path kept as text", got)
		}
	}, withSidecar)
}

func TestWithoutAKeyNothingIsSigned(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		wantOK(t, errOf(r.backend.Stats(WithCall(t.Context(), &Call{RequestID: "two\nlines"}))))
		for name := range r.seen("")[0].Header {
			if strings.HasPrefix(name, "X-") {
				t.Errorf("got the header %s", name)
			}
		}
	}, func(c *Config, _ *demo.Options) { c.InternalSecret = "" })
}

func TestNewNamesABadSetting(t *testing.T) {
	for want, cfg := range map[string]Config{
		"UPSTREAM_SIGNING_KEY": {SigningKey: "short"},
		"INTERNAL_SECRET":      {InternalSecret: rand.Text() + "\n"},
	} {
		if _, err := New(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that names %s", err, want)
		}
	}
}

func TestAnswersThatAreNotUsed(t *testing.T) {
	const private = "user=backup"
	for name, c := range map[string]struct {
		front    front
		want     Code
		says     string
		attempts int
	}{
		"redirect":        {answering(307, "", "Location", "/health"), Rejected, "BACKEND_URL", 1},
		"HTML":            {answering(200, "<html>"+private), Unavailable, "not the expected JSON", 1},
		"no body":         {answering(204, ""), Unavailable, "not the expected JSON", 1},
		"other JSON":      {answering(200, `{"error":"`+private+`"}`), Unavailable, "lacks", 1},
		"declared large":  {answering(200, "", "Content-Length", "99999999999"), Unavailable, "over 16 MiB", 1},
		"large":           {answering(200, strings.Repeat(" ", maxAnswerBytes+1)), Unavailable, "over 16 MiB", 1},
		"cut short":       {answering(200, "{", "Content-Length", "2"), Unavailable, "cannot be reached", 4},
		"500":             {answering(500, `{"error":{"code":"not_found","message":"`+private+`"}}`), Unavailable, "answered 500", 4},
		"501":             {answering(501, private), Unavailable, "answered 501", 1},
		"400 in text":     {answering(400, "bad days"), Rejected, "400: bad days", 1},
		"400 of June":     {answering(400, `{"error":"bad days"}`, "Retry-After", "60"), Rejected, "400: bad days", 1},
		"400 of later":    {answering(400, `{"message":"no","error":{"code":"BAD_REQUEST","message":"bad days"}}`), Rejected, "400: bad days", 1},
		"400 of any size": {answering(400, strings.Repeat(private, 1000)), Rejected, "left out", 1},
		"422 that echoes": {answering(422, `{"detail":[{"msg":"Field required","input":"`+private+`"}]}`), Rejected, "422: Field required", 1},
		"401":             {answering(401, `{"detail":"who?"}`), Rejected, "not yours", 1},
		"401 and no text": {answering(401, "\n"), Rejected, "401 (no reason given): it refuses", 1},
		"405":             {answering(405, ""), Unsupported, "does not have this route", 1},
		"409 of contract": {answering(409, `{"error":{"code":"archive_changing","message":"being written"}}`), ArchiveChanging, "being written", 1},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r *rig) {
				r.put(c.front)
				if got := wantCode(t, r.stats(), c.want).Message; !strings.Contains(got, c.says) || strings.Contains(got, private) {
					t.Errorf("got %q, want it to say %q and nothing private", got, c.says)
				}
				r.wantSeen("", c.attempts)
			})
		})
	}
}

func TestABrokenPooledConnectionIsOursToRetry(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		for _, read := range []func() error{r.stats, func() error { return r.backend.Alive(t.Context()) }} {
			wantOK(t, r.stats())
			r.put(first(1, hangUp))
			wantOK(t, read())
		}
		r.wantSeen("", 6)
		tokens := map[string]bool{}
		for _, a := range r.seen("") {
			tokens[a.Header.Get(assertion.Header)] = true
		}
		if left, _ := r.backend.BudgetLeft(); len(tokens) != 6 || left != 90-4 {
			t.Errorf("got %d assertions and %d requests left: net/http has replayed a request", len(tokens), left)
		}
	}, limited)
}

func TestThePoolSurvivesErrors(t *testing.T) {
	const callers, rounds = 32, 9
	simulate(t, func(t *testing.T, r *rig) {
		for round := range rounds {
			fail := answering([]int{400, 404, 500}[round%3], "no")
			r.put(func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
				time.Sleep(time.Second)
				fail(w, req, nil)
			})
			var all sync.WaitGroup
			for days := range callers {
				all.Go(func() { _, _ = r.backend.Metrics(r.as("agent"), days) })
			}
			all.Wait()
			time.Sleep(openFor + time.Second)
			r.put(nil)
			wantOK(t, r.stats())
		}
		if got := r.dials.Load(); got != callers || len(r.seen("")) < callers*rounds {
			t.Errorf("got %d connections for %d requests, want %d", got, len(r.seen("")), callers)
		}
	})
}

func TestAPrivateCAMustBeNamed(t *testing.T) {
	system := demo.New(demo.Sample(time.Now(), nil), demo.Options{})
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(system.Backend())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.StartTLS()
	defer server.Close()

	cfg := Config{BackendURL: server.URL + "/"}
	c, _ := New(cfg)
	if e := wantCode(t, errOf(c.Backend.Stats(t.Context())), Unavailable); !strings.Contains(e.Message, "UPSTREAM_CA_FILE") || connections.Load() != 1 {
		t.Errorf("got %q after %d connections, want the setting named after one", e.Message, connections.Load())
	}
	if e := wantCode(t, errOf(c.Sidecar.RequestRun(t.Context(), openapi.RunRequestInput{})), Unavailable); e.Sent {
		t.Error("a write counts as sent after a failed handshake")
	}

	cfg.RootCAs = x509.NewCertPool()
	cfg.RootCAs.AddCert(server.Certificate())
	c, _ = New(cfg)
	wantOK(t, errOf(c.Backend.Stats(t.Context())))
	wantCode(t, errOf(c.Sidecar.RequestRun(t.Context(), openapi.RunRequestInput{})), Unsupported)
}
