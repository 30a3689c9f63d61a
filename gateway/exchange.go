package gateway

import (
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github-backup-mcp/redact"
)

// exchange is the http.ResponseWriter of one request, and what is logged of it.
type exchange struct {
	http.ResponseWriter
	secrets   *redact.Redactor
	requestID string
	caller    string
	status    int
}

type exchangeKey struct{}

func exchangeOf(r *http.Request) *exchange { return r.Context().Value(exchangeKey{}).(*exchange) }

func (x *exchange) WriteHeader(status int) {
	if x.status != 0 {
		return
	}
	x.status = status
	h := x.Header()
	h.Del("Access-Control-Allow-Origin") // the library's SSE server allows every origin
	if h.Get("Content-Type") == "text/event-stream" {
		h.Set("X-Accel-Buffering", "no") // or nginx would hold progress back
	}
	x.ResponseWriter.WriteHeader(status)
}

func (x *exchange) Write(p []byte) (int, error) {
	x.WriteHeader(http.StatusOK)
	x.extend()
	// The library refuses some headers in plain text, and quotes them.
	if x.status >= http.StatusBadRequest && strings.HasPrefix(x.Header().Get("Content-Type"), "text/plain") {
		text, _ := x.secrets.String(string(p))
		_, err := io.WriteString(x.ResponseWriter, text)
		return len(p), err
	}
	_, err := x.ResponseWriter.Write(redactError(x.secrets, p))
	return len(p), err
}

func (x *exchange) Flush() {
	x.WriteHeader(http.StatusOK)
	x.extend()
	_ = http.NewResponseController(x.ResponseWriter).Flush() // a peer that is gone ends the context too
}

func (x *exchange) extend() {
	_ = http.NewResponseController(x.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout)) // a socket always has deadlines
}

func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

var validRequestID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w.-]{1,64}$`) })

// logged gives each request an id and one line in the log. The line names the
// route and never the path, which can hold a token.
func (g *Gateway) logged(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began := time.Now()
		x := &exchange{ResponseWriter: w, secrets: g.cfg.Secrets, requestID: r.Header.Get("X-Request-Id")}
		// The id goes upstream and into the audit trail, so it must be no secret.
		if _, secrets := g.cfg.Secrets.String(x.requestID); secrets > 0 || !validRequestID().MatchString(x.requestID) {
			x.requestID = rand.Text()
		}
		w.Header().Set("X-Request-Id", x.requestID)
		r = r.WithContext(context.WithValue(r.Context(), exchangeKey{}, x))
		next.ServeHTTP(x, r)
		g.cfg.Log.LogAttrs(r.Context(), slog.LevelInfo, "request",
			slog.String("request_id", x.requestID), slog.String("method", r.Method), slog.String("route", r.Pattern),
			slog.Int("status", x.status), slog.String("caller", x.caller), slog.Int64("duration_ms", time.Since(began).Milliseconds()))
	})
}
