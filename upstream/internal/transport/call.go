package transport

import (
	"context"
	"sync"
	"time"
)

// A Call says on whose behalf requests are made, and keeps track of how old
// their answers are. Put one in the context with [WithCall].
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

// CallOf returns the context's Call, or a new one whose caller is the gateway itself.
func CallOf(ctx context.Context) *Call {
	if c, ok := ctx.Value(callKey{}).(*Call); ok {
		return c
	}
	return &Call{Caller: "gateway"}
}

// Freshness returns when the oldest answer so far was read, or zero if there is
// none. If an old answer was served because a request failed, stale is that failure.
func (c *Call) Freshness() (oldest time.Time, stale *Error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.oldest, c.stale
}

// RecordRead notes that the call uses an answer that was read at the given
// time. If it does so because a newer request failed, stale is that failure.
func (c *Call) RecordRead(at time.Time, stale *Error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.oldest.IsZero() || at.Before(c.oldest) {
		c.oldest = at
	}
	if c.stale == nil {
		c.stale = stale
	}
}

// Fork returns a Call for the same caller and request that tracks freshness
// separately: its reads do not change what c.Freshness returns.
func (c *Call) Fork() *Call {
	return &Call{Caller: c.Caller, RequestID: c.RequestID, Traceparent: c.Traceparent}
}

// Used is the former name of RecordRead.
//
// Deprecated: Use [Call.RecordRead].
func (c *Call) Used(at time.Time, stale *Error) { c.RecordRead(at, stale) }

// Aside is the former name of Fork.
//
// Deprecated: Use [Call.Fork].
func (c *Call) Aside() *Call { return c.Fork() }
