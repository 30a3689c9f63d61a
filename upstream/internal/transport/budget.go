package transport

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github-backup-mcp/upstream/errcode"
)

const (
	// counterRetryAfter is how long a Counter that has failed is not used.
	counterRetryAfter = 5 * time.Second
	// sameWindow is how far two reports of one window may differ on when it ends.
	sameWindow = 5 * time.Second
	// A caller that has made heavyUse requests leaves the last probeRequests of a window to others.
	heavyUse, probeRequests = 20, 2
)

var errOverBudget = errors.New("the request budget is used up")

// A Counter takes one request from a one-minute window that replicas share,
// if fewer than ceiling are taken. It returns the window's total and time left.
type Counter func(ctx context.Context, ceiling int) (granted bool, used int, resetIn time.Duration, err error)

// A Quota is a service's own report of its rate limit.
type Quota struct {
	Limit, Remaining int
	ResetIn          time.Duration
}

// BudgetConfig describes a service's rate limit.
type BudgetConfig struct {
	PerMinute int     // our own limit; 0 obeys only the service's Quota
	Shared    Counter // nil counts requests in this process alone

	// Counts reports whether a request counts against the limit. Nil counts all.
	Counts func(uri string) bool
	// ParseQuota reads the Quota from an answer's headers. Nil means that there is none.
	ParseQuota func(http.Header) (_ Quota, ok bool)
}

// A Budget paces requests to stay within two windows: our own limit, and the
// one that the service reports, which other clients may be using too.
//
// Requests may come in a burst, but part of each window is reserved, and
// released as the minute passes. The more a caller has used, the more is
// reserved for others, so a scan or a greedy caller slows down first. A probe
// may use all of the reserve, so that a busy gateway can still tell its health.
type Budget struct {
	cfg BudgetConfig

	mu               sync.Mutex
	own, reported    window
	usedBy           map[string]int // requests in our own window, by caller
	usedBefore       map[string]int // usedBy of the window before
	inFlight         int            // counted in own, but not yet in reported
	blockedUntil     time.Time      // by a 429
	skipCounterUntil time.Time      // after the shared Counter has failed
}

// NewBudget returns a Budget for one service.
func NewBudget(cfg BudgetConfig) *Budget {
	return &Budget{cfg: cfg, own: window{limit: cfg.PerMinute}, usedBy: map[string]int{}}
}

// withBudget takes each attempt from the budget, and waits for it if there is time.
func withBudget(cfg *Config, next handler) handler {
	b := cfg.Budget
	if b == nil {
		return next
	}
	return func(ctx context.Context, r Request) (resp *Response, _ *Error) {
		if b.cfg.Counts != nil && !b.cfg.Counts(r.URI) {
			return next(ctx, r)
		}
		for {
			wait := b.acquire(ctx, CallOf(ctx).Caller, r)
			if wait == 0 {
				break
			}
			if r.LowPriority || r.Probe || !r.canWait(wait) {
				return nil, &Error{Code: errcode.RateLimited, RetryAfter: wait, permanent: true, cause: errOverBudget,
					Message: "the gateway has used this minute's requests to " + cfg.Name + "; wait, then try again"}
			}
			if !sleep(ctx, wait) {
				return nil, cfg.contextError(ctx)
			}
		}
		defer func() { b.release(resp) }()
		return next(ctx, r)
	}
}

// acquire counts a request and returns 0, after which the caller must call
// release. Or it returns how long to wait before asking again.
func (b *Budget) acquire(ctx context.Context, caller string, request Request) time.Duration {
	b.mu.Lock()
	now := time.Now()
	if !now.Before(b.own.ends) {
		if b.usedBefore = b.usedBy; now.Sub(b.own.ends) > time.Minute {
			b.usedBefore = nil
		}
		b.own, b.usedBy = b.own.at(now), map[string]int{}
	}
	r := b.reserveFor(caller, request)
	wait, ceiling := b.wait(now, r), b.own.ceiling(now, r)
	if wait == 0 {
		b.count(caller, 1)
	}
	useCounter := b.cfg.Shared != nil && b.own.limit != 0 && !now.Before(b.skipCounterUntil)
	b.mu.Unlock()
	if wait > 0 || !useCounter {
		return wait
	}
	return b.acquireShared(ctx, caller, r, ceiling)
}

