package gateway

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const (
	readHeaderTimeout = 10 * time.Second
	readTimeout       = 30 * time.Second
	writeTimeout      = 30 * time.Second // for each write, so that a stream can last
	shutdownGrace     = 25 * time.Second // a write's deadline and bookkeeping fit in it
)

// HTTP configures the network transports.
type HTTP struct {
	SSE        bool   // also serve the legacy /sse and /message
	Token      string // MCP_AUTH_TOKEN, or ""
	TokenInURL bool   // also serve /mcp/t/TOKEN

	AllowedHosts   []string // names, with a port or for any
	AllowedOrigins []string // scheme://host[:port]

	OIDCIssuer, OIDCAudience string         // both or neither: accept this provider's access tokens
	RootCAs                  *x509.CertPool // for reaching the provider; nil means the system's
}

// Serve answers on l until ctx ends, and then lets the calls under way finish.
func (g *Gateway) Serve(ctx context.Context, l net.Listener, cfg HTTP) error {
	if g.pageURL == "" {
		g.pageURL = LocalURL(l) + "/approvals"
	}
	streams, endStreams := context.WithCancel(context.Background())
	defer endStreams()
	srv := &http.Server{
		Handler:           g.logged(g.routes(streams, cfg)),
		ReadHeaderTimeout: readHeaderTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          slog.NewLogLogger(g.cfg.Log.Handler(), slog.LevelWarn),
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
		// An event stream never ends by itself, and may yet have answers to carry.
		g.drain(grace)
		time.AfterFunc(200*time.Millisecond, endStreams)
	}()
	err := srv.Shutdown(grace)
	g.drain(grace)
	if errors.Is(err, context.DeadlineExceeded) {
		return srv.Close()
	}
	return err
}

// LocalURL returns the URL by which this host reaches l.
func LocalURL(l net.Listener) string {
	host, port, _ := net.SplitHostPort(l.Addr().String())
	if net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	return "http://" + net.JoinHostPort(host, port)
}

func (g *Gateway) routes(streams context.Context, cfg HTTP) http.Handler {
	door := g.newDoor(cfg)
	mux := http.NewServeMux()
	route := func(pattern string, h http.Handler) { mux.Handle(pattern, door.sameSite(h)) }

	streamable := door.authenticated(g.streamable(streams))
	paths := []string{"/mcp", "/mcp/{$}", "/rpc"}
	if cfg.TokenInURL {
		paths = append(paths, "/mcp/t/{token}", "/mcp/t/{token}/{$}")
	}
	for _, path := range paths {
		route(path, streamable)
	}
	route("POST /{$}", streamable)
	if cfg.SSE {
		events, messages := g.sse(streams)
		route("/sse", door.authenticated(events))
		route("/message", door.authenticated(messages))
	}
	route("GET /metrics", door.authenticated(http.HandlerFunc(g.serveMetrics)))
	for pattern, h := range door.approvalPage() {
		route(pattern, h)
	}
	if door.provider != nil {
		for _, pattern := range door.resource.Routes() {
			route(pattern, door.resource)
		}
	}

	// A health check comes by whatever address its prober knows.
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, []byte(`{"status":"ok"}`))
	})
	// Clients probe for OAuth metadata, and choke on a 404 that is not JSON.
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		writeError(w, http.StatusNotFound, "not_found", "Nothing is here. MCP is served at POST /mcp, and the approval page at /approvals.")
	})
	return mux
}

// writeError answers in the shape of an OAuth error, which clients know to show.
func writeError(w http.ResponseWriter, status int, code, description string) {
	doc, _ := json.Marshal(map[string]string{"error": code, "error_description": description}) // strings always encode
	writeJSON(w, status, doc)
}

func writeJSON(w http.ResponseWriter, status int, doc []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	w.Write(doc)
}
