package mcpserver

import (
	"bytes"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github-backup-mcp/gateway/internal/httpserver"
	"github-backup-mcp/gateway/internal/pipeline"
	"github-backup-mcp/policy"
)

// Streamable is the Streamable HTTP transport. It keeps no sessions, so any
// replica can answer any request.
type Streamable struct {
	server    *Server
	transport *server.StreamableHTTPServer
	streams   context.Context
	running   runningRequests
}

// Streamable returns the transport. Its subscriptions end when streams does.
func (s *Server) Streamable(streams context.Context) *Streamable {
	return &Streamable{
		server: s, streams: streams,
		running: runningRequests{cancels: map[requestKey][]*context.CancelFunc{}},
		transport: server.NewStreamableHTTPServer(s.mcp,
			server.WithStateLess(true),
			server.WithDisableStreaming(true), // or one legacy GET would make all legacy callers share a session
			server.WithStreamableHTTPLogger(s.log)),
	}
}

// Serve answers a request from an authenticated caller.
func (t *Streamable) Serve(w http.ResponseWriter, r *http.Request, caller policy.Caller) {
	body, ok := t.server.readBody(w, r)
	if !ok {
		return
	}
	r.Header.Del(server.HeaderKeySessionID) // we issue none, and a made-up one could match another caller's
	from := senderOf(w, r, caller)
	if !isBatch(body) {
		resp := t.server.newResponse(w, r)
		// Being ready to stream costs time in mcp-go, and few requests need it.
		resp.canStream = (isSubscription(r) || bytes.Contains(body, []byte("progressToken"))) && acceptsEvents(r)
		t.handle(resp, r, from, body)
		return
	}

	clean := func(message []byte) []byte { return cleanMessage(t.server.secrets, message, isModern(r)) }
	answers, err := answerBatch(body, clean, func(message []byte) []byte {
		answer := &bodyRecorder{header: http.Header{}}
		t.handle(t.server.newResponse(answer, r), r, from, message)
		return answer.Bytes()
	})
	switch {
	case err != nil:
		t.server.refuse(w, r, http.StatusBadRequest, err.Error())
	case answers == nil:
		w.WriteHeader(http.StatusAccepted)
	default:
		httpserver.WriteJSON(w, http.StatusOK, answers)
	}
}

// handle answers one message.
func (t *Streamable) handle(resp *response, r *http.Request, from pipeline.Sender, message []byte) {
	defer resp.finish()
	if id, ok := parseCancellation(message); ok {
		t.running.cancel(requestKey{from.Caller.ID, id.String()})
		resp.WriteHeader(http.StatusAccepted)
		return
	}

	ctx := r.Context()
	if isSubscription(r) {
		var cancel context.CancelFunc
		ctx, cancel = untilDone(ctx, t.streams)
		defer cancel()
	}
	ctx = withPeer(ctx, &peer{
		sender: from, response: resp,
		onRequest: func(_ context.Context, id any) { resp.requestID = id },
		workContext: func(context.Context) (context.Context, context.CancelFunc) {
			if resp.modern { // such a client cancels by closing the connection
				return r.Context(), func() {}
			}
			return t.running.start(r.Context(), requestKey{from.Caller.ID, mcp.NewRequestId(resp.requestID).String()})
		},
	})
	t.transport.Handle(resp, &server.HTTPRequest{Method: r.Method, URL: r.URL, Header: r.Header, Body: message, Context: ctx})
}

func senderOf(w http.ResponseWriter, r *http.Request, caller policy.Caller) pipeline.Sender {
	return pipeline.Sender{Caller: caller, RequestID: httpserver.RequestID(w), Traceparent: r.Header.Get("Traceparent")}
}

// untilDone returns a copy of ctx that also ends when other does.
func untilDone(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(other, cancel)
	return ctx, func() { stop(); cancel() }
}

// readBody returns the body of a POST. If it refuses the request, it answers
// with the reason and reports false.
func (s *Server) readBody(w http.ResponseWriter, r *http.Request) ([]byte, bool) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		httpserver.WriteError(w, http.StatusMethodNotAllowed, "method_not_allowed", "This endpoint keeps no session and no stream open. Send each message in a POST.")
		return nil, false
	}
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
		s.refuse(w, r, http.StatusUnsupportedMediaType, "send the header Content-Type: application/json")
		return nil, false
	}
	if r.ContentLength > maxMessageBytes {
		s.refuse(w, r, http.StatusRequestEntityTooLarge, errTooLarge.Error())
		return nil, false
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessageBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		s.refuse(w, r, http.StatusRequestEntityTooLarge, errTooLarge.Error())
		return nil, false
	}
	if err != nil {
		s.refuse(w, r, http.StatusRequestTimeout, "the request's body did not arrive whole within "+httpserver.ReadTimeout.String())
		return nil, false
	}
	if err := checkLimits(body); err != nil {
		s.refuse(w, r, http.StatusBadRequest, err.Error())
		return nil, false
	}
	return body, true
}

// refuse answers with a JSON-RPC error a request whose id has not been read.
func (s *Server) refuse(w http.ResponseWriter, r *http.Request, status int, why string) {
	resp := s.newResponse(w, r)
	httpserver.WriteJSON(resp, status, invalidRequest(why))
	resp.finish()
}

func isModern(r *http.Request) bool {
	return mcp.IsModernProtocol(r.Header.Get(mcp.HeaderProtocolVersion))
}

func isSubscription(r *http.Request) bool {
	return r.Header.Get("Mcp-Method") == string(mcp.MethodSubscriptionsListen)
}

// acceptsEvents reports whether the answer may be an event stream. Any other
// client gets plain JSON, never a 406.
func acceptsEvents(r *http.Request) bool {
	return strings.Contains(strings.Join(r.Header.Values("Accept"), ","), "text/event-stream")
}

// bodyRecorder collects the answer to one message of a batch.
type bodyRecorder struct {
	bytes.Buffer
	header http.Header
}

func (b *bodyRecorder) Header() http.Header { return b.header }
func (*bodyRecorder) WriteHeader(int)       {}
