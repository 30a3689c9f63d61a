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

// A light caller is one that has made fewer requests than this in the minute.
const lightCaller = 6

// budget paces requests to the Backend. It keeps within two windows: our own
// limit, and the one that the Backend's headers report, which others share.
//
// Requests may come in a burst, but part of each window is held back from
// heavy callers and from spare requests, and is let go as the minute passes.
// So a scan or a greedy caller slows down, and the others still get through.
type budget struct {
	shared Counter

	mu        sync.Mutex
	own, told window
	taken     map[string]int // by caller, in our own window
	inFlight  int
	blocked   time.Time // by a 429, until then
}

// window is a fixed one-minute rate limit. With a zero limit it admits all.
type window struct {
	limit, used int
	ends        time.Time
}

func newBudget(limit int, shared Counter) *budget {
	return &budget{shared: shared, own: window{limit: limit}, taken: map[string]int{}}
}

// ceiling is how many requests may be used by now, if the fraction held was
// held back when the window began.
func (w window) ceiling(now time.Time, held float64) int {
	return w.limit - int(held*float64(w.limit)*min(w.ends.Sub(now).Minutes(), 1))
}

// wait returns how long until the window admits one more request.
func (w window) wait(now time.Time, held float64) time.Duration {
	if w.limit == 0 || w.used < w.ceiling(now, held) {
		return 0
	}
	left := w.ends.Sub(now)
	if w.used < w.limit {
		left -= time.Duration(float64(w.limit-w.used) / (held * float64(w.limit)) * float64(time.Minute))
	}
	return max(left, 0) + 10*time.Millisecond
}

// roll starts new windows where the old ones have ended.
func (b *budget) roll(now time.Time) {
	if !now.Before(b.own.ends) {
		b.own.used, b.own.ends = 0, now.Add(time.Minute)
		clear(b.taken)
	}
	if !now.Before(b.told.ends) {
		b.told = window{}
	}
}

// take returns 0 and counts a request, which settle must follow, or returns
// how long to wait before asking again.
func (b *budget) take(ctx context.Context, caller string, spare bool) time.Duration {
	now := time.Now()
	b.mu.Lock()
	b.roll(now)
	var held float64
	if b.taken[caller] >= lightCaller {
		held += 0.2
	}
	if spare {
		held += 0.1
	}
	wait := max(b.blocked.Sub(now), b.own.wait(now, held), b.told.wait(now, held))
	if wait == 0 {
		b.count(caller, 1)
	}
	ceiling := b.own.ceiling(now, held)
	b.mu.Unlock()
	if wait > 0 || b.shared == nil || ceiling == 0 {
		return wait
	}

	granted, used, resetIn, err := b.shared(ctx, ceiling)
	if err != nil {
		return 0 // reads go on without the store, on this replica's count
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !granted {
		b.count(caller, -1)
	}
	b.own.used, b.own.ends = used, now.Add(resetIn)
	if granted {
		return 0
	}
	return max(b.own.wait(now, held), 10*time.Millisecond)
}

func (b *budget) count(caller string, n int) {
	b.own.used += n
	b.told.used += n
	b.taken[caller] += n
	b.inFlight += n
}

// settle ends a request that take counted, and learns from its answer, if any.
func (b *budget) settle(resp *http.Response) {
	now := time.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inFlight--
	if resp == nil {
		return
	}
	if resp.StatusCode == http.StatusTooManyRequests {
		b.blocked = now.Add(min(retryAfter(resp.Header), time.Minute))
		return
	}
	var limit, remaining, reset int
	for name, n := range map[string]*int{"X-Ratelimit-Limit": &limit, "X-Ratelimit-Remaining": &remaining, "X-Ratelimit-Reset": &reset} {
		value, err := strconv.ParseUint(resp.Header.Get(name), 10, 31)
		if err != nil {
			return
		}
		*n = int(value)
	}
	// The Backend counts in whole seconds, so its window may last one more.
	told := window{limit, limit - remaining + b.inFlight, now.Add(time.Duration(min(reset, 60)+1) * time.Second)}
	switch later := told.ends.Sub(b.told.ends); {
	case later > 5*time.Second:
		b.told = told
	case later > -5*time.Second: // the same window; answers can overtake each other
		b.told.used = max(b.told.used, limit-remaining)
	}
}

// low reports whether requests are being used faster than the minute passes.
func (b *budget) low() bool {
	if b == nil {
		return false
	}
	now := time.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.roll(now)
	return b.own.wait(now, 0.55) > 0 || b.told.wait(now, 0.55) > 0 || now.Before(b.blocked)
}

// left returns how many requests this minute still allows, if it is limited.
func (b *budget) left() (n int, limited bool) {
	now := time.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.roll(now)
	if now.Before(b.blocked) {
		return 0, true
	}
	for _, w := range []window{b.own, b.told} {
		if left := max(w.limit-w.used, 0); w.limit > 0 && (!limited || left < n) {
			n, limited = left, true
		}
	}
	return n, limited
}
