package upstream

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// cacheBytes bounds the cache by the size of the answers as they were sent.
const cacheBytes = 8 << 20

// cache holds decoded answers, the least recently used going first, and the
// reads that are in flight.
type cache struct {
	ttl, maxStale time.Duration

	mu       sync.Mutex
	entries  map[string]*list.Element
	order    list.List // of *entry, newest use first
	bytes    int
	flights  map[string]*flight
	outdated time.Time // of our last write; what was read before may be wrong
}

// entry is an answer: a value, or a definite refusal. It never changes.
type entry struct {
	key   string
	at    time.Time // when the request began
	size  int
	keep  time.Duration // how long it holds, if it is of a kind that does not change
	value any
	err   error
}

// flight is one read that any number of callers wait for.
type flight struct {
	*entry
	spare   bool
	done    chan struct{}
	waiters int
	cancel  context.CancelCauseFunc
}

func newCache(ttl, maxStale time.Duration) *cache {
	return &cache{ttl: ttl, maxStale: maxStale, entries: map[string]*list.Element{}, flights: map[string]*flight{}}
}

// get returns the entry for key, or nil, and whether one of our writes came after it.
func (c *cache) get(key string) (e *entry, outdated bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.entries[key]
	if element == nil {
		return nil, false
	}
	c.order.MoveToFront(element)
	e = element.Value.(*entry)
	return e, !e.at.After(c.outdated)
}

// put keeps e, unless a newer answer is there. The caller holds c.mu.
func (c *cache) put(e *entry) {
	e.size += len(e.key) + 256
	if old := c.entries[e.key]; old != nil {
		if old.Value.(*entry).at.After(e.at) {
			return
		}
		c.remove(old)
	}
	if c.ttl == 0 || e.size > cacheBytes/4 {
		return
	}
	c.entries[e.key] = c.order.PushFront(e)
	for c.bytes += e.size; c.bytes > cacheBytes; {
		c.remove(c.order.Back())
	}
}

func (c *cache) remove(element *list.Element) {
	e := c.order.Remove(element).(*entry)
	delete(c.entries, e.key)
	c.bytes -= e.size
}

// outdate makes every changing answer be read again. They stay as a fallback.
func (c *cache) outdate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outdated = time.Now()
}

// writtenSince reports whether one of our writes came after the given time.
func (c *cache) writtenSince(at time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !at.After(c.outdated)
}

// join returns a flight for key that began after notBefore, starting fill for
// a new one if there is none. A flight outlives the caller that started it,
// and is cancelled only when every caller has left it.
func (c *cache) join(ctx context.Context, key string, notBefore time.Time, spare bool, fill func(context.Context, *entry)) (f *flight, joined bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A spare request gives up sooner than a needed one may.
	if f = c.flights[key]; f != nil && f.at.After(c.outdated) && !f.at.Before(notBefore) && (spare || !f.spare) {
		f.waiters++
		return f, true
	}
	f = &flight{entry: &entry{key: key, at: time.Now()}, spare: spare, done: make(chan struct{}), waiters: 1}
	ctx, f.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	c.flights[key] = f
	go func() {
		defer close(f.done)
		defer f.cancel(nil)
		fill(ctx, f.entry)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.land(f)
		if code := CodeOf(f.err); f.err == nil || code == NotFound || code == Unsupported {
			c.put(f.entry)
		}
	}()
	return f, false
}

// leave gives up on f, for the given cause.
func (c *cache) leave(f *flight, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.waiters--; f.waiters == 0 {
		f.cancel(cause)
		c.land(f)
	}
}

// land lets nobody else join f. The caller holds c.mu.
func (c *cache) land(f *flight) {
	if c.flights[f.key] == f {
		delete(c.flights, f.key)
	}
}
