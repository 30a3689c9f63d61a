package archive

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/internal/refusal"
	"github-backup-mcp/upstream/sidecar/internal/search"
)

// maxSearchJobs is shared by all searches, and leaves job slots for other calls.
const maxSearchJobs = maxJobs / 2

// A Search asks for one page of matches.
type Search struct {
	Archives []openapi.ArchiveSource
	Query    search.Query
	Paths    search.PathFilter
	After    openapi.SearchPosition
	Limit    int
	Log      *slog.Logger // gets the causes of failures, which the caller may not read
}

// Search returns a page. It reads several archives at once, and reports on them in order.
func (r *Reader) Search(ctx context.Context, s Search) (openapi.SearchResult, error) {
	ctx, cancel := context.WithCancel(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer cancel()
	started := make(chan *archiveSearch, len(s.Archives))
	workers.Go(func() {
		defer close(started)
		r.startSearches(ctx, &s, &workers, started)
	})

	page := searchPage{limit: s.Limit}
	page.SearchResult = openapi.SearchResult{Matches: []openapi.SearchMatch{}, Skipped: []openapi.SearchSkipped{}, Failures: []openapi.SearchFailure{}}
	next := s.After.Archive
	for a := range started {
		<-a.done
		if ctx.Err() != nil {
			break
		}
		if errors.Is(a.err, errStopping) || a.err != nil && refusal.From(a.err).Code == refusal.Busy {
			if next == s.After.Archive {
				return openapi.SearchResult{}, a.err
			}
			break // this says nothing about the archive, so the next page starts with it
		}
		if a.err != nil {
			s.Log.Warn("an archive cannot be searched", "error", a.err.Error())
		}
		page.add(a)
		next++
		if page.Next != nil || page.full() {
			break
		}
	}
	if page.Next == nil && next < len(s.Archives) {
		page.Next = &openapi.SearchPosition{Archive: next}
	}
	return page.SearchResult, ctx.Err()
}

// startSearches starts on the archives in order, until the page's time is up or
// the finished ones have enough to fill it. It always starts on the first.
func (r *Reader) startSearches(ctx context.Context, s *Search, workers *sync.WaitGroup, started chan<- *archiveSearch) {
	deadline := time.Now().Add(r.limits.searchTime)
	var matches, bytes atomic.Int64
	for i := s.After.Archive; i < len(s.Archives); i++ {
		if r.searchJobs.Acquire(ctx, 1) != nil {
			return
		}
		if i > s.After.Archive && (time.Now().After(deadline) || matches.Load() >= int64(s.Limit) || bytes.Load() >= maxPageBytes) {
			r.searchJobs.Release(1)
			return
		}
		a := &archiveSearch{Search: s, reader: r, number: i, deadline: deadline, done: make(chan struct{})}
		started <- a
		workers.Go(func() {
			defer r.searchJobs.Release(1)
			defer close(a.done)
			a.run(ctx)
			matches.Add(int64(len(a.matches)))
			bytes.Add(int64(a.bytes))
		})
	}
}

// A searchPage gathers what was found in one archive after another.
type searchPage struct {
	openapi.SearchResult
	limit, bytes int
}

func (p *searchPage) full() bool { return len(p.Matches) >= p.limit || p.bytes >= maxPageBytes }

// add sets Next if the page ends inside the archive.
func (p *searchPage) add(a *archiveSearch) {
	for _, m := range a.matches {
		if p.full() {
			p.Next = new(p.Matches[len(p.Matches)-1].Position)
			return
		}
		p.Matches = append(p.Matches, m)
		p.bytes += matchBytes(m)
	}
	if a.next != nil {
		p.Next = a.next
		return
	}
	if a.err != nil {
		refused := refusal.From(a.err)
		p.Failures = append(p.Failures, openapi.SearchFailure{Archive: a.number, Code: refused.Code.Name, Message: refused.Message})
	}
	if a.skipped != (openapi.SearchSkipped{}) {
		a.skipped.Archive = a.number
		p.Skipped = append(p.Skipped, a.skipped)
	}
}

func matchBytes(m openapi.SearchMatch) int { return len(m.Path) + len(m.Text) }
