package history

import "time"

// The log names no size, and a run's details cost a request each. The store's
// history has the same sizes for nothing.

const (
	// recentRuns is how many of the newest runs have their results compared with the store in any case.
	recentRuns = 30
	// usualPush is how far apart a commit and its log line may be, for their times alone to pair them.
	usualPush = 10 * time.Minute
)

// SizesUnknown reports whether sizes which could show that r has shrunk were not read.
func (e *Evidence) SizesUnknown(r *Repo) bool { return r.sizesUnknown && !e.sizeFromStore(r) }

// sizeFromStore reports whether the store shows that r's newest backup is
// ordinary, so that its result would add nothing. Anything odd has the result read.
func (e *Evidence) sizeFromStore(r *Repo) bool {
	last := r.Last()
	if e.needsCommits || len(e.Runs) <= recentRuns || last == nil || last != r.LastSuccess || !last.At.Before(e.Runs[recentRuns-1].StartedAt) {
		return false
	}
	file := e.FileOf(r)
	head := file.Committed()
	switch {
	case head == nil, head.Attempt != last, len(file.Repos) > 1, r.largest == nil, distance(head, last) > usualPush:
		return false
	case len(file.Versions) > 1 && distance(file.Versions[1], last) <= usualPush:
		return false
	}
	peak := max(r.largest.ArchiveSizeBytes, r.peak)
	return head.SizeBytes > MaxEmptyArchiveBytes && head.SizeBytes <= peak && !small(head.SizeBytes, peak)
}

// unsized returns the attempts whose results a judgement of the backups needs, newest successes first.
func (c *Collector) unsized(v *View, store *Store) []Attempt {
	if store == nil {
		return v.unsized
	}
	var attempts []Attempt
	e := c.Join(v, store)
	for _, a := range v.unsized {
		if !e.sizeFromStore(v.Repo(a.Repo)) {
			attempts = append(attempts, a)
		}
	}
	// A new archive with the same bytes makes no commit. Then only the two results show that HEAD is current.
	for _, r := range v.Repos {
		if head := e.FileOf(r).Head(); head != nil && head.Attempt != nil && head.Attempt.unread && r.LastSuccess != nil && head.Attempt.RunID != r.LastSuccess.RunID {
			attempts = append(attempts, *head.Attempt)
		}
	}
	return attempts
}
