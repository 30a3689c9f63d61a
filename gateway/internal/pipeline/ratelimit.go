package pipeline

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// rateLimiter gives each caller a bucket of calls that refills over a minute.
type rateLimiter struct {
	perMinute int

	mu      sync.Mutex
	buckets map[string]*rate.Limiter
	swept   time.Time
}

func newRateLimiter(perMinute int) *rateLimiter {
	return &rateLimiter{perMinute: perMinute, buckets: map[string]*rate.Limiter{}}
}

// take counts one call and returns 0, or returns how long the caller must wait.
func (l *rateLimiter) take(caller string) time.Duration {
	if l.perMinute == 0 {
		return 0
	}
	now := time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.swept) > time.Minute {
		l.swept = now
		maps.DeleteFunc(l.buckets, func(_ string, b *rate.Limiter) bool { return b.TokensAt(now) >= float64(l.perMinute) })
	}
	interval := time.Minute / time.Duration(l.perMinute)
	if l.buckets[caller] == nil {
		l.buckets[caller] = rate.NewLimiter(rate.Every(interval), l.perMinute)
	}
	if l.buckets[caller].AllowN(now, 1) {
		return 0
	}
	return interval
}
