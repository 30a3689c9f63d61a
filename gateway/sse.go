package gateway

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
)

// sse serves the HTTP+SSE transport of revision 2024-11-05.
func (g *Gateway) sse(streams context.Context) (events, messages http.Handler) {
	// The library lets anyone who knows a session's id, which travels in a
	// URL, post to it. Here a session belongs to the caller that opened it.
	var owners sync.Map
	public, _ := url.Parse(g.cfg.PublicURL) // checked at start-up; its path is a proxy's prefix
	transport := server.NewSSEServer(g.mcp,
		server.WithStaticBasePath(public.Path),
		server.WithUseFullURLForMessageEndpoint(false),
		server.WithSSEDisableLocalhostProtection(true), // the door checks hosts
		server.WithKeepAliveInterval(25*time.Second),
		server.WithSessionIDGenerator(func(ctx context.Context, _ *http.Request) (string, error) {
			id := rand.Text()
			owners.Store(id, ctx.Value(peerKey{}).(*peer).ID)
			context.AfterFunc(ctx, func() { owners.Delete(id) })
			return id, nil
		}))

	events = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(streams, cancel)()
		transport.SSEHandler().ServeHTTP(w, r.WithContext(ctx))
	})
	messages = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if owner, _ := owners.Load(r.URL.Query().Get("sessionId")); owner != r.Context().Value(peerKey{}).(*peer).ID {
			writeError(w, http.StatusNotFound, "unknown_session", "You have no open stream with this sessionId. Open GET /sse again.")
			return
		}
		if body, ok := readMessage(w, r); ok {
			r.Body = io.NopCloser(bytes.NewReader(body))
			transport.MessageHandler().ServeHTTP(w, r)
		}
	})
	return events, messages
}
