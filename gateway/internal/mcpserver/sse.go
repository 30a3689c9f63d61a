package mcpserver

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/server"

	"github-backup-mcp/gateway/internal/httpserver"
	"github-backup-mcp/policy"
)

// SSE is the HTTP+SSE transport of revision 2024-11-05.
type SSE struct {
	server    *Server
	transport *server.SSEServer
	streams   context.Context
	// owners maps a session's id to the id of the caller that opened it. mcp-go
	// would let anyone post to a session, although its id travels in URLs.
	owners sync.Map
}

// SSE returns the transport. Its streams end when streams does. The path of
// publicURL, if it has one, is the prefix under which a proxy serves the gateway.
func (s *Server) SSE(streams context.Context, publicURL string) *SSE {
	t := &SSE{server: s, streams: streams}
	public, _ := url.Parse(publicURL) // checked at start-up
	t.transport = server.NewSSEServer(s.mcp,
		server.WithStaticBasePath(public.Path),
		server.WithUseFullURLForMessageEndpoint(false),
		server.WithSSEDisableLocalhostProtection(true), // package auth checks the host
		server.WithKeepAliveInterval(25*time.Second),
		server.WithSessionIDGenerator(t.newSessionID))
	return t
}

func (t *SSE) newSessionID(ctx context.Context, _ *http.Request) (string, error) {
	id := rand.Text()
	t.owners.Store(id, peerOf(ctx).sender.Caller.ID)
	context.AfterFunc(ctx, func() { t.owners.Delete(id) })
	return id, nil
}

// ServeEvents opens a session for an authenticated caller, and streams its answers.
func (t *SSE) ServeEvents(w http.ResponseWriter, r *http.Request, caller policy.Caller) {
	ctx, cancel := untilDone(r.Context(), t.streams)
	defer cancel()
	t.serve(t.transport.SSEHandler(), w, r.WithContext(ctx), caller)
}

// ServeMessage takes a message for one of the caller's own sessions.
func (t *SSE) ServeMessage(w http.ResponseWriter, r *http.Request, caller policy.Caller) {
	if owner, _ := t.owners.Load(r.URL.Query().Get("sessionId")); owner != caller.ID {
		httpserver.WriteError(w, http.StatusNotFound, "unknown_session", "You have no open stream with this sessionId. Open GET /sse again.")
		return
	}
	if body, ok := t.server.readBody(w, r); ok {
		r.Body = io.NopCloser(bytes.NewReader(body))
		t.serve(t.transport.MessageHandler(), w, r, caller)
	}
}

func (t *SSE) serve(h http.Handler, w http.ResponseWriter, r *http.Request, caller policy.Caller) {
	resp := t.server.newResponse(w, r)
	defer resp.finish()
	h.ServeHTTP(resp, r.WithContext(withPeer(r.Context(), &peer{sender: senderOf(w, r, caller)})))
}
