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

	live      bool      // about this moment: never stale, and reused only to save a low budget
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

	r := q.request
	r.waitUntil, _ = ctx.Deadline()
	fallback := old != nil && !q.live && time.Since(old.at) <= s.cache.maxStale && CodeOf(old.err) != NotFound
	var impatient <-chan time.Time
	if fallback {
		r.spare, impatient = true, time.After(patience)
	}
	if q.fetch == nil {
		q.fetch = s.do
	}
	f, joined := s.cache.join(ctx, key, q.notBefore, r.spare, func(ctx context.Context, e *entry) {
		fresh := new(T)
		if e.size, e.err = q.fetch(ctx, r, fresh); e.err == nil {
			if e.value = fresh; q.keep != nil {
				e.keep = q.keep(fresh)
			}
		}
	})
	if joined {
		s.joined.Add(1)
	} else {
		s.misses.Add(1)
	}

	select {
	case <-f.done:
		value, _ = f.value.(*T)
		at, err = f.at, f.err
	case <-ctx.Done():
		s.cache.leave(f, context.Cause(ctx))
		err = s.unreachable(ctx, ctx.Err())
	case <-impatient: // the flight goes on, for the next caller
		err = &Error{Code: Timeout, fault: true, Message: s.name + " is slow to answer"}
	}
	if e, ok := errors.AsType[*Error](err); ok && fallback && e.passing() {
		s.stales.Add(1)
		value, _ = old.value.(*T)
		return value, old.at, e, old.err
	}
	return value, at, nil, err
}

// reusable reports whether e may be served without asking the service.
func (s *service) reusable(e *entry, outdated, live bool) bool {
	age := time.Since(e.at)
	switch {
	case age < e.keep, age < stretchedTTL && CodeOf(e.err) == Unsupported:
		return true
	case outdated, live && e.at.UnixNano() < s.lastFault.Load():
		return false
	case age < s.cache.ttl && !live:
		return true
	}
	return age < max(s.cache.ttl, min(stretchedTTL, s.cache.maxStale)) && s.budget.low()
}
