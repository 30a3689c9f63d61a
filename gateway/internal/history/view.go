package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github-backup-mcp/gateway/internal/cause"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
)

// A View is the history at one moment. It never changes.
type View struct {
	Runs  []Run   // every run read, newest first
	Repos []*Repo // by key

	// Gaps has a sentence for each way in which attempts may be missing.
	Gaps []string
	// Next says how to get further, if that can be done.
	Next string

	byKey   map[string]*Repo
	byName  map[string][]*Repo // by the lower-case name without its owner
	full    []*Run             // the runs over all repositories, newest first
	doubts  []int64            // runs whose details are needed, most urgent first
	surplus int                // known repositories that the last whole run did not count, besides those departed
	partial bool               // results may be missing, so "never" cannot be said
}

// A Run is a run's row, and what the view knows of it.
type Run struct {
	*openapi.Run
	Failures   []Attempt
	ErrorLines []openapi.Log // oldest first
	// Settled says that the run is over, and that these are all its failures
	// and error lines, as the Backend has them.
	Settled bool

	logged   bool // its log lines are all there
	targeted bool // it was asked for one repository
}

// Repo returns the repository owner/name, in any letter case, or nil.
func (v *View) Repo(fullName string) *Repo { return v.byKey[strings.ToLower(fullName)] }

// Run returns the run with this id, or nil.
func (v *View) Run(id int64) *Run {
	if i := slices.IndexFunc(v.Runs, func(r Run) bool { return r.ID == id }); i >= 0 {
		return &v.Runs[i]
	}
	return nil
}

// Named returns the repositories with this name under any owner, in any letter case.
func (v *View) Named(name string) []*Repo { return v.byName[strings.ToLower(name)] }

// current returns the view of what the ledger holds. It takes in attempts from
// the newest run back to the first that is not yet accounted for: beyond that,
// a failure could be seen without the success that followed it.
func (l *ledger) current() *View {
	if l.view != nil {
		return l.view
	}
	v := &View{Runs: make([]Run, 0, l.listed), byKey: map[string]*Repo{}, byName: map[string][]*Repo{}}
	var (
		vouched int
		stopped bool
		holes   []int64
	)
	for _, id := range l.newestFirst() {
		r := l.runs[id]
		if r.row == nil {
			continue
		}
		attempts, accounted := r.attempts()
		waiting := !r.at.After(l.linesAfter) // its lines are yet to be read
		if !accounted && !waiting && !r.read() {
			v.doubts = append(v.doubts, id)
		}
		// What was once shown stays, or one unread run at the top would hide all the rest.
		if l.shown.IsZero() || r.at.Before(l.shown) {
			stopped = stopped || waiting || !accounted && !r.read() && r.misses == 0 && upstream.Final(r.row)
		}
		run := Run{Run: r.row, logged: r.lastLine != 0 && (l.firstLine.Before(r.at) || r.opening != 0 && r.opening < r.lastLine)}
		if !stopped {
			if vouched++; !accounted && (!r.read() || !r.covers(attempts)) {
				holes = append(holes, id)
			}
			v.take(&run, attempts)
			run.ErrorLines = slices.Clone(r.errors)
			run.Settled = upstream.Final(r.row) && accounted && run.logged && !waiting && !r.clipped &&
				!slices.ContainsFunc(run.Failures, func(a Attempt) bool { return !a.Recorded })
		}
		v.Runs = append(v.Runs, run)
	}
	if vouched > 0 {
		l.shown = v.Runs[vouched-1].StartedAt
	}

	switch {
	case !l.floor.IsZero():
		v.gap("only the newest %d of %d runs are covered, since the history is too long to hold", vouched, l.total)
	case vouched < l.total || !l.runsAfter.IsZero():
		v.gap("only the newest %d of %d runs have been read", vouched, l.total)
	case !l.linesAfter.IsZero():
		v.gap("the log has been read only back to %s", l.linesAfter.Format(time.RFC3339))
	}
	if len(holes) > 0 {
		v.gap("neither the log nor the details gave all the results of %s", list("run", holes))
	}
	v.partial = len(v.Gaps) > 0
	v.finish(l.largest)
	l.view = v
	return v
}

func (v *View) gap(format string, args ...any) { v.Gaps = append(v.Gaps, fmt.Sprintf(format, args...)) }

