package httpserver

import (
	"crypto/rand"
	"log/slog"
	"net/http"
	"regexp"
	"sync"
	"time"
)

const requestIDHeader = "X-Request-Id"

// RequestID returns the id of the request that w answers.
func RequestID(w http.ResponseWriter) string { return w.Header().Get(requestIDHeader) }

// LogCaller names the caller in the log line of the request that w answers.
// W must be the writer that the Server passed to its handler.
func LogCaller(w http.ResponseWriter, caller string) {
	if w, ok := w.(*loggingWriter); ok {
		w.caller = caller
	}
}

// serveAndLog gives a request an id and one line in the log. The line names the
// route and never the path, which can hold a token.
func (s Server) serveAndLog(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	id := s.chooseRequestID(r)
	w.Header().Set(requestIDHeader, id)
	logged := &loggingWriter{ResponseWriter: w}
	s.Handler.ServeHTTP(logged, r)
	s.Log.LogAttrs(r.Context(), slog.LevelInfo, "request",
		slog.String("request_id", id), slog.String("method", r.Method), slog.String("route", r.Pattern),
		slog.Int("status", logged.status), slog.String("caller", logged.caller), slog.Int64("duration_ms", time.Since(began).Milliseconds()))
}

var validRequestID = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[\w.-]{1,64}$`)
})

// chooseRequestID returns the client's id if it is usable, and otherwise a new one.
func (s Server) chooseRequestID(r *http.Request) string {
	id := r.Header.Get(requestIDHeader)
	if id == "" || !validRequestID().MatchString(id) {
		return rand.Text()
	}
	// The id goes upstream and into the audit trail, so it must not be a secret.
	if _, secrets := s.Secrets.String(id); secrets > 0 {
		return rand.Text()
	}
	return id
}

// loggingWriter keeps what the log line needs, and renews the write deadline
// before each write.
type loggingWriter struct {
	http.ResponseWriter
	caller string
	status int
}

func (w *loggingWriter) WriteHeader(status int) {
	if w.status == 0 {
		w.status = status
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *loggingWriter) Write(p []byte) (int, error) {
	w.prepareWrite()
	return w.ResponseWriter.Write(p)
}

func (w *loggingWriter) Flush() {
	w.prepareWrite()
	_ = http.NewResponseController(w.ResponseWriter).Flush() // if the client has gone, the request's context says so
}

func (w *loggingWriter) prepareWrite() {
	w.WriteHeader(http.StatusOK)
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout)) // every socket supports deadlines
}

func (w *loggingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
