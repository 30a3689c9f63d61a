package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
)

// runningRequests lets a legacy client cancel its own request over Streamable
// HTTP. Without sessions mcp-go knows a request by its JSON-RPC id alone, and so
// would let any caller cancel any other's.
type runningRequests struct {
	mu      sync.Mutex
	cancels map[requestKey][]*context.CancelFunc
}

type requestKey struct {
	caller string
	id     string
}

// start returns the context of a request that can be cancelled until done is called.
func (r *runningRequests) start(ctx context.Context, key requestKey) (_ context.Context, done context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cancels[key] = append(r.cancels[key], &cancel)
	return ctx, func() {
		cancel()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.cancels[key] = slices.DeleteFunc(r.cancels[key], func(c *context.CancelFunc) bool { return c == &cancel })
		if len(r.cancels[key]) == 0 {
			delete(r.cancels, key)
		}
	}
}

// cancel cancels a request. Clients that share a token are one caller, and can
// use the same id at once. It is then unknown which is meant, so none is cancelled.
func (r *runningRequests) cancel(key requestKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if cancels := r.cancels[key]; len(cancels) == 1 {
		(*cancels[0])()
	}
}

// parseCancellation reports whether message is a notifications/cancelled, and
// which request it names.
func parseCancellation(message []byte) (id mcp.RequestId, ok bool) {
	// Most messages are ruled out without decoding. An escape could spell the word too.
	if !bytes.Contains(message, []byte("cancelled")) && !bytes.Contains(message, []byte(`\u`)) {
		return id, false
	}
	var notification struct {
		ID     json.RawMessage
		Method string
		Params json.RawMessage
	}
	if json.Unmarshal(message, &notification) != nil || notification.ID != nil || notification.Method != string(mcp.MethodNotificationCancelled) {
		return id, false
	}
	var params struct{ RequestID mcp.RequestId }
	_ = json.Unmarshal(notification.Params, &params) // a malformed cancellation is ignored
	return params.RequestID, true
}
