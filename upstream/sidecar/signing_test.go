//go:build unix

package sidecar_test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/internal/assertion"
	"github-backup-mcp/upstream/sidecar"
	st "github-backup-mcp/upstream/sidecar/internal/sidecartest"
)

func TestOnlyHealthIsPublic(t *testing.T) {
	r := serve(t, st.Tar)
	unsigned := func(method, uri string) st.Answer {
		req := r.Request(t, method, uri, "")
		req.Header = http.Header{"X-Internal-Secret": {r.Key}, "Authorization": {"Bearer " + r.Key}}
		return st.Send(t, req)
	}
	equal(t, "health", st.OK[openapi.SidecarHealth](t, unsigned(http.MethodGet, "/health")).Status, "ok")
	for _, uri := range []string{
		"/api/archives", "/api/archive-lookup?repo=api", "/api/disk", "/api/run-requests", "/", "/health/more",
		"/api/archives/api.tar.gz/verify", "/api/archives/api.tar.gz/files", "/api/archives/api.tar.gz/file?path=README.md",
	} {
		unsigned(http.MethodGet, uri).Refused(t, "unauthorized", "has no X-Gateway-Assertion")
		unsigned(http.MethodPost, uri).Refused(t, "unauthorized", "has no X-Gateway-Assertion")
	}
}

// The claims are written out, as a client in another language would make them.
func TestAssertionMustFitTheRequest(t *testing.T) {
	const body = `{"requested_by":"mcp"}`
	r, now := serve(t, ""), time.Now().Unix()
	send := func(key string, change jwt.MapClaims) st.Answer {
		claims := jwt.MapClaims{
			"aud": "sidecar", "sub": "stdio", "iat": now, "exp": now + 60, "jti": rand.Text(),
			"method": "POST", "uri": "/api/run-requests", "body_sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(body))),
		}
		maps.Copy(claims, change)
		token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(key))
		st.Check(t, err)
		req := r.Request(t, http.MethodPost, "/api/run-requests", body)
		req.Header.Set(assertion.Header, token)
		return st.Send(t, req)
	}
	for name, change := range map[string]jwt.MapClaims{
		"audience":   {"aud": "backend"},
		"method":     {"method": "GET"},
		"path":       {"uri": "/api/disk"},
		"query":      {"uri": "/api/run-requests?a=1"},
		"body":       {"body_sha256": fmt.Sprintf("%x", sha256.Sum256(nil))},
		"expired":    {"iat": now - 70, "exp": now - 10},
		"future":     {"iat": now + 600, "exp": now + 660},
		"long-lived": {"exp": now + 3600},
		"no exp":     {"exp": nil},
		"no iat":     {"iat": nil},
		"no jti":     {"jti": nil},
	} {
		t.Run(name, func(t *testing.T) { send(r.Key, change).Refused(t, "unauthorized", "not valid") })
	}
	send(st.NewKey(), nil).Refused(t, "unauthorized", "the same key")
	equal(t, "queued by refused requests", len(r.queued(t).Requests), 0)

	st.OK[openapi.RunRequestReceipt](t, send(r.Key, jwt.MapClaims{"jti": "once"}))
	send(r.Key, jwt.MapClaims{"jti": "once", "sub": "env"}).Refused(t, "unauthorized", "used before")
}

func TestAssertionIsGoodOnceAcrossSidecars(t *testing.T) {
	first := serve(t, "")
	rigs := []*rig{first, start(t, first.config)}
	header := first.Request(t, http.MethodGet, "/api/disk", "").Header
	var admitted atomic.Int32
	var wg sync.WaitGroup
	for i := range 16 {
		req := rigs[i%2].Request(t, http.MethodGet, "/api/disk", "")
		req.Header = header
		wg.Go(func() {
			if a, _ := st.Try(req); a.Status == http.StatusOK {
				admitted.Add(1)
			} else {
				a.Refused(t, "unauthorized", "used before")
			}
		})
	}
	wg.Wait()
	equal(t, "admitted", admitted.Load(), 1)
}

func TestInternalSecretStandsInForTheKey(t *testing.T) {
	secret := st.NewKey()
	derived, err := assertion.NewKey("", secret)
	st.Check(t, err)
	for key, want := range map[string]int{"": http.StatusOK, st.NewKey(): http.StatusUnauthorized} {
		r := start(t, sidecar.Config{ArchiveDir: t.TempDir(), StateDir: t.TempDir(), SigningKey: key, InternalSecret: secret})
		r.Key = string(derived)
		equal(t, "status with the derived key", r.Get(t, "/api/disk").Status, want)
		r.Key = secret
		r.Get(t, "/api/disk").Refused(t, "unauthorized", "")
	}
}

func TestLargestBody(t *testing.T) {
	const body = `{"requested_by":"mcp"}`
	r, padding := serve(t, ""), strings.Repeat(" ", 16<<10-len(body))
	st.OK[openapi.RunRequestReceipt](t, r.Queue(t, body+padding))
	r.Queue(t, body+padding+" ").Refused(t, "too_large", "16 KiB")
}
