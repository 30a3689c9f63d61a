package upstream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/sony/gobreaker/v2"

	"github-backup-mcp/upstream/internal/assertion"
)

const (
	maxRetries   = 3
	firstBackoff = 200 * time.Millisecond
	tripAfter    = 5
	openFor      = 10 * time.Second
	probeTimeout = 3 * time.Second
	// fairTime is how long a service must have had before a timeout is its fault.
	fairTime = 2 * time.Second
)

// service is the resilient way to one upstream.
type service struct {
	name     string // for messages
	audience string
	setting  string // the variable that holds base
	base     string

	key            assertion.Key
	internalSecret string
	reads, writes  *http.Transport
	cache          *cache
	breaker        *gobreaker.CircuitBreaker[int]
	budget         *budget // nil for a service without a rate limit
	log            *slog.Logger

	lastFault                                       atomic.Int64 // Unix nanoseconds
	attempts, retries, hits, misses, joined, stales atomic.Uint64
}

// request is one thing to ask of a service, in however many attempts.
type request struct {
	uri    string // path and query, below the base URL
	body   []byte // nil makes it a GET
	header http.Header

	write bool // changes something: never cached, and never sent twice
	probe bool // asks how the service is now: one short attempt, whatever the breaker says
	slow  bool // may take as long as the context allows
	spare bool // can be done without: leaves a reserve of the budget, and never waits for it

	waitUntil time.Time // the latest end of a wait for the budget or Retry-After
}

func newBreaker(s *service) *gobreaker.CircuitBreaker[int] {
	return gobreaker.NewCircuitBreaker[int](gobreaker.Settings{
		Timeout:     openFor,
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= tripAfter },
		IsExcluded: func(err error) bool {
			e, ok := errors.AsType[*Error](err)
			return ok && !e.fault
		},
		OnStateChange: func(_ string, _, to gobreaker.State) {
			s.log.Warn("circuit breaker changed", "service", s.audience, "state", to.String())
		},
	})
}

// do sends r, decodes the answer into the value that into points to (unless
// it is nil), and returns the answer's size. Its errors are *Error.
func (s *service) do(ctx context.Context, r request, into any) (int, error) {
	if !r.slow {
		limit := Deadline
		if r.probe {
			limit = probeTimeout
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	if deadline, _ := ctx.Deadline(); r.waitUntil.IsZero() || !deadline.IsZero() && deadline.Before(r.waitUntil) {
		r.waitUntil = deadline
	}
	call := func() (int, error) {
		body, e := s.retry(ctx, r)
		if e == nil && into != nil {
			if err := decode(body, into); err != nil {
				e = s.malformed(err)
				e.Sent = r.write
			}
		}
		if e == nil {
			return len(body), nil
		}
		if e.fault {
			s.lastFault.Store(time.Now().UnixNano())
			s.log.Warn("upstream request failed", "service", s.audience, "request_id", CallOf(ctx).RequestID, "status", e.Status, "error", e.cause)
		}
		return 0, e
	}
	// A half-open breaker admits one call, and a slow one would hold up the rest.
	if r.probe || r.slow && s.breaker.State() == gobreaker.StateHalfOpen {
		return call()
	}
	size, err := s.breaker.Execute(call)
	if errors.Is(err, gobreaker.ErrOpenState) || errors.Is(err, gobreaker.ErrTooManyRequests) {
		return 0, &Error{Code: Unavailable, RetryAfter: openFor,
			Message: fmt.Sprintf("%s failed %d calls in a row and is being left to recover; try again shortly", s.name, tripAfter)}
	}
	return size, err
}

// retry makes attempts until one succeeds or no other is allowed.
func (s *service) retry(ctx context.Context, r request) ([]byte, *Error) {
	x := &exchange{service: s, request: r}
	method, body := http.MethodGet, any(nil)
	if r.body != nil {
		method, body = http.MethodPost, r.body
	}
	req, err := retryablehttp.NewRequestWithContext(ctx, method, s.base+r.uri, body)
	if err != nil {
		return nil, s.unreachable(ctx, err)
	}
	var wait time.Duration
	client := retryablehttp.Client{
		// The library empties the pool whenever it gives up. An exchange has
		// no CloseIdleConnections method, so the pool is out of its reach.
		HTTPClient:   &http.Client{Transport: x},
		RetryMax:     maxRetries,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
		CheckRetry: func(context.Context, *http.Response, error) (again bool, _ error) {
			wait, again = x.next()
			return again, nil
		},
		Backoff: func(_, _ time.Duration, _ int, _ *http.Response) time.Duration {
			s.retries.Add(1)
			return wait
		},
	}
	resp, err := client.Do(req)
	if err == nil {
		resp.Body.Close()
		return x.answer, nil
	}
	e := x.failure
	if e == nil || errors.Is(ctx.Err(), context.Canceled) {
		e = s.unreachable(ctx, err)
	}
	// Time that went on other requests, or on waiting for the budget, must not
	// open the breaker for everyone.
	if e.Code == Timeout && (x.began.IsZero() || time.Since(x.began) < fairTime) {
		e.fault = false
	}
	e.Sent = x.sent
	return nil, e
}

// next says whether the last attempt is followed by another, and after how long.
func (x *exchange) next() (wait time.Duration, again bool) {
	e := x.failure
	switch {
	case e == nil, e.final, e.Code == Timeout, x.sent:
		return 0, false
	case x.probe:
		return 0, errors.Is(e, errIdleConn) // which says nothing about the service
	case e.Status == http.StatusTooManyRequests:
		again = !x.spare
	case e.fault:
		again = true
	default:
		return 0, false
	}
	backoff := firstBackoff << (x.tries - 1)
	wait = e.RetryAfter + backoff/4 + rand.N(backoff/2)
	if x.canWait(wait) {
		return wait, again
	}
	if e.RetryAfter > 0 {
		e.Code = RateLimited
	}
	return 0, false
}

// canWait reports whether a wait leaves time for an attempt after it.
func (r *request) canWait(wait time.Duration) bool {
	return r.waitUntil.IsZero() || wait+time.Second < time.Until(r.waitUntil)
}

// send performs a write. If it may have arrived and no clear answer came back,
// the error is OutcomeUnknown and tells the caller to check as given.
func (s *service) send(ctx context.Context, r request, into any, check string) error {
	r.write = true
	_, err := s.do(ctx, r, into)
	e, failed := errors.AsType[*Error](err)
	if failed && !e.Sent {
		return err
	}
	s.cache.outdate()
	if failed && (e.fault || e.Status == 0) {
		e.RetryAfter = 0
		return e.reworded(OutcomeUnknown, "the request was sent to %s, but no clear answer came back, so it may or may not have taken effect. It will not be sent again. %s", s.name, check)
	}
	return err
}
