package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github-backup-mcp/gateway/internal/cause"
	"github-backup-mcp/gateway/internal/prose"
	"github-backup-mcp/openapi"
	"github-backup-mcp/redact"
	"github-backup-mcp/upstream"
)

// ViewOf returns the view of a whole database, for tests and benchmarks.
func ViewOf(runs []openapi.Run, results []openapi.Result, logs []openapi.Log) *View {
	rows := newRowSet(redact.New(nil), maxBytes)
	for i := range logs {
		rows.addLine(&logs[i])
	}
	byRun := map[int64][]openapi.Result{}
	for _, r := range results {
		byRun[r.RunID] = append(byRun[r.RunID], r)
	}
	for _, run := range runs {
		rows.addRun(&run)
		rows.addDetails(run.ID, &openapi.RunDetail{Run: run, Results: byRun[run.ID]})
	}
	rows.setTotal(len(runs))
	return rows.current()
}

// current returns the view of the rows. It includes attempts from the newest run
// back to the first run whose attempts are not all known. Beyond that run, a
// failure could be seen without the success that followed it.
func (rows *rowSet) current() *View {
	if rows.view != nil {
		return rows.view
	}
	v := &View{WorkerPushes: rows.pushes, Runs: make([]Run, 0, rows.listed), byKey: map[string]*Repo{}, byName: map[string][]*Repo{}}
	var (
		covered int
		stopped bool
		holes   []int64
	)
	for _, id := range rows.newestFirst() {
		r := rows.runs[id]
		if r.row == nil {
			continue
		}
		attempts, accounted := r.attempts()
		waiting := !r.at.After(rows.linesAfter) // its lines are yet to be read
		if !accounted && !waiting && !r.detailsCurrent() {
			v.needDetails = append(v.needDetails, id)
		}
		// Runs that an earlier view covered stay covered, or one unread new run would hide them all.
		if rows.shown.IsZero() || r.at.Before(rows.shown) {
			stopped = stopped || waiting || !accounted && !r.detailsCurrent() && r.misses == 0 && upstream.Final(r.row)
		}
		run := Run{Run: r.row, logged: r.lastLine != 0 && (rows.firstLine.Before(r.at) || r.opening != 0 && r.opening < r.lastLine)}
		if !stopped {
			if covered++; !accounted && (!r.detailsCurrent() || !r.covers(attempts)) {
				holes = append(holes, id)
			}
			v.addAttempts(&run, attempts)
			run.ErrorLines = slices.Clone(r.errors)
			run.Settled = upstream.Final(r.row) && accounted && run.logged && !waiting && !r.clipped &&
				!slices.ContainsFunc(run.Failures, func(a Attempt) bool { return !a.Recorded })
		}
		v.Runs = append(v.Runs, run)
	}
	if covered > 0 {
		rows.shown = v.Runs[covered-1].StartedAt
	}

	switch {
	case !rows.floor.IsZero():
		v.gap("only the newest %d of %d runs are covered, since the history is too long to hold", covered, rows.total)
	case covered < rows.total || !rows.runsAfter.IsZero():
		v.gap("only the newest %d of %d runs have been read", covered, rows.total)
	case !rows.linesAfter.IsZero():
		v.gap("the log has been read only back to %s", rows.linesAfter.Format(time.RFC3339))
	}
	if len(holes) > 0 {
		v.gap("neither the log nor the details gave all the results of %s", prose.List("run", holes))
	}
	v.Partial = len(v.Gaps) > 0
	v.finish(rows.largest)
	rows.view = v
	return v
}

func (v *View) gap(format string, args ...any) { v.Gaps = append(v.Gaps, fmt.Sprintf(format, args...)) }

// attempts returns the run's results, with its lines for those that are
// lacking, and whether that is surely all of them.
func (r *record) attempts() (all []Attempt, accounted bool) {
	read := r.detailsCurrent()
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

// addAttempts gives a run's attempts to their repositories. Runs come newest first.
func (v *View) addAttempts(run *Run, attempts []Attempt) {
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

// finish works out each repository's state, and which runs' details are still needed.
func (v *View) finish(largest []openapi.Repo) {
	for i := range largest {
		v.ensure(largest[i].FullName).addLargest(&largest[i])
	}
	finished := v.LastFinished()
	var newest, older []int64
	var warned, unseen []string
	for _, key := range slices.Sorted(maps.Keys(v.byKey)) {
		repo := v.byKey[key]
		v.Repos = append(v.Repos, repo)
		v.byName[baseName(key)] = append(v.byName[baseName(key)], repo)
		repo.LastSuccess = FirstSuccess(repo.Attempts)
		needed := repo.findShrinkage()
		// Whether a failure that was not retried matters depends on its commit.
		if last := repo.Last(); last != nil && last.Status == Failed && finished != nil && finished.Follows(last) {
			needed = append(needed, *last)
		}
		if s := repo.LastSuccess; s != nil && s.unread {
			newest = append(newest, s.RunID)
		}
		older = append(older, unread(needed)...)
		switch {
		case repo.warning != nil && (finished == nil || !finished.Follows(repo.warning)): // an oversized one would be back
			warned = append(warned, repo.Name)
		case len(repo.Attempts) == 0 && repo.largest != nil && !v.Partial:
			unseen = append(unseen, repo.Name)
		}
	}
	slices.Sort(newest)
	slices.Reverse(newest)
	v.needDetails = slices.Concat(v.needDetails, newest, older)

	if len(warned) > 0 {
		v.gap("the last trace of %s is a log line in unknown words, with no result; get_execution_logs shows it", prose.List("repository", warned))
	}
	if len(unseen) > 0 {
		v.gap("the Backend lists %s, but no run has a result to show", prose.List("repository", unseen))
	}
	if finished != nil && finished.Skipped > 0 && !finished.logged {
		v.gap("the log lacks the lines of run %d, so archives skipped as oversized may go unseen", finished.ID)
	}
}

// unread returns the runs whose details would say more about the attempts.
func unread(attempts []Attempt) (runs []int64) {
	for _, a := range attempts {
		if a.unread {
			runs = append(runs, a.RunID)
		}
	}
	return runs
}
