package history

import (
	"fmt"
	"slices"
	"time"

	"github-backup-mcp/gateway/internal/cause"
)

// A Severity says how soon a finding needs attention.
type Severity string

// The severities. Only a low one leaves the verdict ok.
const (
	Critical Severity = "critical"
	High     Severity = "high"
	Medium   Severity = "medium"
	Low      Severity = "low"
)

// Severities lists them, worst first.
var Severities = []Severity{Critical, High, Medium, Low}

func (s Severity) rank() int { return slices.Index(Severities, s) }

// The verdicts.
const (
	OK      = "ok"
	AtRisk  = "at_risk"
	Unknown = "unknown"
)

const (
	day   = 24 * time.Hour
	week  = 7 * day
	month = 30 * day
)

// A Finding is one thing wrong with the backups.
type Finding struct {
	Kind       string   `json:"kind"`
	Severity   Severity `json:"severity"`
	Repository string   `json:"repository,omitempty"`
	RunID      int64    `json:"run_id,omitempty"`
	Evidence   string   `json:"evidence"`
	NextStep   string   `json:"next_step"`

	file string // of a corrupt archive, which may be no repository's
}

// Key sorts findings worst first, and tells any two apart.
func (f *Finding) Key() string {
	subject := f.Repository
	if subject == "" {
		subject = fmt.Sprintf("%019d", f.RunID)
	}
	return fmt.Sprintf("%d %s %s %s", f.Severity.rank(), f.Kind, subject, f.file)
}

// Verdict judges findings. whole says that they rest on all the data, freshly read.
func Verdict(findings []Finding, whole bool) string {
	switch {
	case slices.ContainsFunc(findings, func(f Finding) bool { return f.Severity != Low }):
		return AtRisk
	case !whole:
		return Unknown
	}
	return OK
}

// Terms is what an audit goes by besides the history.
type Terms struct {
	Now    time.Time
	MaxAge time.Duration // of the newest run
	Files  *Files        // nil leaves out the checks of archives
}

// audit is an audit under way.
type audit struct {
	*View
	Terms
	findings []Finding
}

func (a *audit) report(f Finding) { a.findings = append(a.findings, f) }

// Audit returns what is wrong, in no order, and the repositories whose sizes
// are not known well enough to be checked.
func (v *View) Audit(t Terms) (findings []Finding, unsized []string) {
	a := &audit{View: v, Terms: t}
	a.checkSchedule()
	a.checkRuns()
	a.checkCount()
	for _, r := range v.Repos {
		if r.Last() == nil {
			continue
		}
		a.checkOutcome(r)
		a.checkFlapping(r)
		a.checkShrinking(r)
		if r.unsized {
			unsized = append(unsized, r.Name)
		}
	}
	a.checkFiles()
	return a.findings, unsized
}