// reserveFor returns what the request must leave to others. The caller holds b.mu.
func (b *Budget) reserveFor(caller string, request Request) (r reserve) {
	if request.Probe {
		return r
	}
	// Alone, a caller may take four fifths of a window at once, and beside others a third.
	r.requests = float64(b.usedBy[caller]) / 4
	if hasOther(b.usedBy, caller) || hasOther(b.usedBefore, caller) {
		r.requests = float64(b.usedBy[caller]) * 2
	}
	if b.usedBy[caller] >= heavyUse {
		r.fixed = probeRequests
	}
	if request.LowPriority {
		// The more callers there are, the more ordinary requests may yet come.
		r.share = 0.1 * float64(min(max(len(b.usedBy), 1), 5))
	}
	return r
}

func hasOther(usedBy map[string]int, caller string) bool {
	_, own := usedBy[caller]
	return len(usedBy) > 1 || len(usedBy) == 1 && !own
}

// acquireShared asks the shared Counter to confirm a request that acquire has counted.
func (b *Budget) acquireShared(ctx context.Context, caller string, r reserve, ceiling int) time.Duration {
	returned := false
	defer func() {
		if !returned { // the Counter panicked, so our caller will not call release
			b.release(nil)
		}
	}()
	granted, used, resetIn, err := b.cfg.Shared(ctx, ceiling)
	returned = true

	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if err != nil {
		if ctx.Err() == nil {
			b.skipCounterUntil = now.Add(counterRetryAfter)
		}
		return 0 // this replica's own count still applies
	}
	if !granted {
		b.count(caller, -1)
	}
	b.own.used, b.own.ends = used, now.Add(resetIn)
	if granted {
		return 0
	}
	return max(b.own.wait(now, r), minWait)
}

// release ends a request that acquire counted, and learns from its answer, if any.
func (b *Budget) release(resp *Response) {
	var quota Quota
	var hasQuota bool
	if resp != nil && b.cfg.ParseQuota != nil {
		quota, hasQuota = b.cfg.ParseQuota(resp.Header)
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.inFlight--
	if resp != nil && resp.Status == http.StatusTooManyRequests {
		b.blockedUntil = now.Add(min(RetryAfter(resp.Header), time.Minute))
	}
	if !hasQuota {
		b.reported.used++ // the service may have counted it all the same
		return
	}
	reported := window{limit: quota.Limit, used: quota.Limit - quota.Remaining, ends: now.Add(quota.ResetIn)}
	endsLater := reported.ends.Sub(b.reported.ends)
	switch {
	case endsLater > sameWindow || !now.Before(b.reported.ends):
		b.reported = reported
	case endsLater > -sameWindow: // answers can overtake each other
		b.reported.used = max(b.reported.used, reported.used)
	}
}

// count adds n requests by caller. The caller of count holds b.mu.
func (b *Budget) count(caller string, n int) {
	b.own.used += n
	b.usedBy[caller] += n
	b.inFlight += n
}

// windows returns both windows as they stand. The caller holds b.mu.
func (b *Budget) windows(now time.Time) (own, reported window) {
	reported = b.reported.at(now)
	reported.used += b.inFlight
	return b.own.at(now), reported
}

// wait returns how long until a request may go. The caller holds b.mu.
func (b *Budget) wait(now time.Time, r reserve) time.Duration {
	own, reported := b.windows(now)
	return max(b.blockedUntil.Sub(now), own.wait(now, r), reported.wait(now, r))
}

// low reports whether requests are being used faster than the minute passes.
// A nil Budget is never low.
func (b *Budget) low() bool {
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.wait(time.Now(), reserve{share: 0.55}) > 0
}

// Left returns how many requests this minute still allows, if there is a limit.
func (b *Budget) Left() (n int, limited bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if now.Before(b.blockedUntil) {
		return 0, true
	}
	own, reported := b.windows(now)
	for _, w := range []window{own, reported} {
		if left := max(w.limit-w.used, 0); w.limit > 0 && (!limited || left < n) {
			n, limited = left, true
		}
	}
	return n, limited
}
