package recovery

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github-backup-mcp/gateway/internal/coverage"
	"github-backup-mcp/gateway/internal/history"
)

// The causes of a gap, besides the status of an attempt that stored nothing.
const (
	causeNoRuns     = "no_runs"     // no run went through all repositories in time
	causeNotRetried = "not_retried" // runs passed over it, though its backup was not known to be current
	causeRemoved    = "removed"     // its archive was taken out of the store
)

// A Gap is a time in which a repository's backup was not known to be current.
// It is cut to the period.
type Gap struct {
	From  time.Time `json:"from"`
	To    time.Time `json:"to"`
	Cause string    `json:"cause"`
	Open  bool      `json:"open,omitempty"` // it had not ended by the period's end
}

func (g *Gap) length() time.Duration {
	if g == nil {
		return 0
	}
	return g.To.Sub(g.From)
}

// hours rounds up, so that no gap reads as zero.
func hours(d time.Duration) float64 { return math.Ceil(d.Hours()*10) / 10 }

// A schedule is the runs that began by the period's end.
type schedule struct {
	Period
	runs     []run // oldest first
	place    map[int64]int
	maxPause time.Duration // a longer time between two runs is an outage
}

type run struct {
	began time.Time
	whole bool // it went through all its repositories
}

func scheduleOf(v *history.View, p Period) *schedule {
	begun := v.Runs[sort.Search(len(v.Runs), func(i int) bool { return !v.Runs[i].StartedAt.After(p.To) }):]
	s := &schedule{Period: p, place: make(map[int64]int, len(begun)), maxPause: coverage.UsualMaxAge(&history.View{Runs: begun})}
	for i := range slices.Backward(begun) {
		s.place[begun[i].ID] = len(s.runs)
		s.runs = append(s.runs, run{begun[i].StartedAt.UTC(), begun[i].Finished()})
	}
	return s
}

// nearestStart returns the start of the run that is nearest to t, or t if that is earlier.
// The worker removes archives just before a run starts, but by another clock.
func (s *schedule) nearestStart(t time.Time) time.Time {
	next := sort.Search(len(s.runs), func(i int) bool { return !s.runs[i].began.Before(t) })
	if next == 0 {
		return t
	}
	previous := s.runs[next-1].began
	if since := t.Sub(previous); since < time.Hour && (next == len(s.runs) || since < s.runs[next].began.Sub(t)) {
		return previous
	}
	return t
}

// An absence is a time in which the store's HEAD had no file for a repository.
type absence struct {
	removedAt time.Time
	from      time.Time // the first run that it spoils began then or later
	until     time.Time // zero if it lasts
}

// A timeline follows one repository through the runs.
type timeline struct {
	*schedule
	absences []absence

	stored    *history.Attempt // the newest success so far
	skipIsOK  bool             // a run that passes over the repository has found stored to be current
	currentAt time.Time        // when stored was last known to be current
	since     time.Time        // currentAt, or else when the first attempt failed
	cause     string           // what has gone wrong since then

	longest  *Gap
	open     bool
	failures []*history.Attempt // in the period, oldest first
	// needed are attempts that are known only from the log, and whose commits could close a gap.
	needed []history.Attempt
}

// follow goes through the runs up to end. The attempts are newest first.
func (t *timeline) follow(attempts []history.Attempt, end time.Time) {
	byRun := slices.DeleteFunc(slices.Clone(attempts), func(a history.Attempt) bool { _, known := t.place[a.RunID]; return !known })
	slices.Reverse(byRun)
	slices.SortStableFunc(byRun, func(a, b history.Attempt) int { return t.place[a.RunID] - t.place[b.RunID] })
	for i := range byRun {
		a, next := &byRun[i], len(t.runs)
		if i+1 < len(byRun) {
			next = t.place[byRun[i+1].RunID]
		}
		if a.At.After(end) {
			break
		}
		t.attempt(a)
		for place := t.place[a.RunID] + 1; place < next && !t.runs[place].began.After(end); place++ {
			if t.runs[place].whole {
				t.skip(t.runs[place].began, a)
			}
		}
	}
	if t.removedBy(end) {
		t.cause = causeRemoved
	}
	if t.open = t.note(end); t.open && t.longest != nil && t.longest.To.Equal(end) {
		t.longest.Open = true
	}
}

