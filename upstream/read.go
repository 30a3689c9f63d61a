package upstream

import (
	"context"
	"errors"
	"time"
)

const (
	// stretchedTTL is how long a changing answer is reused while the budget
	// is low, and how long a missing route is believed.
	stretchedTTL = time.Minute
	// patience is how long a caller with a stale answer at hand waits for a fresh one.
	patience = 5 * time.Second
)

// query is a read and its terms with the cache.
type query[T any] struct {
	request

	live      bool      // about this moment: never stale, and reused only to save a low budget, within the TTL
	notBefore time.Time // an answer read earlier will not do

	// keep, if set, returns how long a value holds if it can no longer change.
	keep func(*T) time.Duration
	// fetch, if set, stands in for service.do.
	fetch func(ctx context.Context, r request, into any) (int, error)
}

// read answers q, and tells the context's Call how fresh the answer is.
func read[T any](ctx context.Context, s *service, q query[T]) (*T, error) {
	value, at, stale, err := lookup(ctx, s, q)
	if err == nil {
		CallOf(ctx).Used(at, stale)
	}
	return value, err
}

// lookup answers q from the cache, else from the service, else, if that fails
// for a passing reason, with an old answer and the failure as stale.
func lookup[T any](ctx context.Context, s *service, q query[T]) (value *T, at time.Time, stale *Error, err error) {
	key := s.audience + q.uri + string(q.body)
	old, outdated := s.cache.get(key)
	if old != nil && old.at.Before(q.notBefore) {
		old = nil
	}
	if old != nil && s.reusable(old, outdated, q.live) {
		s.hits.Add(1)
		value, _ = old.value.(*T)
		return value, old.at, nil, old.err
	}

	// canStandIn reports whether the old answer may still be served after a wait.
	canStandIn := func(wait time.Duration) bool {
		return old != nil && old.err == nil && !q.live && time.Since(old.at)+wait <= s.cache.maxStale
	}
	var impatient <-chan time.Time
	if canStandIn(patience) {
		q.spare, impatient = true, time.After(patience)
	}
	fresh := await(ctx, s, key, q, impatient)
	if e, ok := errors.AsType[*Error](fresh.err); ok && e.passing() && canStandIn(0) {
		s.stales.Add(1)
		return old.value.(*T), old.at, e, nil
	}
	value, _ = fresh.value.(*T)
	return value, fresh.at, nil, fresh.err
}

// await asks the service, or waits for another caller who is asking the same.
func await[T any](ctx context.Context, s *service, key string, q query[T], impatient <-chan time.Time) *entry {
	q.waitUntil, _ = ctx.Deadline()
	if q.fetch == nil {
		q.fetch = s.do
	}
	fill := func(ctx context.Context, e *entry) {
		fresh := new(T)
		if e.size, e.err = q.fetch(ctx, q.request, fresh); e.err == nil {
			if e.value = fresh; q.keep != nil {
				e.keep = q.keep(fresh)
			}
		}
	}
	for ctx.Err() == nil {
		f, joined := s.cache.join(ctx, key, q.notBefore, q.spare, fill)
		if joined {
			s.joined.Add(1)
		} else {
			s.misses.Add(1)
		}
		select {
		case <-f.done:
			// The other caller may have had less time, or used up its share.
			if overBudget := CodeOf(f.err) == RateLimited && statusOf(f.err) == 0; !joined || !overBudget {
				return f.entry
			}
		case <-ctx.Done():
			s.cache.leave(f, context.Cause(ctx))
		case <-impatient: // the flight goes on, for the next caller
			return &entry{err: &Error{Code: Timeout, fault: true, Message: s.name + " is slow to answer"}}
		}
	}
	return &entry{err: s.unreachable(ctx, ctx.Err())}
}

// reusable reports whether e may be served without asking the service.
func (s *service) reusable(e *entry, outdated, live bool) bool {
	age := time.Since(e.at)
	switch {
	case age < e.keep, age < stretchedTTL && CodeOf(e.err) == Unsupported:
		return true
	case outdated:
		return false
	case age < s.cache.ttl && !live:
		return true
	case e.err != nil, e.at.UnixNano() <= s.lastFault.Load():
		// A refusal carries no age, and a failing service must not pass for a busy one.
		return false
	}
	limit := s.cache.ttl
	if !live {
		limit = max(limit, min(stretchedTTL, s.cache.maxStale))
	}
	return age < limit && s.budget.low()
}
