package archive

import (
	"slices"
	"sync"

	"github-backup-mcp/openapi"
)

const maxIndexes = 256

// An indexCache keeps the indexes used last, one for each archive.
type indexCache struct {
	maxBytes int

	mu   sync.Mutex
	kept []*index // the one used last comes last
}

func (c *indexCache) get(a openapi.Archive) *index {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, x := range c.kept {
		if x.archive.Name == a.Name && x.archive.Version == a.Version {
			c.kept = append(slices.Delete(c.kept, i, i+1), x)
			return x
		}
	}
	return nil
}

func (c *indexCache) put(x *index) {
	c.drop(x.archive.Name)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kept = append(c.kept, x)
	total := 0
	for i, x := range slices.Backward(c.kept) {
		if total += x.bytes; total > c.maxBytes || len(c.kept)-i > maxIndexes {
			c.kept = slices.Delete(c.kept, 0, i+1)
			return
		}
	}
}

func (c *indexCache) drop(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kept = slices.DeleteFunc(c.kept, func(x *index) bool { return x.archive.Name == name })
}
