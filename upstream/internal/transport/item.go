package transport

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	firstItemBackoff = 10 * time.Second
	maxItemBackoff   = 5 * time.Minute
	maxBrokenItems   = 1024
)

// An Item is one record of a service, such as a run.
type Item struct {
	Name string // for messages, such as "run 7"
	// CheckURI is a cheap GET that works whenever the service as a whole does.
	CheckURI string
}

// withItemBackoff tells a broken item from a broken service. If a request for
// an Item fails and its CheckURI does not, the service is not blamed, and the
// item is not requested again for a time that doubles with each failure.
func withItemBackoff(cfg *Config, next handler) handler {
	broken := brokenItems{byURI: map[string]brokenItem{}}
	return func(ctx context.Context, r Request) (*Response, *Error) {
		if r.Item == nil {
			return next(ctx, r)
		}
		last, failedBefore := broken.get(r.URI)
		if wait := time.Until(last.retryAt); wait > 0 {
			last.err.RetryAfter = wait
			return nil, &last.err
		}
		r.noRetry = r.noRetry || failedBefore
		resp, e := next(ctx, r)
		if e == nil {
			broken.remove(r.URI)
			return resp, nil
		}
		// After a timeout there is no time for the check, and Retry-After forbids it.
		if !e.serviceFault || ctx.Err() != nil || e.RetryAfter > 0 {
			return resp, e
		}

		check := Request{URI: r.Item.CheckURI, Header: r.Header, LowPriority: r.LowPriority, noRetry: true, waitUntil: r.waitUntil}
		if _, failure := next(ctx, check); failure != nil && failure.serviceFault {
			return resp, e
		}
		e.serviceFault = false
		e.RetryAfter = min(max(2*last.backoff, firstItemBackoff), maxItemBackoff)
		e.Message = fmt.Sprintf("%s cannot be read, and the gateway will wait before it asks for it again: %s", r.Item.Name, e.Message)
		cfg.Log.Warn("backing off from a broken item", "service", cfg.ID, "item", r.Item.Name, "wait", e.RetryAfter.String())
		broken.put(r.URI, brokenItem{err: *e, backoff: e.RetryAfter, retryAt: time.Now().Add(e.RetryAfter)})
		return resp, e
	}
}

// brokenItems holds the last failure of up to maxBrokenItems items.
type brokenItems struct {
	mu    sync.Mutex
	byURI map[string]brokenItem
}

type brokenItem struct {
	err     Error
	backoff time.Duration
	retryAt time.Time
}

func (b *brokenItems) get(uri string) (brokenItem, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	item, ok := b.byURI[uri]
	return item, ok
}

func (b *brokenItems) remove(uri string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.byURI, uri)
}

// put adds an item. If that is one too many, it drops the one whose backoff ends first.
func (b *brokenItems) put(uri string, item brokenItem) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.byURI[uri] = item
	if len(b.byURI) <= maxBrokenItems {
		return
	}
	for otherURI, other := range b.byURI {
		if other.retryAt.Before(item.retryAt) {
			uri, item = otherURI, other
		}
	}
	delete(b.byURI, uri)
}