// checkOutcome reports a repository whose newest attempt stored nothing.
func (a *audit) checkOutcome(r *Repo) {
	last := r.Last()
	if last.Status == Completed {
		return
	}
	never := r.LastSuccess == nil && !a.partial && (r.largest == nil || r.largest.LastStatus != Completed)
	stored := "No success is in the history that was read."
	if r.LastSuccess != nil {
		stored = "Its last backup is from " + r.LastSuccess.where() + "."
	} else if never {
		stored = "It has never been backed up."
	}

	n := leading(r.Attempts, last.Status)
	f := Finding{Kind: "failing", Severity: High, Repository: r.Name, RunID: last.RunID}
	if last.Status == Oversized {
		first := &r.Attempts[n-1]
		f.Kind, f.RunID = "oversized_skipped", first.RunID
		f.Evidence = fmt.Sprintf("Its archive has been skipped as over 95 MiB since %s, last in run %d; the runs count that as unchanged. %s", first.where(), last.RunID, stored)
		f.NextStep = "Back it up by other means, such as git clone --mirror into object storage, or move its large files out of the repository."
	} else {
		d := last.Diagnosis()
		streak := "Its newest attempt failed,"
		if n > 1 {
			streak = fmt.Sprintf("It has failed %d times in a row, last", n)
		}
		f.Evidence = fmt.Sprintf("%s in %s; cause: %s, step: %s. %s", streak, last.where(), d.Cause, d.Step, stored)
		if f.NextStep = d.Advice; d.Cause == cause.Unknown {
			f.NextStep = fmt.Sprintf("Call diagnose_backup_failure with run_id %d, for what is known and a command that shows more.", last.RunID)
		}
		if n >= 3 {
			f.Severity = Critical
		}
	}

	found := []Finding{f}
	if never {
		f.Kind, f.Severity, f.RunID = "never_backed_up", Critical, last.RunID
		if found = append(found, f); last.Status == Failed {
			found = found[1:] // it says all that "failing" would
		}
	}
	for _, f := range found {
		if r.departed {
			f.Severity = a.byAge(last.At, Medium, Medium)
			f.Evidence += " Later runs have not tried it, so it may have left GitHub or the worker's reach."
			f.NextStep = "Check whether it still exists and should be backed up; if it does, give the worker access to it again."
		}
		a.report(f)
	}
}

// byAge returns the severity of what happened at t: low once it is a month old.
func (a *audit) byAge(t time.Time, thisWeek, thisMonth Severity) Severity {
	switch age := a.Now.Sub(t); {
	case age < week:
		return thisWeek
	case age < month:
		return thisMonth
	}
	return Low
}

func (a *audit) checkFlapping(r *Repo) {
	recent := r.Attempts[:min(len(r.Attempts), 10)]
	var spells []int64 // the last run of each spell of failures
	newest := -1
	for i, attempt := range recent {
		if attempt.Status == Failed && (i == 0 || recent[i-1].Status != Failed) {
			if spells = append(spells, attempt.RunID); newest < 0 {
				newest = i
			}
		}
	}
	if len(spells) < 3 {
		return
	}
	severity := a.byAge(recent[newest].At, Medium, Low)
	if leading(recent, Completed) >= 3 {
		severity = Low
	}
	a.report(Finding{
		Kind: "flapping", Severity: severity, Repository: r.Name, RunID: spells[0],
		Evidence: fmt.Sprintf("It failed %d separate times in its last %d attempts: %s.", len(spells), len(recent), list("run", spells)),
		NextStep: "Compare the failures with get_repository_history; a fault that comes and goes is often the network, a timeout or memory.",
	})
}

func (a *audit) checkShrinking(r *Repo) {
	if r.shrank == nil {
		return
	}
	evidence := fmt.Sprintf("Its archive fell from %s at its largest to %s by %s, and is now %s.", bytesText(r.peak), bytesText(r.shrank.Size), r.shrank.where(), bytesText(r.LastSuccess.Size))
	if r.lastFall != r.shrank {
		evidence += " It last halved in " + r.lastFall.where() + "."
	}
	a.report(Finding{
		Kind: "shrunk", Severity: a.byAge(r.lastFall.At, High, Medium), Repository: r.Name, RunID: r.shrank.RunID, Evidence: evidence,
		NextStep: "Ask its owner whether files were removed on purpose. If not, recover the earlier archive from the git history of the store.",
	})
}

// Corrupt returns the finding for a file that failed verification. repos are those stored in it.
func Corrupt(file string, repos []*Repo, fault string) Finding {
	f := Finding{
		Kind: "archive_corrupt", Severity: Critical, Evidence: file + " failed verification: " + fault,
		NextStep: "Do not restore from it. Recover the file from the git history of the store, or back the repository up again.",
		file:     file,
	}
	if holder := Holder(repos); holder != nil {
		f.Repository, f.RunID = holder.Name, holder.LastSuccess.RunID
	} else if len(repos) > 0 {
		f.Repository = repos[0].Name
	}
	return f
}
