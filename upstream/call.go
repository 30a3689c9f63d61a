package upstream

import (
	"context"
	"sync"
	"time"
)

// A Call says on whose behalf requests are made, and keeps track of how old
// the answers were. Put one in the context with [WithCall].
type Call struct {
	Caller      string
	RequestID   string
	Traceparent string

	mu     sync.Mutex
	oldest time.Time
	stale  *Error
}

type callKey struct{}

// WithCall returns a context whose requests belong to c.
func WithCall(ctx context.Context, c *Call) context.Context {
	return context.WithValue(ctx, callKey{}, c)
}

// CallOf returns the context's Call, or one that stands for the gateway itself.
func CallOf(ctx context.Context) *Call {
	if c, ok := ctx.Value(callKey{}).(*Call); ok {
		return c
	}
	return &Call{Caller: "gateway"}
}

// Freshness returns when the oldest answer used so far was read (zero if none
// was). If an old answer stood in for a fresh one, stale says why.
func (c *Call) Freshness() (oldest time.Time, stale *Error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.oldest, c.stale
}

// Used records that the call rests on an answer read at the given time, and,
// unless stale is nil, that this failure kept a fresh one away.
func (c *Call) Used(at time.Time, stale *Error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.oldest.IsZero() || at.Before(c.oldest) {
		c.oldest = at
	}
	if c.stale == nil {
		c.stale = stale
	}
}

// Aside returns a Call for the same caller and request, whose answers do not date c.
func (c *Call) Aside() *Call {
	return &Call{Caller: c.Caller, RequestID: c.RequestID, Traceparent: c.Traceparent}
}
