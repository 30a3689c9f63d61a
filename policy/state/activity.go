package state

import (
	"bytes"
	"context"
	"errors"
	"fmt"
)

// maxScanBytes bounds the work of one Activity call: some 80,000 entries.
const maxScanBytes = 16 << 20

// ErrBadPosition means that a position did not come from Activity on this store.
var ErrBadPosition = errors.New("not a position in the audit trail")

// A Page is one page of the audit trail.
type Page struct {
	Entries []Entry // the last recorded first
	More    bool    // older entries exist or, if the scan limit was reached, may exist
	GaveUp  bool    // the scan limit was reached before the page was full
	Next    string  // if More, the position to go on from
}

// Activity returns up to limit entries that were recorded before a position, or
// the newest if that is empty. Unless caller is empty it returns only that
// caller's, and those of SystemCaller, which report dropped entries.
func (s *State) Activity(ctx context.Context, caller, before string, limit int) (Page, error) {
	if err := s.flush(ctx, nil); err != nil {
		return Page{}, err
	}
	quoted, err := marshal(caller)
	if err != nil {
		return Page{}, err
	}
	quoted = bytes.TrimSpace(quoted)
	oldest, scanned := s.now().Add(-s.retention), 0
	page := Page{Entries: []Entry{}, Next: before}
	var decodeErr error
	err = s.store.scanLog(ctx, before, func(position string, line []byte) bool {
		if scanned >= maxScanBytes {
			page.More, page.GaveUp = true, len(page.Entries) < limit
			return false
		}
		scanned += len(line)
		// Most lines belong to other callers, which shows without decoding them.
		var e *Entry
		if caller == "" || bytes.Contains(line, quoted) || bytes.Contains(line, []byte(`"`+SystemCaller+`"`)) {
			e, decodeErr = s.decodeEntry(line)
		}
		switch {
		case decodeErr != nil:
			decodeErr = fmt.Errorf("audit entry %s %w", position, decodeErr)
			return false
		case e == nil || e.At.Before(oldest):
		case caller != "" && e.Caller != caller && e.Caller != SystemCaller:
		case len(page.Entries) >= limit:
			page.More = true
			return false
		default:
			e.Position = position
			page.Entries = append(page.Entries, *e)
		}
		page.Next = position
		return true
	})
	switch {
	case errors.Is(err, ErrBadPosition):
		return Page{}, err
	case err != nil || decodeErr != nil:
		return Page{}, unavailable(errors.Join(err, decodeErr))
	case !page.More:
		page.Next = ""
	}
	return page, nil
}