// attempts returns the run's results, with its lines for those that are
// lacking, and whether that is surely all of them.
func (r *record) attempts() (all []Attempt, accounted bool) {
	read := r.read()
	whole := read && upstream.Final(r.row) && len(r.results) >= r.row.Successful+r.row.Failed
	all = slices.Clone(r.results)
	for _, a := range r.lines {
		switch _, found := slices.BinarySearchFunc(r.results, a, byRepo); {
		case found, whole && a.Status == Completed:
			continue
		case whole && a.Status == Failed:
			a.Status = a.withoutResult()
		}
		a.unread = !read && (a.Status == Completed || a.Status == Failed)
		all = append(all, a)
	}
	successful, failed := count(all)
	// A run that has not ended may not have written its counters yet.
	counted := upstream.Final(r.row) || successful+failed > 0
	return all, whole || counted && successful == r.row.Successful && failed == r.row.Failed
}

// covers reports whether the attempts are at least as many as the run's counters say.
func (r *record) covers(attempts []Attempt) bool {
	successful, failed := count(attempts)
	return successful >= r.row.Successful && failed >= r.row.Failed
}

func count(attempts []Attempt) (successful, failed int) {
	for _, a := range attempts {
		switch a.Status {
		case Completed:
			successful++
		case Failed:
			failed++
		}
	}
	return successful, failed
}

// take hands a run's attempts to their repositories. Runs come newest first.
func (v *View) take(run *Run, attempts []Attempt) {
	for _, a := range slices.Backward(attempts) {
		if text := a.Error; a.Status == Failed {
			a.diagnose = sync.OnceValue(func() cause.Diagnosis { return cause.Of(text) })
			run.Failures = append(run.Failures, a)
		}
		switch repo := v.ensure(a.Repo); {
		case a.Status != unexplained:
			repo.Attempts = append(repo.Attempts, a)
		case len(repo.Attempts) == 0 && repo.warning == nil && run.Status != upstream.Running:
			repo.warning = new(a)
		}
	}
}

func (v *View) ensure(name string) *Repo {
	key := strings.ToLower(name)
	if v.byKey[key] == nil {
		v.byKey[key] = &Repo{Name: name, Key: key}
	}
	return v.byKey[key]
}

// finish works out each repository's state, and what is still in doubt.
func (v *View) finish(largest []openapi.Repo) {
	for i := range largest {
		v.ensure(largest[i].FullName).learn(&largest[i])
	}
	v.full = fullRuns(v.Runs)
	finished := v.lastFinished()
	var newest, older []int64
	var warned, unseen []string
	for _, key := range slices.Sorted(maps.Keys(v.byKey)) {
		repo := v.byKey[key]
		v.Repos = append(v.Repos, repo)
		v.byName[baseName(key)] = append(v.byName[baseName(key)], repo)
		needed := repo.work()
		if s := repo.LastSuccess; s != nil && s.unread {
			newest = append(newest, s.RunID)
		}
		older = append(older, unread(needed)...)
		switch {
		case repo.warning != nil && (finished == nil || !finished.follows(repo.warning)): // an oversized one would be back
			warned = append(warned, repo.Name)
		case len(repo.Attempts) == 0 && repo.largest != nil && !v.partial:
			unseen = append(unseen, repo.Name)
		}
	}
	slices.Sort(newest)
	slices.Reverse(newest)
	v.doubts = slices.Concat(v.doubts, newest, older)

	if len(warned) > 0 {
		v.gap("the last trace of %s is a log line in unknown words, with no result; get_execution_logs shows it", list("repository", warned))
	}
	if len(unseen) > 0 {
		v.gap("the Backend lists %s, but no run has a result to show", list("repository", unseen))
	}
	if finished != nil && finished.Skipped > 0 && !finished.logged {
		v.gap("the log lacks the lines of run %d, so archives skipped as oversized may go unseen", finished.ID)
	}
	if finished != nil && len(v.Gaps) == 0 {
		v.markDepartures(finished)
	}
}

func (r *Run) follows(a *Attempt) bool { return a.RunID != r.ID && a.At.Before(r.StartedAt) }

// unread returns the runs whose details would say more about the attempts.
func unread(attempts []Attempt) (runs []int64) {
	for _, a := range attempts {
		if a.unread {
			runs = append(runs, a.RunID)
		}
	}
	return runs
}
