package transport

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github-backup-mcp/upstream/errcode"
)

// coalescer lets concurrent callers of one read share a request. Unlike
// singleflight, it cancels the request when the last caller has left.
type coalescer struct {
	log *slog.Logger

	mu    sync.Mutex
	reads map[cacheKey]*sharedRead
}

// sharedRead is a request in progress, and the callers who wait for it.
type sharedRead struct {
	result      *entry // complete once done is closed
	done        chan struct{}
	lowPriority bool
	waiters     int
	cancel      context.CancelCauseFunc
}

// join returns the read of key that is in progress, if it began at or after
// notBefore. Otherwise it starts fetch in a goroutine, which outlives ctx.
// A caller that stops waiting must call leave, or the request runs to its end.
func (c *coalescer) join(ctx context.Context, key cacheKey, notBefore time.Time, lowPriority bool, fetch func(context.Context, *entry)) (_ *sharedRead, joined bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	read := c.reads[key]
	// A low-priority request gives up early, so other callers cannot rely on it.
	if read != nil && !read.result.readAt.Before(notBefore) && (lowPriority || !read.lowPriority) {
		read.waiters++
		return read, true
	}
	read = &sharedRead{result: &entry{key: key, readAt: time.Now()}, done: make(chan struct{}), lowPriority: lowPriority, waiters: 1}
	ctx, read.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	if c.reads == nil {
		c.reads = map[cacheKey]*sharedRead{}
	}
	c.reads[key] = read
	go c.run(ctx, read, fetch)
	return read, false
}

func (c *coalescer) run(ctx context.Context, read *sharedRead, fetch func(context.Context, *entry)) {
	defer func() {
		// No caller can recover a panic in this goroutine, so it would end the process.
		if p := recover(); p != nil {
			c.log.Error("panic in an upstream read", "request_id", CallOf(ctx).RequestID, "panic", fmt.Sprint(p), "stack", string(debug.Stack()))
			read.result.value = nil
			read.result.err = &Error{Code: errcode.Internal, Message: "the gateway failed; its log has the cause, so tell the operator"}
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.end(read, nil)
		close(read.done)
	}()
	fetch(ctx, read.result)
}

// leave stops waiting for read. If nobody else waits, it cancels the request with cause.
func (c *coalescer) leave(read *sharedRead, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	read.waiters--
	if read.waiters == 0 {
		c.end(read, cause)
	}
}

// end cancels read and lets nobody else join it. The caller holds c.mu.
func (c *coalescer) end(read *sharedRead, cause error) {
	read.cancel(cause)
	if c.reads[read.result.key] == read {
		delete(c.reads, read.result.key)
	}
}
