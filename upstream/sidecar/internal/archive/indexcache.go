package archive

import (
	"slices"
	"sync"
)

const maxIndexes = 256

type indexKey struct{ name, version, ref string }

// An indexCache keeps the indexes used last.
type indexCache struct {
	maxBytes int

	mu    sync.Mutex
	kept  []*index // the one used last comes last
	bytes int
}

func (c *indexCache) get(key indexKey) *index {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, x := range c.kept {
		if x.key == key {
			c.kept = append(slices.Delete(c.kept, i, i+1), x)
			return x
		}
	}
	return nil
}

func (c *indexCache) put(x *index) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.evict(x.bytes)
	c.kept = append(c.kept, x)
	c.bytes += x.bytes
}

// makeRoom frees the memory for an index that is still being built.
func (c *indexCache) makeRoom(bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.evict(bytes)
}

// evict drops the oldest indexes until one more of this size fits.
func (c *indexCache) evict(bytes int) {
	for len(c.kept) > 0 && (c.bytes+bytes > c.maxBytes || len(c.kept) >= maxIndexes) {
		c.bytes -= c.kept[0].bytes
		c.kept = slices.Delete(c.kept, 0, 1)
	}
}

// drop forgets every version of the archive called name.
func (c *indexCache) drop(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kept = slices.DeleteFunc(c.kept, func(x *index) bool { return x.key.name == name })
	c.bytes = 0
	for _, x := range c.kept {
		c.bytes += x.bytes
	}
}
