package archive

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sort"
	"strings"
	"sync"
	"unsafe"

	"github-backup-mcp/openapi"
)

const (
	maxComparisons     = 4
	maxComparisonBytes = 1 << 20 // about 10,000 changes
)

// A comparison holds the changes between two archives from some path on, as many
// as fit in maxComparisonBytes. Once built, it never changes.
type comparison struct {
	from, to indexKey
	after    string
	changes  []openapi.PathChange
	more     bool // changes follow those kept
	total    int
	warnings []string
}

// Compare returns a page of the paths that differ between two archives and sort after the given one.
func (r *Reader) Compare(ctx context.Context, from, to Target, after string, limit int) (page openapi.Comparison, err error) {
	if page.From, err = r.pin(&from); err != nil {
		return page, err
	}
	if page.To, err = r.pin(&to); err != nil {
		return page, err
	}
	c, err := r.comparison(ctx, from, to, after, limit)
	if err != nil {
		return page, err
	}
	rest := c.changesAfter(after)
	n, bytes := 0, 0
	for ; n < min(limit, len(rest)) && bytes < maxPageBytes; n++ {
		bytes += len(rest[n].Path)
	}
	page.Changes, page.More, page.TotalChanges, page.Warnings = rest[:n], n < len(rest) || c.more, c.total, c.warnings
	return page, nil
}

// pin describes an archive, and binds t to the version that it is in now.
func (r *Reader) pin(t *Target) (openapi.Archive, error) {
	f, err := r.open(*t)
	if err != nil {
		return openapi.Archive{}, err
	}
	f.close()
	t.Version = f.Version
	return f.Archive, nil
}

// comparison returns one that holds the page.
func (r *Reader) comparison(ctx context.Context, from, to Target, after string, limit int) (*comparison, error) {
	c := &comparison{from: indexKey{name: from.Name, version: from.Version}, to: indexKey{name: to.Name, version: to.Version}, after: after}
	if kept := r.comparisons.get(c, limit); kept != nil {
		return kept, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, JobTimeout, errJobTimeout)
	defer cancel()
	// The two manifests take the memory of one large index.
	if r.largeIndex.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	defer r.largeIndex.Release(1)
	if kept := r.comparisons.get(c, limit); kept != nil { // made while this caller waited
		return kept, nil
	}
	older, err := r.readManifest(ctx, from, 0)
	if err != nil {
		return nil, err
	}
	newer, err := r.readManifest(ctx, to, older.bytes)
	if err != nil {
		return nil, err
	}
	c.fill(older, newer)
	r.comparisons.put(c)
	return c, nil
}

func (c *comparison) fill(from, to *manifest) {
	c.changes = []openapi.PathChange{}
	bytes, unknown := 0, 0
	for path, change := range differences(from, to) {
		if change == changeUnknown {
			unknown++
			continue
		}
		c.total++
		switch {
		case path <= c.after:
		case bytes >= maxComparisonBytes:
			c.more = true
		default:
			c.changes = append(c.changes, openapi.PathChange{Path: strings.Clone(path), Change: change})
			bytes += len(path) + int(unsafe.Sizeof(openapi.PathChange{}))
		}
	}
	for _, warning := range from.summary.warnings() {
		c.warnings = append(c.warnings, "The version compared from: "+warning)
	}
	for _, warning := range to.summary.warnings() {
		c.warnings = append(c.warnings, "The version compared to: "+warning)
	}
	if unknown > 0 {
		c.warnings = append(c.warnings, fmt.Sprintf("A tar.gz does not record which commit a submodule is at, so a move to another commit does not show. Submodules in both versions: %d.", unknown))
	}
}

func (c *comparison) changesAfter(path string) []openapi.PathChange {
	return c.changes[sort.Search(len(c.changes), func(i int) bool { return c.changes[i].Path > path }):]
}

// changeUnknown marks a submodule whose commit one side does not record.
const changeUnknown = "unknown"

// differences yields each path that differs and how, in byte order.
func differences(from, to *manifest) iter.Seq2[string, string] {
	return func(yield func(path, change string) bool) {
		for a, b := from.entries, to.entries; len(a) > 0 || len(b) > 0; {
			var path, change string
			switch {
			case len(b) == 0 || len(a) > 0 && a[0].path() < b[0].path():
				path, change, a = a[0].path(), "removed", a[1:]
			case len(a) == 0 || b[0].path() < a[0].path():
				path, change, b = b[0].path(), "added", b[1:]
			default:
				path, change = a[0].path(), changeOf(from, a[0], to, b[0])
				a, b = a[1:], b[1:]
			}
			if change != "" && !yield(path, change) {
				return
			}
		}
	}
}

// changeOf compares two entries with one path, and returns "" if they are equal.
func changeOf(from *manifest, a entry, to *manifest, b entry) string {
	switch {
	case a.kind != b.kind || from.contents[a.contentAt] != to.contents[b.contentAt]:
		return "modified"
	case a.kind == kindSubmodule && (a.detail() == "" || b.detail() == ""):
		return changeUnknown
	case a.kind == kindSubmodule && a.detail() != b.detail():
		return "modified"
	case a.kind == kindHardlink && from.describe(a).LinkTarget != to.describe(b).LinkTarget: // its target is missing
		return "modified"
	}
	return ""
}

// A comparisonCache keeps the comparisons made last.
type comparisonCache struct {
	mu   sync.Mutex
	kept []*comparison
}

// get returns a comparison of the same archives that holds a whole page from want.after on, or nil.
func (cache *comparisonCache) get(want *comparison, limit int) *comparison {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	for _, c := range cache.kept {
		if c.from == want.from && c.to == want.to && c.after <= want.after && (!c.more || len(c.changesAfter(want.after)) >= limit) {
			return c
		}
	}
	return nil
}

func (cache *comparisonCache) put(c *comparison) {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if len(cache.kept) == maxComparisons {
		cache.kept = slices.Delete(cache.kept, 0, 1)
	}
	cache.kept = append(cache.kept, c)
}
