package mcpserver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
)

// A response is the writer that mcp-go is given for an HTTP request. It buffers
// what mcp-go writes until a Flush, or until finish. So it sees whole messages
// however they were written, and can clean them before they are sent.
type response struct {
	server    *Server
	w         http.ResponseWriter
	modern    bool
	canStream bool
	requestID any // the JSON-RPC id, once it is known

	mu         sync.Mutex // mcp-go writes notifications from another goroutine
	status     int
	headerSent bool
	buffered   []byte
	held       *toolResult // see splice.go
}

func (s *Server) newResponse(w http.ResponseWriter, r *http.Request) *response {
	return &response{server: s, w: w, modern: isModern(r)}
}

func (r *response) Header() http.Header { return r.w.Header() }

func (r *response) CanStream() bool { return r.canStream }

func (r *response) WriteHeader(status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status = cmp.Or(r.status, status)
}

func (r *response) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.buffered = append(r.buffered, p...)
	return len(p), nil
}

func (r *response) Flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held != nil {
		return // the buffer may hold a placeholder, and finish follows at once
	}
	r.send(r.cleaned())
	r.buffered = r.buffered[:0]
	_ = http.NewResponseController(r.w).Flush() // if the client has gone, the request's context says so
}

// hold keeps a tool's result, for finish to put in place of its placeholder.
func (r *response) hold(result toolResult) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.held = &result
}

var spliceBuffers = sync.Pool{New: func() any { return new([]byte) }}

// finish sends the rest of the response. It must be called once mcp-go has returned.
func (r *response) finish() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.buffered) == 0 && r.status == 0 {
		return // the client has gone
	}
	if r.held == nil {
		r.sendLast(r.cleaned())
		return
	}
	buffer := spliceBuffers.Get().(*[]byte)
	defer spliceBuffers.Put(buffer)
	body, ok := r.held.splice((*buffer)[:0], r.buffered)
	if ok {
		*buffer = body
	} else {
		r.server.log.Error("mcp-go wrote a tool result in an unexpected form, so the gateway encoded it again")
		body = r.encodeHeld()
	}
	r.sendLast(body)
}

// encodeHeld returns the whole answer, using nothing that mcp-go wrote.
func (r *response) encodeHeld() []byte {
	result := r.held.full()
	if r.modern {
		result.ResultType = mcp.ResultTypeComplete
	}
	message, _ := json.Marshal(mcp.NewJSONRPCResultResponse(mcp.NewRequestId(r.requestID), result)) // the result is valid JSON
	if r.isEventStream() {
		return fmt.Appendf(nil, "event: message\ndata: %s\n\n", message)
	}
	return message
}

func (r *response) isEventStream() bool { return r.Header().Get("Content-Type") == "text/event-stream" }

// cleaned returns what is buffered, ready to send.
func (r *response) cleaned() []byte {
	switch {
	case len(r.buffered) == 0:
		return nil
	case r.isEventStream():
		return cleanEvents(r.server.secrets, r.buffered, r.modern)
	default:
		return cleanMessage(r.server.secrets, r.buffered, r.modern)
	}
}

func (r *response) sendLast(body []byte) {
	// With a known length net/http does not chunk the body, which saves a system call.
	if !r.headerSent {
		r.Header().Set("Content-Length", strconv.Itoa(len(body)))
	}
	r.send(body)
}

func (r *response) send(body []byte) {
	if !r.headerSent {
		r.headerSent = true
		r.Header().Del("Access-Control-Allow-Origin") // mcp-go's SSE server allows every origin
		if r.isEventStream() {
			r.Header().Set("X-Accel-Buffering", "no") // or nginx would hold events back
		}
		r.w.WriteHeader(cmp.Or(r.status, http.StatusOK))
	}
	r.w.Write(body)
}
