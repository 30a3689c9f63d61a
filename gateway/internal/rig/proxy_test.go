package rig

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
)

// closingBody is a request's body at its worst: closed as soon as it has ended.
type closingBody struct{ rest []byte }

func (b *closingBody) Read(p []byte) (int, error) {
	if len(b.rest) == 0 {
		return 0, http.ErrBodyReadAfterClose
	}
	n := copy(p, b.rest)
	if b.rest = b.rest[n:]; len(b.rest) == 0 {
		return n, io.EOF
	}
	return n, nil
}

func TestProxyOutlivesTheRequestsBody(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	defer echo.Close()
	target := Must(url.Parse(echo.URL))(t)

	proxy := Proxy(func(p *httputil.ProxyRequest) { p.SetURL(target) })
	for range 20 { // a bare ReverseProxy loses this race two times in three
		r, w := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader("ping")), httptest.NewRecorder()
		r.Body = io.NopCloser(&closingBody{[]byte("ping")})
		proxy.ServeHTTP(w, r)
		if w.Code != http.StatusOK || w.Body.String() != "ping" {
			t.Fatalf("got %d %q, want 200 and the request's body", w.Code, w.Body)
		}
	}
}