func (t *timeline) attempt(a *history.Attempt) {
	if a.Status == history.Completed {
		// The worker saves no hash for an empty repository, so it never finds one unchanged.
		t.stored, t.skipIsOK = a, !a.StoredEmpty()
		t.confirm(a.At)
		return
	}
	if t.cause = a.Status; t.since.IsZero() {
		t.since = a.At
	}
	if !a.At.Before(t.From) {
		t.failures = append(t.failures, a)
	}
	// The worker tries every repository whose head it cannot read, and afterwards skips
	// those whose head it has stored. Any other failure it would try again.
	t.skipIsOK = a.Status == history.Failed && a.Recorded && t.stored != nil && !t.stored.StoredEmpty() &&
		(a.Commit == "" || a.Commit == t.stored.Commit)
}

// skip takes in a whole run that did not try the repository. last is its attempt before that.
func (t *timeline) skip(began time.Time, last *history.Attempt) {
	switch {
	case t.absentAt(began):
		t.cause = causeRemoved
	case t.skipIsOK:
		t.confirm(began)
	case t.cause != causeNotRetried:
		if t.cause = causeNotRetried; last.Status == history.Failed && t.stored != nil {
			if !last.Recorded {
				t.needed = append(t.needed, *last)
			} else if !t.stored.Recorded {
				t.needed = append(t.needed, *t.stored)
			}
		}
	}
}

func (t *timeline) absentAt(when time.Time) bool {
	for _, a := range t.absences {
		if t.stored != nil && a.removedAt.After(t.stored.At) && !when.Before(a.from) && (a.until.IsZero() || when.Before(a.until)) {
			return true
		}
	}
	return false
}

// removedBy is absentAt for a time at which no run began.
func (t *timeline) removedBy(when time.Time) bool {
	return t.absentAt(when) && slices.ContainsFunc(t.absences, func(a absence) bool { return a.removedAt.After(t.stored.At) && !a.removedAt.After(when) })
}

func (t *timeline) confirm(at time.Time) {
	t.note(at)
	t.currentAt, t.since, t.cause = at, at, ""
}

// note reports whether the time up to end is a gap, and keeps it if it is the period's longest.
func (t *timeline) note(end time.Time) bool {
	if t.since.IsZero() || t.cause == "" && end.Sub(t.since) <= t.maxPause {
		return false
	}
	gap := &Gap{From: latest(t.since, t.From), To: end, Cause: cmp.Or(t.cause, causeNoRuns)}
	if gap.length() > t.longest.length() {
		t.longest = gap
	}
	return true
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Needed returns the attempts whose results a report of the period has to see.
// They are failures that no run tried again, so there are few.
func Needed(v *history.View, p Period) (needed []history.Attempt) {
	s := scheduleOf(v, p)
	for _, r := range v.Repos {
		attempts := p.attemptsOf(r)
		if slices.ContainsFunc(attempts, func(a history.Attempt) bool { return a.Status == history.Failed }) {
			t := timeline{schedule: s}
			t.follow(attempts, p.To)
			needed = append(needed, t.needed...)
		}
	}
	return needed
}

// attemptsOf returns r's attempts, newest first, back to its last success before the period.
func (p Period) attemptsOf(r *history.Repo) []history.Attempt {
	attempts := r.All()
	if i := slices.IndexFunc(attempts, func(a history.Attempt) bool { return a.Status == history.Completed && a.At.Before(p.From) }); i >= 0 {
		return attempts[:i+1]
	}
	return attempts
}
