package history

import (
	"context"
	"math"
	"slices"
	"time"

	"github-backup-mcp/upstream"
)

// A walk reads one of the Backend's lists over many passes: the top page each
// time, and the rest once.
type walk[T any] struct {
	newest upstream.Key
	unread []unreadRange[T] // newest first
}

// An unreadRange is a part of the list that is still to be read.
type unreadRange[T any] struct {
	pager *upstream.Pager[T]
	span
}

type span struct {
	At    upstream.Place `json:"at"`    // after the oldest row read
	Until upstream.Key   `json:"until"` // the newest row of an earlier pass, or zero
}

// maxUnreadRanges bounds the memory used when the list grows faster than it is read.
const maxUnreadRanges = 8

// top reads the first page, and returns the length of the list. It adds known
// rows again, since a run's row changes and a line may be committed late.
func (w *walk[T]) top(ctx context.Context, pager *upstream.Pager[T], key func(*T) upstream.Key, add func(*T)) (total int, err error) {
	rows, err := pager.Next(ctx)
	if err != nil {
		return 0, err
	}
	r := unreadRange[T]{pager, span{At: upstream.Place{Key: upstream.Key{Micros: math.MaxInt64}}, Until: w.newest}}
	if len(rows) > 0 {
		w.newest = key(&rows[0])
	}
	if !r.take(rows, key, add) {
		if len(w.unread) == maxUnreadRanges {
			r.Until, w.unread = w.unread[0].Until, w.unread[1:]
		}
		w.unread = slices.Insert(w.unread, 0, r)
	}
	return pager.Total, nil
}

// resume reads on where earlier passes stopped.
func (w *walk[T]) resume(ctx context.Context, p *pass, pages int, key func(*T) upstream.Key, add func(*T)) {
	for ; len(w.unread) > 0 && pages > 0 && p.spend(); pages-- {
		rows, err := w.unread[0].pager.Next(ctx)
		if !p.ok(err) {
			return
		}
		if w.unread[0].take(rows, key, add) {
			w.unread = slices.Delete(w.unread, 0, 1)
		}
	}
}

// take adds rows, and reports whether they end the range.
func (r *unreadRange[T]) take(rows []T, key func(*T) upstream.Key, add func(*T)) (done bool) {
	for i := range rows {
		add(&rows[i])
		// Many new rows push some onto this page that are newer than the last one read.
		if key(&rows[i]).Compare(r.At.Key) < 0 {
			r.At = r.pager.After(&rows[i])
		}
	}
	return r.pager.Done || r.At.Compare(r.Until) <= 0
}

// reached returns the time after which every row has been read, or zero if all have.
func (w *walk[T]) reached() time.Time {
	if len(w.unread) == 0 {
		return time.Time{}
	}
	return time.UnixMicro(w.unread[0].At.Micros).UTC()
}

// drop forgets the ranges that lie before floor.
func (w *walk[T]) drop(floor time.Time) {
	w.unread = slices.DeleteFunc(w.unread, func(r unreadRange[T]) bool { return r.At.Micros <= floor.UnixMicro() })
}
