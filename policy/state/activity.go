package state

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
)

// maxScanBytes bounds the work of one Activity call: some 80,000 entries.
const maxScanBytes = 16 << 20

// ErrBadPosition means that a position did not come from Activity on this store.
var ErrBadPosition = errors.New("not a position in the audit trail")

// A Page is a stretch of the audit trail.
type Page struct {
	Entries []Entry // the last recorded first
	More    bool    // older entries exist, or may: the search stopped before it could tell
	GaveUp  bool    // the search stopped short of both the limit and the trail's end
	Next    string  // if More, the position to go on from
}

// Activity returns up to limit entries that were recorded before a position, or
// the newest if that is empty. Unless caller is empty it returns only that
// caller's, and those of SystemCaller, which tell of gaps.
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
	var refusal error
	err = s.store.scanLog(ctx, before, func(position string, line []byte) bool {
		if scanned >= maxScanBytes {
			page.More, page.GaveUp = true, len(page.Entries) < limit
			return false
		}
		scanned += len(line)
		// Most lines are other callers', and need no decoding to tell. A line
		// that does not decode was torn by a crash, and keeps version 0.
		var l auditLine
		if caller == "" || bytes.Contains(line, quoted) || bytes.Contains(line, []byte(`"`+SystemCaller+`"`)) {
			_ = json.Unmarshal(line, &l)
		}
		switch {
		case l.Version > formatVersion:
			refusal = newerFormat("audit entry "+position, l.Version)
			return false
		case l.Version == 0 || l.At.Before(oldest):
		case caller != "" && l.Caller != caller && l.Caller != SystemCaller:
		case len(page.Entries) >= limit:
			page.More = true
			return false
		default:
			l.Position = position
			page.Entries = append(page.Entries, l.Entry)
		}
		page.Next = position
		return true
	})
	switch {
	case errors.Is(err, ErrBadPosition):
		return Page{}, err
	case err != nil || refusal != nil:
		return Page{}, errors.Join(unavailable(err), refusal)
	case !page.More:
		page.Next = ""
	}
	return page, nil
}
