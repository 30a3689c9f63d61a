package history

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github-backup-mcp/upstream"
)

// The index is saved in the state store, for other replicas and later
// processes. It is a cache: one that cannot be used is read again from the
// Backend, and a failure to load or save it only costs requests.

const (
	savedName    = "history"
	savedVersion = 1
	// saveEvery is how often an index that keeps changing is saved, and an unfinished one looks for a better.
	saveEvery = 5 * time.Second
	// stateTimeout keeps a slow state store from using up a pass's time.
	stateTimeout = 3 * time.Second
)

// savedIndex is stored as gzipped JSON. The checksum of gzip shows any damage.
type savedIndex struct {
	Version int       `json:"version"`
	Backend string    `json:"backend"` // the SHA-256 of its URL
	Rows    *rowSet   `json:"rows"`
	Runs    savedWalk `json:"runs"`
	Lines   savedWalk `json:"lines"`
	// LargestBehind says that a run or a line changed after Rows.Largest was read.
	LargestBehind bool `json:"largest_behind"`
}

// savedCopy is what a reader knows of the index in the state store.
type savedCopy struct {
	digest            [sha256.Size]byte // of the last one that was loaded, refused or saved
	lookedAt, savedAt time.Time
	builds            int // rowSet.builds when it was the same as ours
}

func (r *reader) backendID() string { return fmt.Sprintf("%x", sha256.Sum256([]byte(r.backend.URL()))) }

// load takes over the saved index if it has got further than ours.
func (r *reader) load(ctx context.Context) {
	if time.Since(r.saved.lookedAt) < saveEvery {
		return
	}
	r.saved.lookedAt = time.Now()
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	data, _ := r.state.Cached(ctx, savedName)
	digest := sha256.Sum256(data)
	if data == nil || digest == r.saved.digest {
		return
	}
	r.saved.digest = digest

	index := savedIndex{Rows: newRowSet(r.rows.secrets, r.rows.maxBytes)}
	if index.decode(data) != nil || index.Backend != r.backendID() || index.Rows.bytes() <= r.rows.bytes() {
		return
	}
	r.rows, r.loadedAt, r.changedAt = index.Rows, time.Now(), time.Time{}
	r.runs = restoreWalk(index.Runs, r.runPager)
	r.lines = restoreWalk(index.Lines, r.logPager)
	if index.LargestBehind {
		r.changedAt = r.loadedAt
	}
	r.rows.unconfirmed = true
	r.saved.builds = r.rows.builds
}

// save stores the index if it has changed. Unless it is finished, that is done only now and then.
func (r *reader) save(ctx context.Context, finished bool) {
	if r.rows.builds == r.saved.builds || r.rows.secretName || !finished && time.Since(r.saved.savedAt) < saveEvery {
		return
	}
	r.saved.savedAt = time.Now()
	data, err := savedIndex{savedVersion, r.backendID(), r.rows, r.runs.saved(), r.lines.saved(), !r.changedAt.IsZero()}.encode()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stateTimeout)
	defer cancel()
	if err == nil && r.state.SetCached(ctx, savedName, data) == nil {
		r.saved.digest = sha256.Sum256(data)
	}
	r.saved.builds = r.rows.builds // after a failure too: the next change tries again
}

func (index savedIndex) encode() ([]byte, error) {
	var data bytes.Buffer
	w, _ := gzip.NewWriterLevel(&data, gzip.BestSpeed) // the level is valid
	if err := json.NewEncoder(w).Encode(index); err != nil {
		return nil, err
	}
	err := w.Close()
	return data.Bytes(), err
}

// decode also builds the index's view, which reads every record.
func (index *savedIndex) decode(data []byte) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("the index has a malformed record: %v", fault)
		}
	}()
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	if data, err = io.ReadAll(io.LimitReader(r, 2*maxBytes)); err != nil {
		return err
	}
	if err := json.Unmarshal(data, index); err != nil {
		return err
	}
	if index.Version != savedVersion || index.Rows == nil {
		return fmt.Errorf("the index has version %d, not %d", index.Version, savedVersion)
	}
	index.Rows.current()
	return nil
}

// savedWalk is a walk without its pagers.
type savedWalk struct {
	Newest upstream.Key `json:"newest"`
	Unread []span       `json:"unread"`
}

func (w *walk[T]) saved() savedWalk {
	saved := savedWalk{Newest: w.newest}
	for _, r := range w.unread {
		saved.Unread = append(saved.Unread, r.span)
	}
	return saved
}

func restoreWalk[T any](saved savedWalk, newPager func() *upstream.Pager[T]) walk[T] {
	w := walk[T]{newest: saved.Newest}
	for _, s := range saved.Unread {
		pager := newPager()
		if s.At.Offset > 0 {
			pager.Seek(s.At)
		}
		w.unread = append(w.unread, unreadRange[T]{pager, s})
	}
	return w
}
