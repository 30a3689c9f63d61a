package page_test

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github-backup-mcp/gateway"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/policy"
	"github-backup-mcp/upstream/demo"
)

// client does what a browser without scripts does: it keeps cookies, follows
// redirects and fills in forms.
type client struct {
	*http.Client
	t      *testing.T
	header http.Header // sent with each request
}

// screen is a page that a client has loaded.
type screen struct {
	c      *client
	url    *url.URL
	status int
	header http.Header
	html   string
}

func newClient(t *testing.T) *client {
	return &client{&http.Client{Jar: rig.Must(cookiejar.New(nil))(t)}, t, http.Header{}}
}

// small starts a gateway whose upstreams have no data.
func small(t *testing.T, o rig.Options) *rig.Rig {
	o.History = new(demo.History)
	return rig.New(t, o)
}

// approver returns a client that is signed in as token:label.
func approver(t *testing.T, r *rig.Rig, label string) *client {
	t.Helper()
	token, _ := r.Mint(label, policy.Approver)
	c := newClient(t)
	c.get(r.URL+"/approvals").submit("sign-in", "token", token).want(http.StatusOK, "token:"+label)
	return c
}

// ask makes a request wait for an approver, and returns its ID and what
// repeats the call.
func ask(t *testing.T, r *rig.Rig, reason string) (id string, repeat func() rig.Doc) {
	t.Helper()
	arguments := `{"reason":"` + reason + `"`
	asked := r.Call("trigger_backup_run", arguments+"}").Want("status", "approval_required")
	return asked.Get("approval.id"), func() rig.Doc {
		return r.Call("trigger_backup_run", arguments+`,"approval_token":"`+asked.Get("approval.token")+`"}`)
	}
}

// behindProxy starts a gateway behind a proxy that ends TLS, takes off a
// prefix and, as nginx does by default, passes on neither Host nor scheme.
func behindProxy(t *testing.T) (_ *rig.Rig, proxy *httptest.Server, publicURL string) {
	proxy = httptest.NewUnstartedServer(nil)
	publicURL = "https://" + proxy.Listener.Addr().String() + "/ops/backup"
	r := small(t, rig.Options{Gateway: func(cfg *gateway.Config) { cfg.PublicURL = publicURL }})
	target := rig.Must(url.Parse(r.URL))(t)
	proxy.Config.Handler = http.StripPrefix("/ops/backup", rig.Proxy(func(p *httputil.ProxyRequest) { p.SetURL(target) }))
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	return r, proxy, publicURL
}

func (c *client) get(address string) screen {
	c.t.Helper()
	return c.do(http.MethodGet, address, "")
}

func (c *client) do(method, address, body string) screen {
	c.t.Helper()
	req := rig.Must(http.NewRequestWithContext(c.t.Context(), method, address, strings.NewReader(body)))(c.t)
	req.Header = c.header.Clone()
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := c.Do(req)
	if err != nil {
		c.t.Fatal(err)
	}
	defer resp.Body.Close()
	return screen{c, resp.Request.URL, resp.StatusCode, resp.Header, string(rig.Must(io.ReadAll(resp.Body))(c.t))}
}

// find returns the groups of the first match of pattern.
func (s screen) find(pattern string) []string {
	s.c.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(s.html)
	if match == nil {
		s.c.t.Fatalf("%s has no %s in %s", s.url, pattern, s.text())
	}
	return match[1:]
}

func (s screen) resolve(link string) string {
	return rig.Must(s.url.Parse(html.UnescapeString(link)))(s.c.t).String()
}

func (s screen) follow(label string) screen {
	s.c.t.Helper()
	return s.c.get(s.resolve(s.find(`<a href="([^"]*)"[^>]*>` + label + `<`)[0]))
}

// submit sends the form whose action holds part, with pairs of name and value.
func (s screen) submit(part string, pairs ...string) screen {
	s.c.t.Helper()
	form := s.find(`<form method="post" action="([^"]*` + part + `[^"]*)"[^>]*><input type="hidden" name="csrf" value="(\w+)"`)
	fields := url.Values{"csrf": {form[1]}}
	for i := 0; i < len(pairs); i += 2 {
		fields.Set(pairs[i], pairs[i+1])
	}
	return s.c.do(http.MethodPost, s.resolve(form[0]), fields.Encode())
}

var markup = regexp.MustCompile(`(?s)(?:<style>.*</style>|<[^>]*>)+`)

// text returns what a person reads, with one space for each run of tags.
func (s screen) text() string { return html.UnescapeString(markup.ReplaceAllString(s.html, " ")) }

func (s screen) want(status int, texts ...string) screen {
	s.c.t.Helper()
	if s.status != status {
		s.c.t.Errorf("%s answered %d, want %d: %s", s.url, s.status, status, s.text())
	}
	for _, text := range texts {
		if !strings.Contains(s.text(), text) {
			s.c.t.Errorf("%s does not say %q: %s", s.url, text, s.text())
		}
	}
	return s
}

// lacks wants none of the texts in the page's source.
func (s screen) lacks(texts ...string) screen {
	s.c.t.Helper()
	for _, text := range texts {
		if strings.Contains(s.html, text) {
			s.c.t.Errorf("%s holds %q: %s", s.url, text, s.text())
		}
	}
	return s
}

func (s screen) at(address string) screen {
	s.c.t.Helper()
	if s.url.String() != address {
		s.c.t.Errorf("arrived at %s, want %s", s.url, address)
	}
	return s
}
