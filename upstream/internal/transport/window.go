package transport

import "time"

// minWait is added to a wait, so that it is never zero and never ends too soon.
const minWait = 10 * time.Millisecond

// window is a fixed one-minute rate limit. With a zero limit it admits all.
type window struct {
	limit, used int
	ends        time.Time
}

// reserve is what a request must leave to others at the start of a window: a
// number of requests plus a share of the limit. It shrinks to nothing by the end.
type reserve struct {
	requests, share float64
	fixed           int // requests that it must leave in any case
}

// at returns w or, if it has ended, the window that a request would begin now.
func (w window) at(now time.Time) window {
	if now.Before(w.ends) {
		return w
	}
	return window{limit: w.limit, ends: now.Add(time.Minute)}
}

func (w window) reserved(r reserve) float64 { return r.requests + r.share*float64(w.limit) }

// ceiling is how many requests may have been used by now.
func (w window) ceiling(now time.Time, r reserve) int {
	return w.limit - max(int(w.reserved(r)*min(w.ends.Sub(now).Minutes(), 1)), r.fixed)
}

// wait returns how long until the window admits one more request.
func (w window) wait(now time.Time, r reserve) time.Duration {
	if w.limit == 0 || w.used < w.ceiling(now, r) {
		return 0
	}
	wait := w.ends.Sub(now)
	if w.used < w.limit-r.fixed {
		wait -= time.Duration(float64(w.limit-w.used) / w.reserved(r) * float64(time.Minute))
	}
	return max(wait, 0) + minWait
}
