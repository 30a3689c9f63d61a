//go:build nginx

package e2e

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"html"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

const (
	publicOrigin = "https://mcp.example.com"
	nginxMain    = `daemon off; master_process off; pid nginx.pid; error_log stderr;
		events {}
		http {
			access_log off; client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
			include server.conf;
		}`
)

// nginx puts the server block of docs/deploy.md in front of p, after the edits,
// which are pairs of old and new text. Whatever the transport is asked for, it
// connects to that nginx.
func (h *host) nginx(p *process, edits ...string) *http.Transport {
	t := h.t
	// A test server lends its certificate, which is good for *.example.com, and then its port.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	address, certificate := lender.Listener.Addr().String(), lender.TLS.Certificates[0]
	pemFile := func(name, kind string, der []byte) string {
		return h.file(name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}

	_, block, _ := strings.Cut(string(rig.Must(os.ReadFile("../../docs/deploy.md"))(t)), "```nginx")
	block, _, _ = strings.Cut(block, "```")
	edits = append(edits, "listen 443", "listen "+address, "http://127.0.0.1:8090", p.url,
		"/etc/ssl/mcp/cert.pem", pemFile("cert.pem", "CERTIFICATE", certificate.Certificate[0]),
		"/etc/ssl/mcp/key.pem", pemFile("key.pem", "PRIVATE KEY", rig.Must(x509.MarshalPKCS8PrivateKey(certificate.PrivateKey))(t)))
	for i := 0; i < len(edits); i += 2 {
		if !strings.Contains(block, edits[i]) {
			t.Fatalf("the server block has no %q", edits[i])
		}
	}
	h.file("server.conf", strings.NewReplacer(edits...).Replace(block))

	cmd := exec.CommandContext(t.Context(), "nginx", "-e", "stderr", "-p", h.home, "-c", h.file("nginx.conf", nginxMain))
	cmd.Stderr = t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	rig.Eventually(t, "nginx listens", func() bool {
		_, err := os.Stat(h.home + "/nginx.pid")
		return err == nil
	})

	transport := lender.Client().Transport.(*http.Transport)
	transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	return transport
}

// viaNginx adds an agent's token to each request.
type viaNginx struct {
	*http.Transport
	token string
}

func (v viaNginx) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+v.token)
	return v.Transport.RoundTrip(r)
}

func TestNginx(t *testing.T) {
	for name, c := range map[string]struct {
		prefix string
		edits  []string
	}{
		"as documented": {},
		"default Host":  {edits: []string{"proxy_set_header Host $host;", ""}},
		"path prefix":   {"/backup", []string{"location / ", "location /backup/ "}},
	} {
		t.Run(name, func(t *testing.T) {
			services, public := rig.NewServices(t, nil, demo.Options{}), publicOrigin+c.prefix
			h := newHost(t, services.Env()...).with("MCP_PUBLIC_URL="+public, "MCP_CACHE_TTL=0")
			proxy := h.nginx(h.serve("--transport", "sse"), c.edits...)
			agent := &http.Client{Transport: viaNginx{proxy, h.token}, Timeout: time.Minute}

			wantStreaming(t, services, &mcp.SSEClientTransport{Endpoint: public + "/sse", HTTPClient: agent})
			session := wantStreaming(t, services, &mcp.StreamableClientTransport{Endpoint: public + "/mcp", HTTPClient: agent})

			asked := callTool(t, session, "record_backup_fix", aFix).Says("approval.url", public+"/approvals/")
			approver, _ := h.run(0, "token", "mint", "--label", "ann", "--role", "approver")
			visitor := &tab{t: t, client: &http.Client{Transport: proxy, Jar: rig.Must(cookiejar.New(nil))(t), Timeout: time.Minute}}
			visitor.load(http.MethodGet, asked.Get("approval.url"), nil)
			visitor.submit("sign-in", url.Values{"token": {strings.TrimSpace(approver)}})
			wantIn(t, visitor.page, "Renew the token")
			visitor.submit("/approve", url.Values{})
			if got, want := visitor.at.String(), asked.Get("approval.url"); got != want {
				t.Errorf("the approver ends at %s, want %s", got, want)
			}
			callTool(t, session, "record_backup_fix", rig.With(aFix, "approval_token", asked.Get("approval.token"))).Want("executed", "true")
		})
	}
}

// wantStreaming holds the sidecar's answer back until progress has reached the
// client, so a proxy that buffers would make the call time out.
func wantStreaming(t *testing.T, services *rig.Services, transport mcp.Transport) *mcp.ClientSession {
	t.Helper()
	heard := make(chan struct{})
	hear := sync.OnceFunc(func() { close(heard) })
	defer hear()
	services.Sidecar.Inject(func(w http.ResponseWriter, r *http.Request, sidecar http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/verify") {
			<-heard
		}
		sidecar.ServeHTTP(w, r)
	})
	options := &mcp.ClientOptions{ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { hear() }}
	session := rig.Must(mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, options).Connect(t.Context(), transport, nil))(t)
	t.Cleanup(func() { session.Close() })
	callTool(t, session, "verify_archive_integrity", `{"repo_name":"globex/docs"}`).Want("integrity_status", "VALID_UNCOMPROMISED")
	return session
}

func TestNginxWithoutPublicURL(t *testing.T) {
	for _, c := range []struct {
		edits  []string
		status int
		want   string
	}{
		{[]string{"proxy_set_header Host $host;", ""}, http.StatusOK, "get_system_health"},
		{nil, http.StatusForbidden, "MCP_PUBLIC_URL"},
	} {
		h := newHost(t)
		agent := &http.Client{Transport: viaNginx{h.nginx(h.serve("demo"), c.edits...), h.token}}
		resp, err := agent.Post(publicOrigin+"/mcp", "application/json", strings.NewReader(rig.Message(1, "tools/list", "{}")))
		if err != nil {
			t.Fatal(err)
		}
		wantIn(t, string(rig.Must(io.ReadAll(resp.Body))(t)), c.want)
		if resp.Body.Close(); resp.StatusCode != c.status {
			t.Errorf("with the edits %q the status is %d, want %d", c.edits, resp.StatusCode, c.status)
		}
	}
}

// A tab follows links and sends forms as a browser does.
type tab struct {
	t      *testing.T
	client *http.Client
	at     *url.URL
	page   string
}

func (b *tab) load(method, address string, form url.Values) {
	b.t.Helper()
	req := rig.Must(http.NewRequestWithContext(b.t.Context(), method, address, strings.NewReader(form.Encode())))(b.t)
	if method == http.MethodPost {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		req.Header.Set("Origin", publicOrigin)
	}
	resp, err := b.client.Do(req)
	if err != nil {
		b.t.Fatal(err)
	}
	defer resp.Body.Close()
	b.at, b.page = resp.Request.URL, string(rig.Must(io.ReadAll(resp.Body))(b.t))
	if resp.StatusCode != http.StatusOK {
		b.t.Fatalf("%s answered %s\n%s", b.at, resp.Status, b.page)
	}
}

// submit sends the form whose action has this text in it.
func (b *tab) submit(action string, fields url.Values) {
	b.t.Helper()
	form := regexp.MustCompile(`action="([^"]*` + action + `[^"]*)".*?name="csrf" value="([^"]+)"`).FindStringSubmatch(b.page)
	if form == nil {
		b.t.Fatalf("%s has no form for %s:\n%s", b.at, action, b.page)
	}
	fields.Set("csrf", form[2])
	b.load(http.MethodPost, rig.Must(b.at.Parse(html.UnescapeString(form[1])))(b.t).String(), fields)
}
