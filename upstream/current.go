package upstream

import "time"

// Current reports whether the cache would still serve an answer read at the
// given time, for callers that keep what they worked out from one.
func (b *Backend) Current(at time.Time) bool {
	return b.s.cache.ttl > 0 && b.s.reusable(&entry{at: at}, b.s.cache.writtenSince(at), false)
}
