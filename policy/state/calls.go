package state

import (
	"bytes"
	"context"
	"errors"
	"time"
)

// lateEntry is how long after its time an entry may be appended: a call is
// recorded when it ends, with the time at which it began.
const lateEntry = time.Hour

// Calls is one tool's part of the audit trail.
type Calls struct {
	Entries []Entry // the last recorded first
	// Whole says that the trail reaches back to the time that was asked for, and has lost nothing since.
	Whole bool
}

// Calls returns the audit entries of a tool from the given time on. It reads for
// at most patience, since a busy gateway's trail can take gigabytes.
func (s *State) Calls(ctx context.Context, tool string, from time.Time, patience time.Duration) (Calls, error) {
	if err := s.flush(ctx, nil); err != nil {
		return Calls{}, err
	}
	var (
		calls           Calls
		oldest, lost    = s.now(), false
		kept, giveUp    = s.now().Add(-s.retention), time.Now().Add(patience)
		wanted, dropped = []byte(`"tool":"` + tool + `"`), []byte(`"outcome":"entries_dropped"`)
		unread          []byte // the oldest line so far, if it was not decoded
		lines           int
		decodeErr       error
	)
	take := func(line []byte) (more bool) {
		var e *Entry
		if e, decodeErr = s.decodeEntry(line); e == nil {
			return decodeErr == nil
		}
		if e.At.Before(oldest) {
			oldest = e.At
		}
		switch {
		case e.At.Before(from), e.At.Before(kept):
			return e.At.After(from.Add(-lateEntry)) && e.At.After(kept.Add(-lateEntry))
		case e.Tool == tool:
			calls.Entries = append(calls.Entries, *e)
		case e.Caller == SystemCaller && bytes.Contains(line, dropped):
			lost = true
		}
		return time.Now().Before(giveUp)
	}
	err := s.store.scanLog(ctx, "", func(_ string, line []byte) bool {
		// Most lines are of other tools, and a sample of those shows how far back the scan is.
		if lines++; lines%256 != 0 && !bytes.Contains(line, wanted) && !bytes.Contains(line, dropped) {
			unread = append(unread[:0], line...)
			return true
		}
		unread = unread[:0]
		return take(line)
	})
	if len(unread) > 0 {
		take(unread)
	}
	if err = errors.Join(err, decodeErr); err != nil {
		return Calls{}, unavailable(err)
	}
	calls.Whole = !lost && !latest(oldest, kept).After(from)
	return calls, nil
}
