package github

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github-backup-mcp/upstream/errcode"
	"github-backup-mcp/upstream/internal/transport"
)

// A quota is GitHub's report of the primary rate limit. Limit is 0 if there is none.
type quota struct {
	Limit     int       `json:"limit"`
	Remaining int       `json:"remaining"`
	ResetsAt  time.Time `json:"resets_at"` // by our clock
}

func quotaOf(h http.Header) (q quota, ok bool) {
	limit, err1 := strconv.ParseUint(h.Get("X-Ratelimit-Limit"), 10, 31)
	remaining, err2 := strconv.ParseUint(h.Get("X-Ratelimit-Remaining"), 10, 31)
	reset, err3 := strconv.ParseInt(h.Get("X-Ratelimit-Reset"), 10, 48)
	resetsIn := min(time.Unix(reset, 0).Sub(serverTime(h)), time.Hour)
	return quota{int(limit), int(remaining), time.Now().Add(resetsIn)}, errors.Join(err1, err2, err3) == nil
}

// serverTime returns the time on GitHub's clock, or else on ours.
func serverTime(h http.Header) time.Time {
	if t, err := http.ParseTime(h.Get("Date")); err == nil {
		return t
	}
	return time.Now()
}

// spent reports whether one more request, with its retries, could cut into the
// tenth of the limit that is left to the token's other users.
func (q quota) spent() bool {
	return q.Limit > 0 && time.Now().Before(q.ResetsAt) && (q.Remaining-1-transport.MaxRetries)*10 < q.Limit
}

// rateLimit keeps requests within GitHub's primary and secondary rate limits.
type rateLimit struct {
	mu           sync.Mutex
	quota        quota
	blockedUntil time.Time
	backoff      time.Duration // the last wait for a secondary limit that named none
}

// admit returns an error if no request may be sent now.
func (l *rateLimit) admit() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.refusal()
}

func (l *rateLimit) refusal() error {
	until, why := l.blockedUntil, "GitHub has asked for a pause, since GITHUB_TOKEN is over a rate limit"
	if l.quota.spent() && l.quota.ResetsAt.After(until) {
		until = l.quota.ResetsAt
		why = fmt.Sprintf("GITHUB_TOKEN has %d of its %d requests an hour left, and the gateway leaves a tenth unspent", l.quota.Remaining, l.quota.Limit)
	}
	if wait := time.Until(until); wait > 0 {
		return &transport.Error{Code: errcode.RateLimited, RetryAfter: wait, Message: why + "; try again after " + until.UTC().Format(time.RFC3339)}
	}
	return nil
}

// update learns from an answer, and returns an error if that says a limit was exceeded.
func (l *rateLimit) update(resp *transport.Response) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	q, hasQuota := quotaOf(resp.Header)
	if hasQuota {
		l.quota = q
	}
	wait, usedUp := transport.RetryAfter(resp.Header), hasQuota && q.Remaining == 0
	if resp.Status != http.StatusTooManyRequests &&
		(resp.Status != http.StatusForbidden || wait == 0 && !usedUp && !strings.Contains(messageOf(resp), "rate limit")) {
		l.backoff = 0
		return nil
	}
	if wait == 0 && usedUp {
		wait = time.Until(q.ResetsAt)
	}
	if wait <= 0 {
		l.backoff = cmp.Or(2*l.backoff, time.Minute)
		wait = l.backoff
	}
	l.backoff = min(l.backoff, time.Hour)
	l.blockedUntil = time.Now().Add(min(max(wait, time.Second), time.Hour))
	return l.refusal()
}

func (l *rateLimit) current() quota {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.quota
}

// restore takes in an earlier process's quota, unless GitHub has reported one since.
func (l *rateLimit) restore(q quota) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.quota.Limit == 0 {
		l.quota = q
	}
}

// pause returns an error while GitHub has asked for no requests at all.
func (l *rateLimit) pause() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.blockedUntil) {
		return l.refusal()
	}
	return nil
}
