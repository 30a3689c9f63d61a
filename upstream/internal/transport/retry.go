package transport

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github-backup-mcp/upstream/errcode"
)

const (
	// MaxRetries is how many more attempts a request may take after its first.
	MaxRetries   = 3
	firstBackoff = 100 * time.Millisecond // doubles with each retry
)

// withRetry repeats a request while another attempt is safe, may succeed, and
// fits within the deadline.
func withRetry(cfg *Config, count *atomic.Uint64, next handler) handler {
	return func(ctx context.Context, r Request) (*Response, *Error) {
		resp, e := next(ctx, r)
		for retry := 0; e != nil && retry < MaxRetries && retryable(r, e); retry++ {
			backoff := firstBackoff << retry
			wait := e.RetryAfter + backoff/2 + rand.N(backoff)
			if !r.canWait(wait) {
				if e.RetryAfter > 0 {
					e.Code = errcode.RateLimited
				}
				break
			}
			if !sleep(ctx, wait) {
				return nil, cfg.contextError(ctx)
			}
			count.Add(1)
			previous := e
			resp, e = next(ctx, r)
			// A retry that lacks budget or time must not hide the failure that called for it.
			if e != nil && previous.serviceFault && e.inconclusive() {
				return nil, previous
			}
		}
		return resp, e
	}
}

func retryable(r Request, e *Error) bool {
	switch {
	case e.Sent, e.permanent, e.Code == errcode.Timeout:
		return false
	case r.noRetry:
		return errors.Is(e, errIdleConn) // which says nothing about the service
	case e.Code == errcode.RateLimited:
		return !r.LowPriority
	}
	return e.serviceFault
}

// sleep waits for d, and returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
