package upstream

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// A Counter takes one request from a one-minute window that replicas share,
// if fewer than ceiling are taken. It returns the window's total and time left.
type Counter func(ctx context.Context, ceiling int) (granted bool, used int, resetIn time.Duration, err error)

const (
	// sharedRest is how long a Counter that has failed is left alone.
	sharedRest = 5 * time.Second
	// tick is added to a wait, so that it is never zero and never ends too soon.
	tick = 10 * time.Millisecond
)

// budget paces requests to the Backend. It keeps within two windows: our own
// limit, and the one that the Backend's headers report, which others share.
//
// Requests may come in a burst, but part of each window is held back, and let
// go as the minute passes. The more a caller has taken, the more is held back
// from it. So a scan or a greedy caller slows down, and the others go first.
type budget struct {
	shared Counter

	mu        sync.Mutex
	own, told window
	taken     map[string]int // by caller, in our own window
	inFlight  int            // counted in own, and not yet in told
	blocked   time.Time      // by a 429, until then
	alone     time.Time      // without shared, until then
}

// window is a fixed one-minute rate limit. With a zero limit it admits all.
type window struct {
	limit, used int
	ends        time.Time
}

// reserve is what a request must leave to others when a window has just begun.
type reserve struct{ requests, share float64 }

func newBudget(limit int, shared Counter) *budget {
	return &budget{shared: shared, own: window{limit: limit}, taken: map[string]int{}}
}

// at returns w or, if it has ended, the window that a request would begin now.
func (w window) at(now time.Time) window {
	if now.Before(w.ends) {
		return w
	}
	return window{limit: w.limit, ends: now.Add(time.Minute)}
}

func (w window) held(r reserve) float64 { return r.requests + r.share*float64(w.limit) }

// ceiling is how many requests may be used by now.
func (w window) ceiling(now time.Time, r reserve) int {
	return w.limit - int(w.held(r)*min(w.ends.Sub(now).Minutes(), 1))
}

// wait returns how long until the window admits one more request.
func (w window) wait(now time.Time, r reserve) time.Duration {
	if w.limit == 0 || w.used < w.ceiling(now, r) {
		return 0
	}
	left := w.ends.Sub(now)
	if w.used < w.limit {
		left -= time.Duration(float64(w.limit-w.used) / w.held(r) * float64(time.Minute))
	}
	return max(left, 0) + tick
}

// windows returns both windows as they stand. The caller holds b.mu.
func (b *budget) windows(now time.Time) (own, told window) {
	told = b.told.at(now)
	told.used += b.inFlight
	return b.own.at(now), told
}

// wait returns how long until a request may go. The caller holds b.mu.
func (b *budget) wait(now time.Time, r reserve) time.Duration {
	own, told := b.windows(now)
	return max(b.blocked.Sub(now), own.wait(now, r), told.wait(now, r))
}

// take returns 0 and counts a request, which settle must follow, or returns
// how long to wait before asking again.
func (b *budget) take(ctx context.Context, caller string, spare bool) time.Duration {
	b.mu.Lock()
	now := time.Now()
	if !now.Before(b.own.ends) {
		b.own = b.own.at(now)
		clear(b.taken)
	}
	r := reserve{requests: float64(b.taken[caller]) / 4}
	if spare {
		// The more callers there are, the more of their first reads may yet come.
		r.share = 0.1 * float64(min(max(len(b.taken), 1), 5))
	}
	wait, ceiling := b.wait(now, r), b.own.ceiling(now, r)
	if wait == 0 {
		b.count(caller, 1)
	}
	alone := b.shared == nil || b.own.limit == 0 || now.Before(b.alone)
	b.mu.Unlock()
	if wait > 0 || alone {
		return wait
	}

	granted, used, resetIn, err := b.shared(ctx, ceiling)
	b.mu.Lock()
	defer b.mu.Unlock()
	now = time.Now()
	if err != nil {
		if ctx.Err() == nil {
			b.alone = now.Add(sharedRest)
		}
		return 0 // reads go on without the store, on this replica's count
	}
	if !granted {
		b.count(caller, -1)
	}
	b.own.used, b.own.ends = used, now.Add(resetIn)
	if granted {
		return 0
	}
	return max(b.own.wait(now, r), tick)
}

func (b *budget) count(caller string, n int) {
	b.own.used += n
	b.taken[caller] += n
	b.inFlight += n
}

// settle ends a request that take counted, and learns from its answer, if any.
func (b *budget) settle(resp *http.Response) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.inFlight--
	if resp != nil && resp.StatusCode == http.StatusTooManyRequests {
		b.blocked = now.Add(min(retryAfter(resp.Header), time.Minute))
	}
	told, ok := toldBy(resp, now)
	switch later := told.ends.Sub(b.told.ends); {
	case !ok:
		b.told.used++ // it may have been counted all the same
	case later > 5*time.Second || !now.Before(b.told.ends):
		b.told = told
	case later > -5*time.Second: // the same window; answers can overtake each other
		b.told.used = max(b.told.used, told.used)
	}
}

// toldBy returns the window that an answer's headers report.
func toldBy(resp *http.Response, now time.Time) (_ window, ok bool) {
	if resp == nil {
		return window{}, false
	}
	ok = true
	number := func(name string) int {
		n, err := strconv.ParseUint(resp.Header.Get(name), 10, 31)
		ok = ok && err == nil
		return int(n)
	}
	limit, remaining, reset := number("X-Ratelimit-Limit"), number("X-Ratelimit-Remaining"), number("X-Ratelimit-Reset")
	// The Backend counts in whole seconds, so its window may last one more.
	return window{limit, limit - remaining, now.Add(time.Duration(min(reset, 60)+1) * time.Second)}, ok
}

// low reports whether requests are being used faster than the minute passes.
func (b *budget) low() bool {
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.wait(time.Now(), reserve{share: 0.55}) > 0
}

// left returns how many requests this minute still allows, if it is limited.
func (b *budget) left() (n int, limited bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if now.Before(b.blocked) {
		return 0, true
	}
	own, told := b.windows(now)
	for _, w := range []window{own, told} {
		if left := max(w.limit-w.used, 0); w.limit > 0 && (!limited || left < n) {
			n, limited = left, true
		}
	}
	return n, limited
}
