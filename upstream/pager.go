package upstream

import (
	"cmp"
	"context"
	"math"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/internal/transport"
)

// MaxPageSize is the most rows that the Backend puts on a page.
const MaxPageSize = 500

// A Key orders the rows of a list: by time, and by id within one instant.
type Key struct {
	Micros int64
	ID     int64
}

// RunKey returns the place of a run in the list of runs.
func RunKey(r *openapi.Run) Key { return Key{r.StartedAt.UnixMicro(), r.ID} }

// LogKey returns the place of a line in the log.
func LogKey(l *openapi.Log) Key { return Key{l.CreatedAt.UnixMicro(), l.ID} }

// Compare is negative if k is older than other, and positive if it is newer.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Micros, other.Micros), cmp.Compare(k.ID, other.ID))
}

// A Place is a position in a list: just after the row with this Key. Offset is
// how many rows came before that position when it was made. With a zero Key,
// Offset alone gives the position.
type Place struct {
	Offset int
	Key
}

// A Pager walks a list of the Backend from the newest row to the oldest.
//
// The Backend pages by offset and orders by time alone, so rows shift while a
// run writes, and rows of one instant come in any order. A Pager returns each
// row once, in the order of its Key. Only its first request waits for the
// budget: a walk that gets RateLimited later should make do with what it has.
type Pager[T any] struct {
	Total int  // rows in the list, as of the last page read
	Done  bool // the oldest row has been returned
	Gap   bool // the Backend left rows out

	// NotBefore, if set, rules out cached pages that were read earlier.
	NotBefore time.Time

	client *transport.Client
	prefix string // the URI, without the page's number
	size   int
	key    func(*T) Key

	from    Place
	page    int // the next to read
	reads   int
	unread  int           // rows older than the pages read
	oldest  int64         // the time of the oldest row read
	pending []keyed[T]    // rows not yet returned, because the next page may have more with their time
	offsets map[int64]int // of every row read, by id
}

// keyed is a row of a page, which the cache shares, with its Key.
type keyed[T any] struct {
	Key
	row *T
}

func newestFirst[T any](a, b keyed[T]) int { return b.Compare(a.Key) }

// listPage is the envelope of every paged route.
type listPage[T any] struct {
	Data       []T                `json:"data"`
	Pagination openapi.Pagination `json:"pagination"`
}

func newPager[T any](client *transport.Client, path string, filter url.Values, size int, key func(*T) Key) *Pager[T] {
	size = min(max(size, 1), MaxPageSize)
	filter.Set("limit", strconv.Itoa(size))
	return &Pager[T]{client: client, prefix: path + "?" + filter.Encode() + "&page=", size: size, key: key, page: 1, oldest: math.MaxInt64}
}

// Seek makes the walk begin after from. Call it before Next.
func (p *Pager[T]) Seek(from Place) {
	p.from = from
	if from.Key == (Key{}) {
		p.page = from.Offset/p.size + 1
	} else {
		p.page = max(from.Offset-1, 0)/p.size + 1
	}
}

// After returns the Place that follows a row which Next has returned.
func (p *Pager[T]) After(row *T) Place {
	key := p.key(row)
	return Place{p.offsets[key.ID] + 1, key}
}

// Next reads one more page and returns the rows whose order is now certain,
// which may be none. The caller may keep them.
func (p *Pager[T]) Next(ctx context.Context) ([]T, error) {
	page, err := p.read(ctx)
	// New rows only push a Place further on. If it is not on or after this
	// page, the page is older than the Place, or newer rows were deleted.
	for err == nil && len(p.offsets) == 0 && p.page > 1 && p.overshot(page) {
		p.page = max(min(p.page-1, page.Pagination.TotalPages), 1)
		page, err = p.read(ctx)
	}
	if err != nil {
		return nil, err
	}

	rows := p.merge(page)
	p.Done = p.page >= page.Pagination.TotalPages
	p.page++

	ready := len(rows)
	for !p.Done && ready > 0 && rows[ready-1].Micros == p.oldest {
		ready--
	}
	p.pending = rows[ready:]
	copies := make([]T, ready)
	for i := range copies {
		copies[i] = *rows[i].row
	}
	return copies, nil
}

// merge returns the pending rows and the page's new ones, in order, and sets Gap.
func (p *Pager[T]) merge(page *listPage[T]) []keyed[T] {
	size := cmp.Or(page.Pagination.Limit, p.size)
	first := (p.page - 1) * size
	if len(p.offsets) == 0 {
		p.unread, p.offsets = p.Total-first, make(map[int64]int, len(page.Data))
	}
	onPage := make([]keyed[T], len(page.Data))
	for i := range onPage {
		onPage[i] = keyed[T]{p.key(&page.Data[i]), &page.Data[i]}
	}
	slices.SortFunc(onPage, newestFirst)

	rows := slices.Grow(p.pending, len(onPage))
	found, oldestBefore := 0, p.oldest
	for i, r := range onPage {
		if _, again := p.offsets[r.ID]; again || r.Micros > oldestBefore {
			continue // already read and shifted here by new rows, or itself a new row
		}
		found++
		p.offsets[r.ID], p.oldest = first+i, r.Micros
		if p.from.Key == (Key{}) && first+i >= p.from.Offset || p.from.Key != (Key{}) && r.Compare(p.from.Key) < 0 {
			rows = append(rows, r)
		}
	}
	// Counted from the oldest row, positions do not shift, so we know how many
	// unread rows this page should have. It has fewer if the Backend ended it early
	// at a row that it cannot read, or reordered rows that have the same time.
	unread := min(max(p.Total-first-size, 0), p.unread)
	p.Gap = p.Gap || found < p.unread-unread
	p.unread = unread

	slices.SortFunc(rows, newestFirst)
	return rows
}

// overshot reports whether rows that follow p.from may be on an earlier page.
func (p *Pager[T]) overshot(page *listPage[T]) bool {
	return p.from.Key != (Key{}) && (len(page.Data) == 0 || p.key(&page.Data[0]).Micros <= p.from.Micros)
}

func (p *Pager[T]) read(ctx context.Context) (*listPage[T], error) {
	q := get[listPage[T]](p.prefix + strconv.Itoa(p.page))
	q.LowPriority, q.NotBefore = p.reads > 0, p.NotBefore
	result, err := transport.Lookup(ctx, p.client, q)
	if err == nil && result.Value.Pagination.TotalItems < p.Total {
		// This page was cached before the previous one was read. Rows that have
		// since moved from that page to this one would be on neither.
		q.NotBefore = time.Now()
		result, err = transport.Lookup(ctx, p.client, q)
	}
	if err != nil {
		return nil, err
	}
	CallOf(ctx).RecordRead(result.ReadAt, result.Stale)
	p.reads++
	p.Total = result.Value.Pagination.TotalItems
	return result.Value, nil
}
