// Package httpserver is the HTTP plumbing that all of the gateway's routes
// share: timeouts, graceful shutdown, request ids, the request log, and errors
// as JSON.
package httpserver

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github-backup-mcp/redact"
)

// ReadTimeout is the time in which a request must arrive whole.
const ReadTimeout = 30 * time.Second

const (
	readHeaderTimeout = 10 * time.Second
	writeTimeout      = 30 * time.Second // for each write, so that a stream can stay open
	shutdownGrace     = 25 * time.Second // enough to send a write and to store its outcome
	lastAnswersDelay  = 200 * time.Millisecond
)

// A Server serves Handler until it is told to stop. Every field is required.
type Server struct {
	Handler http.Handler
	Secrets *redact.Redactor
	Log     *slog.Logger

	// WaitForWork returns when no work is in progress, or when ctx ends.
	WaitForWork func(ctx context.Context)
	// CloseStreams ends the event streams, which never end by themselves.
	CloseStreams func()
}

// Serve answers on l until ctx ends, and then lets the work in progress finish.
func (s Server) Serve(ctx context.Context, l net.Listener) error {
	srv := &http.Server{
		Handler:           http.HandlerFunc(s.serveAndLog),
		ReadHeaderTimeout: readHeaderTimeout,
		ReadTimeout:       ReadTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- srv.Serve(l) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	go func() {
		// The streams close last, because they may still have answers to carry.
		s.WaitForWork(grace)
		time.AfterFunc(lastAnswersDelay, s.CloseStreams)
	}()
	err := srv.Shutdown(grace)
	s.WaitForWork(grace)
	if errors.Is(err, context.DeadlineExceeded) {
		return srv.Close()
	}
	return err
}

// WriteError answers in the shape of an OAuth error, which clients know how to show.
func WriteError(w http.ResponseWriter, status int, code, description string) {
	doc, _ := json.Marshal(map[string]string{"error": code, "error_description": description}) // strings always encode
	WriteJSON(w, status, doc)
}

// WriteJSON answers with doc.
func WriteJSON(w http.ResponseWriter, status int, doc []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	w.Write(doc)
}
