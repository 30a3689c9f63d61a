package coverage

import (
	"fmt"

	"github-backup-mcp/gateway/internal/cause"
	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/prose"
)

// checkNewestAttempt reports a repository whose newest attempt stored nothing.
func (a *audit) checkNewestAttempt(r *history.Repo) {
	last := r.Last()
	if last.Status == history.Completed || a.skippedAsCurrent(r) {
		return
	}
	never := !r.EverStored() && !a.Partial
	f := a.failing(r)
	if last.Status == history.Oversized {
		f = oversized(r)
	}
	switch {
	case r.LastSuccess != nil:
		f.Evidence += " Its last backup is from " + r.LastSuccess.Where() + "."
	case never:
		f.Evidence += " It has never been backed up."
	default:
		f.Evidence += " No success is in the history that was read."
	}
	if r.LastSuccess != nil && a.notRetried(r) {
		// After a force-push back to the saved commit, only a forced backup clears this.
		f.Severity = a.byAge(last.At, High, Medium)
		f.Evidence += " Later runs have not tried it again, so it may have left GitHub, or have gone back to the commit that is stored."
		f.NextStep, f.Commands = "If it still exists, "+thenRun, forgetHash(r)
	}

	if !never || last.Status == history.Oversized { // otherwise never_backed_up says it all
		a.report(r, f)
	}
	if never {
		f.Kind, f.Severity, f.RunID = "never_backed_up", Critical, last.RunID
		a.report(r, f)
	}
}

// notRetried reports whether a whole run has passed since r's newest attempt.
func (a *audit) notRetried(r *history.Repo) bool {
	finished := a.LastFinished()
	return finished != nil && finished.Follows(r.Last())
}

// skippedAsCurrent reports whether a failure is over although no success
// followed it. The worker tries every repository whose head it cannot read, and
// afterwards skips those whose head is the commit that it has already stored.
func (a *audit) skippedAsCurrent(r *history.Repo) bool {
	last := r.Last()
	return last.Status == history.Failed && r.LastSuccess != nil && a.notRetried(r) &&
		last.Recorded && (last.Commit == "" || last.Commit == r.LastSuccess.Commit)
}

func (a *audit) failing(r *history.Repo) Finding {
	last, n := r.Last(), history.Streak(r.All(), history.Failed)
	d := last.Diagnosis()
	streak := "Its newest attempt failed,"
	if n > 1 {
		streak = fmt.Sprintf("It has failed %d times in a row, last", n)
	}
	f := Finding{
		Kind: "failing", Severity: High, RunID: last.RunID, NextStep: d.Advice,
		Evidence: fmt.Sprintf("%s in %s; cause: %s, step: %s.", streak, last.Where(), d.Cause, d.Step),
	}
	if n >= 3 {
		f.Severity = Critical
	}
	switch {
	case d.Step == cause.Commit && a.staleLock():
		f.Evidence += " _Repos/.git/index.lock exists, which fails every commit."
		f.NextStep, f.Commands = "Check that no git command is running in _Repos, remove the lock, and start a run with trigger_backup_run.", []string{removeLock}
	case d.Cause == cause.Unknown:
		f.NextStep = fmt.Sprintf("Call diagnose_backup_failure with run_id %d, for what is known and a command that shows more.", last.RunID)
	}
	return f
}

func oversized(r *history.Repo) Finding {
	all := r.All()
	first := &all[history.Streak(all, history.Oversized)-1]
	return Finding{
		Kind: "oversized_skipped", Severity: High, RunID: first.RunID,
		Evidence: fmt.Sprintf("Its archive has been skipped as over 95 MiB since %s, last in run %d. The runs count that as unchanged, but the archive is neither committed nor pushed.", first.Where(), r.Last().RunID),
		NextStep: "Back it up by other means, such as git clone --mirror into object storage, or move its large files out of the repository.",
	}
}

func (a *audit) checkFlapping(r *history.Repo) {
	recent := r.Recent
	var ends []int64 // the last run of each streak of failures
	var newest *history.Attempt
	for i := range recent {
		if recent[i].Status == history.Failed && (i == 0 || recent[i-1].Status != history.Failed) {
			ends = append(ends, recent[i].RunID)
			if newest == nil {
				newest = &recent[i]
			}
		}
	}
	if len(ends) < 3 {
		return
	}
	severity := a.byAge(newest.At, Medium, Low)
	if history.Streak(recent, history.Completed) >= 3 {
		severity = Low
	}
	a.report(r, Finding{
		Kind: "flapping", Severity: severity, RunID: newest.RunID,
		Evidence: fmt.Sprintf("It failed %d separate times in its last %d attempts: %s.", len(ends), len(recent), prose.List("run", ends)),
		NextStep: "Compare the failures with get_repository_history; a fault that comes and goes is often the network, a timeout or memory.",
	})
}

func (a *audit) checkShrinking(r *history.Repo) {
	s := r.Shrinkage
	if s == nil {
		return
	}
	f := Finding{
		Kind: "shrunk", Severity: a.byAge(s.Last.At, High, Medium), RunID: s.First.RunID,
		Evidence: fmt.Sprintf("Its archive fell from %s at its largest to %s by %s, and is now %s.", prose.Bytes(s.Peak), prose.Bytes(s.First.Size), s.First.Where(), prose.Bytes(r.LastSuccess.Size)),
		NextStep: "Ask its owner whether files were removed on purpose. If not, list_archive_versions shows the earlier archives, and restore_repository gets one back.",
	}
	if s.Last != s.First {
		f.Evidence += " It last halved in " + s.Last.Where() + "."
	}
	a.report(r, f)
}
