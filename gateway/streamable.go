package gateway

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
)

// streamable serves Streamable HTTP without sessions, so any replica can answer.
func (g *Gateway) streamable(streams context.Context) http.Handler {
	// With streaming on, a legacy GET would make all legacy callers share one session.
	transport := server.NewStreamableHTTPServer(g.mcp, server.WithStateLess(true), server.WithDisableStreaming(true), server.WithStreamableHTTPLogger(g.cfg.Log))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, ok := readMessage(w, r)
		if !ok {
			return
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		listens := r.Header.Get("Mcp-Method") == string(mcp.MethodSubscriptionsListen)
		if listens {
			defer context.AfterFunc(streams, cancel)()
		}
		// Without a session the library knows a call by its JSON-RPC id alone,
		// so anyone could cancel anyone's. Only a closed connection cancels here.
		p := ctx.Value(peerKey{}).(*peer)
		p.attend = func(message context.Context) (context.Context, context.CancelFunc) { return detach(message, ctx) }
		r.Header.Del(server.HeaderKeySessionID) // we issue none, and a made-up one could collide with another caller's
		handle := func(w server.HTTPResponseWriter, message []byte) {
			p.parcel = &parcel{HTTPResponseWriter: w}
			transport.Handle(p.parcel, &server.HTTPRequest{Method: r.Method, URL: r.URL, Header: r.Header, Body: message, Context: ctx})
		}
		if !isBatch(body) {
			// The library pays for being ready to stream, which few requests need.
			notifies := listens || bytes.Contains(body, []byte("progressToken"))
			handle(stream{exchangeOf(r), notifies && acceptsEvents(r)}, body)
			return
		}
		doc, ok := g.answerBatch(body, func(message []byte) []byte {
			one := &buffered{header: http.Header{}}
			handle(one, message)
			return one.Bytes()
		})
		switch {
		case !ok:
			writeJSON(w, http.StatusBadRequest, doc)
		case doc == nil:
			w.WriteHeader(http.StatusAccepted)
		default:
			writeJSON(w, http.StatusOK, doc)
		}
	})
}

// readMessage returns the body of a POST, or answers why it is refused.
func readMessage(w http.ResponseWriter, r *http.Request) (body []byte, ok bool) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		writeError(w, http.StatusMethodNotAllowed, "method_not_allowed", "This endpoint keeps no session and no stream open. Send each message in a POST.")
		return nil, false
	}
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
		writeJSON(w, http.StatusUnsupportedMediaType, invalidRequest("send the header Content-Type: application/json"))
		return nil, false
	}
	var err error = &http.MaxBytesError{}
	if r.ContentLength <= maxMessageBytes {
		body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessageBytes))
	}
	_, large := errors.AsType[*http.MaxBytesError](err)
	switch why := vet(body); {
	case large:
		writeJSON(w, http.StatusRequestEntityTooLarge, invalidRequest(tooLarge))
	case err != nil:
		writeJSON(w, http.StatusRequestTimeout, invalidRequest("the request's body did not arrive whole within "+readTimeout.String()))
	case why != "":
		writeJSON(w, http.StatusBadRequest, invalidRequest(why))
	default:
		return body, true
	}
	return nil, false
}

// acceptsEvents reports whether progress may turn the answer into an event
// stream. Any other client gets plain JSON, never a 406.
func acceptsEvents(r *http.Request) bool {
	return strings.Contains(strings.Join(r.Header.Values("Accept"), ","), "text/event-stream")
}

// stream is the library's view of a connection.
type stream struct {
	*exchange
	events bool
}

func (s stream) CanStream() bool { return s.events }

// buffered collects the answer to one message of a batch.
type buffered struct {
	bytes.Buffer
	header http.Header
}

func (b *buffered) Header() http.Header { return b.header }
func (*buffered) WriteHeader(int)       {}
func (*buffered) Flush()                {}
func (*buffered) CanStream() bool       { return false }
