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

// A Place is where a walk through a list stopped: after the row with this
// Key, which then had Offset-1 newer rows before it. With a zero Key it is
// simply the given Offset.
type Place struct {
	Offset int
	Key
}

// A Pager walks a list of the Backend from the newest row to the oldest.
//
// The Backend pages by offset and orders by time alone, so rows shift while a
// run writes, and rows of one instant come in any order. A Pager hands out each
// row once, in the order of its Key. Only its first request waits for the
// budget: a walk that gets RateLimited later should make do with what it has.
type Pager[T any] struct {
	Total int  // rows in the list, as of the last page read
	Done  bool // the oldest row has been handed out
	Gap   bool // the Backend left rows out

	s      *service
	prefix string // the URI, but for the page's number
	size   int
	key    func(*T) Key

	from    Place
	page    int // the next to read
	reads   int
	unread  int           // rows older than the pages read
	edge    int64         // the time of the oldest row read
	held    []keyed[T]    // the oldest rows read, whose instant may go on on the next page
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

func newPager[T any](s *service, path string, filter url.Values, size int, key func(*T) Key) *Pager[T] {
	size = min(max(size, 1), MaxPageSize)
	filter.Set("limit", strconv.Itoa(size))
	return &Pager[T]{s: s, prefix: path + "?" + filter.Encode() + "&page=", size: size, key: key, page: 1, edge: math.MaxInt64}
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

// Next reads one more page and returns the rows that are now settled, which
// may be none. The caller may keep them.
func (p *Pager[T]) Next(ctx context.Context) ([]T, error) {
	page, err := p.read(ctx)
	// New rows only push a Place further on. If it is not on or after this
	// page, the page is older than the Place, or newer rows were deleted.
	for err == nil && len(p.offsets) == 0 && p.page > 1 && p.passed(page) {
		p.page = max(min(p.page-1, page.Pagination.TotalPages), 1)
		page, err = p.read(ctx)
	}
	if err != nil {
		return nil, err
	}

	rows := p.take(page)
	p.Done = p.page >= page.Pagination.TotalPages
	p.page++

	settled := len(rows)
	for !p.Done && settled > 0 && rows[settled-1].Micros == p.edge {
		settled--
	}
	p.held = rows[settled:]
	copies := make([]T, settled)
	for i := range copies {
		copies[i] = *rows[i].row
	}
	return copies, nil
}

// take returns the held rows and the page's new ones, in order, and notes a gap.
func (p *Pager[T]) take(page *listPage[T]) []keyed[T] {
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

	rows := slices.Grow(p.held, len(onPage))
	found, edge := 0, p.edge
	for i, r := range onPage {
		if _, again := p.offsets[r.ID]; again || r.Micros > edge {
			continue // pushed here by new rows, or one of them
		}
		found++
		p.offsets[r.ID], p.edge = first+i, r.Micros
		if p.from.Key == (Key{}) && first+i >= p.from.Offset || p.from.Key != (Key{}) && r.Compare(p.from.Key) < 0 {
			rows = append(rows, r)
		}
	}
	// Counted from the old end, rows do not shift, so it is known how many were
	// due. Fewer come if the Backend met a row that it cannot read, which ends a
	// page early with a 200, or if it ordered one instant's rows another way.
	unread := min(max(p.Total-first-size, 0), p.unread)
	p.Gap = p.Gap || found < p.unread-unread
	p.unread = unread

	slices.SortFunc(rows, newestFirst)
	return rows
}

// passed reports whether rows that follow p.from may lie before this page.
func (p *Pager[T]) passed(page *listPage[T]) bool {
	return p.from.Key != (Key{}) && (len(page.Data) == 0 || p.key(&page.Data[0]).Micros <= p.from.Micros)
}

func (p *Pager[T]) read(ctx context.Context) (*listPage[T], error) {
	q := query[listPage[T]]{request: request{uri: p.prefix + strconv.Itoa(p.page), spare: p.reads > 0}}
	page, at, stale, err := lookup(ctx, p.s, q)
	if err == nil && page.Pagination.TotalItems < p.Total {
		// Cached from before the last page was read: the rows that have since
		// moved from that page to this one would be on neither.
		q.notBefore = time.Now()
		page, at, stale, err = lookup(ctx, p.s, q)
	}
	if err != nil {
		return nil, err
	}
	CallOf(ctx).Used(at, stale)
	p.reads++
	p.Total = page.Pagination.TotalItems
	return page, nil
}
