package history

import (
	"fmt"
	"slices"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
)

const (
	// recentRuns is how many runs tell what is usual.
	recentRuns = 30
	// maxHealed bounds the interrupted runs that are listed though a later run has made up for them.
	maxHealed = 10
)

// fullRuns returns the runs over all repositories, and marks the others. A run
// that was asked for one repository says nothing of the schedule or of the others.
func fullRuns(runs []Run) (full []*Run) {
	several := slices.ContainsFunc(runs, func(r Run) bool { return r.TotalRepos > 2 })
	for i := range runs {
		r := &runs[i]
		if r.targeted = several && r.TotalRepos == 1; !r.targeted {
			full = append(full, r)
		}
	}
	return full
}

// recent returns the runs that tell what is usual.
func (v *View) recent() []*Run { return v.full[:min(len(v.full), recentRuns)] }

// cutShort reports whether the run ended before it had been through its repositories.
func (r *Run) cutShort() bool {
	return upstream.Interrupted(r.Run) || r.Status == Failed && r.Failed == 0
}

func (r *Run) finished() bool { return r.Status != upstream.Running && !r.cutShort() }

// lastFinished returns the newest run that went through all repositories, or nil.
func (v *View) lastFinished() *Run {
	if i := slices.IndexFunc(v.full, (*Run).finished); i >= 0 {
		return v.full[i]
	}
	return nil
}

// Running reports whether the newest run is still under way.
func (v *View) Running() bool { return len(v.Runs) > 0 && v.Runs[0].Status == upstream.Running }

// UsualMaxAge returns, in whole hours, how old the newest run may get before it is overdue.
func (v *View) UsualMaxAge() time.Duration {
	runs := v.recent()
	// A few runs within an hour are someone setting the system up, not a schedule.
	if n := len(runs); n < 3 || n < recentRuns && runs[0].StartedAt.Sub(runs[n-1].StartedAt) < time.Hour {
		return 2 * day
	}
	gaps := make([]time.Duration, len(runs)-1)
	for i := range gaps {
		gaps[i] = runs[i].StartedAt.Sub(runs[i+1].StartedAt)
	}
	slices.Sort(gaps)
	// The second term allows for pauses that recur, such as nights and weekends.
	recurring := gaps[len(gaps)-2-len(gaps)/20]
	age := max(2*gaps[len(gaps)/2], recurring*5/4)
	return max(age.Round(time.Hour), time.Hour)
}

// AuditRuns returns what the newest runs alone show to be wrong with the worker.
func AuditRuns(rows []openapi.Run, now time.Time) []Finding {
	v := &View{Runs: make([]Run, len(rows))}
	for i := range rows {
		v.Runs[i].Run = &rows[i]
	}
	v.full = fullRuns(v.Runs)
	a := &audit{View: v, Terms: Terms{Now: now, MaxAge: v.UsualMaxAge()}}
	a.checkSchedule()
	a.checkRuns()
	return a.findings
}

func (a *audit) checkRuns() {
	longest := 20 * time.Minute
	for _, r := range a.recent() {
		if r.finished() {
			longest = max(longest, time.Duration(r.DurationMs)*time.Millisecond)
		}
	}
	finished, healed := a.lastFinished(), 0
	for i := range a.Runs {
		r := &a.Runs[i]
		past := finished != nil && r.StartedAt.Before(finished.StartedAt)
		if past && (healed == maxHealed || finished.StartedAt.Sub(r.StartedAt) > month) {
			break
		}
		f := Finding{Severity: High, RunID: r.ID}
		switch age, reached := a.Now.Sub(r.StartedAt), r.Successful+r.Failed+r.Skipped; {
		case r.cutShort():
			f.Kind = "run_interrupted"
			f.Evidence = fmt.Sprintf("Run %d (%s) stopped after %d of %d repositories; the Backend shows it as %s.", r.ID, when(r.StartedAt), reached, r.TotalRepos, r.Status)
			f.NextStep = "Look on the worker's host for why it stopped (memory, disk, a restart), then start a new run with trigger_backup_run."
		case r.Status == upstream.Running && age > 3*longest:
			f.Kind = "run_stuck"
			f.Evidence = fmt.Sprintf("Run %d has been running for %s, over three times as long as any recent run, and is through %d of %d repositories.", r.ID, spanText(age), reached, r.TotalRepos)
			f.NextStep = fmt.Sprintf("See where it stands with get_execution_logs for run_id %d, and restart the worker if it hangs.", r.ID)
		default:
			continue
		}
		if past {
			healed++
			f.Severity, f.NextStep = Low, "Nothing, unless it happens often."
			f.Evidence += fmt.Sprintf(" Run %d has since been through them all.", finished.ID)
		}
		a.report(f)
	}
}

func (a *audit) checkSchedule() {
	f := Finding{
		Kind: "no_recent_run", Severity: Critical, Evidence: "The Backend has no run at all.",
		NextStep: "Check the worker's schedule and its own output. If GitHub refuses to list the repositories (a bad token, a rate limit), the worker ends without recording anything.",
	}
	if len(a.full) > 0 {
		r := a.full[0]
		age := a.Now.Sub(r.StartedAt)
		if age <= a.MaxAge {
			return
		}
		if age <= 3*a.MaxAge {
			f.Severity = High
		}
		f.RunID = r.ID
		f.Evidence = fmt.Sprintf("The newest run over all repositories, run %d, began %s ago (%s); the limit is %s.", r.ID, spanText(age), when(r.StartedAt), Count(int(a.MaxAge/time.Hour), "hour"))
	}
	a.report(f)
}

// checkCount reports that the worker finds markedly fewer repositories than it lately did.
func (a *audit) checkCount() {
	now := a.lastFinished()
	if now == nil {
		return
	}
	var worst Finding
	most, earlier := now, a.full[slices.Index(a.full, now):]
	for i := 1; i < len(earlier); i++ {
		r, first := earlier[i], earlier[i-1] // first is the run with which the count fell
		if i >= recentRuns && a.Now.Sub(first.StartedAt) > month {
			break
		}
		lost := r.TotalRepos - now.TotalRepos
		if r.TotalRepos <= most.TotalRepos || now.TotalRepos > 0 && (lost < 2 || lost*10 < r.TotalRepos) {
			continue
		}
		most = r
		severity := a.byAge(first.StartedAt, Medium, Low)
		if lost*2 >= r.TotalRepos {
			severity = a.byAge(first.StartedAt, High, Medium)
		}
		// An older and larger fall must not make a new one look old.
		if worst.Kind == "" || severity.rank() <= worst.Severity.rank() {
			worst = Finding{
				Kind: "repo_count_dropped", Severity: severity, RunID: first.ID,
				Evidence: fmt.Sprintf("Run %d found %s, but run %d found %d. The worker removes the archives of those that it no longer sees.", r.ID, Count(r.TotalRepos, "repository"), now.ID, now.TotalRepos),
				NextStep: "Unless they were deleted on purpose, check that the worker's token still reaches every organisation and private repository.",
			}
		}
	}
	if worst.Kind != "" {
		a.report(worst)
	}
}
