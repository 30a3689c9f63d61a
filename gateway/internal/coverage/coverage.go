// Package coverage judges the evidence that package history gathers. [Judge] is
// a pure function from facts to findings and a verdict.
//
// Evidence outranks inference. The Backend's rows are a claim, and the store is
// a witness. A guess may raise a finding, and never excuses one.
package coverage

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/prose"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/errcode"
)

// The verdicts.
const (
	OK      = "ok"
	AtRisk  = "at_risk"
	Unknown = "unknown"
)

// What an audit can check.
const (
	CheckedRuns     = "runs"     // the Backend's runs, results and log
	CheckedFiles    = "files"    // the archive folder
	CheckedStore    = "store"    // the folder's git history
	CheckedRemote   = "remote"   // the head of the store's remote
	CheckedContents = "contents" // every archive, read to its end
)

// Options is what an audit goes by besides the evidence.
type Options struct {
	Now    time.Time
	MaxAge time.Duration // of the newest run
	// Verify says that the archives were to be read, and Checks has the outcomes.
	Verify bool
	Checks []history.Check
}

// A Report is the outcome of an audit.
type Report struct {
	Verdict, Summary string
	Repositories     int       // that have an attempt
	Findings         []Finding // in the order of their keys
	Checked          []string
	// Failed has a sentence for each check that should have run and did not. Any rules out OK.
	Failed []string
	// NotSetUp has a sentence for each check that this system has no witness for.
	NotSetUp []string
}

// audit is a Report being made.
type audit struct {
	*history.Evidence
	Options
	Report
	*Listing
}

// Judge returns what the evidence shows.
func Judge(e *history.Evidence, o Options) Report {
	a := &audit{Evidence: e, Options: o, Listing: ListingOf(e), Report: Report{Checked: []string{}}}
	a.checkWitnesses()
	a.Findings = append(a.Findings, JudgeRuns(e.View, o.Now, o.MaxAge)...)
	a.checkCount()
	var unsized []string
	for _, r := range e.Repos {
		if r.Last() == nil {
			continue
		}
		a.Repositories++
		if departure := a.Departure(r); departure != nil {
			a.checkDeparture(r, departure)
			continue
		}
		a.checkNewestAttempt(r)
		a.checkFlapping(r)
		a.checkShrinking(r)
		a.checkArchive(r)
		if r.SizesUnknown {
			unsized = append(unsized, r.Name)
		}
	}
	if len(unsized) > 0 {
		a.fail("shrunk, archive_size_mismatch: recorded sizes could not be read for %s", prose.Some(unsized))
	}
	a.checkContents()

	slices.SortFunc(a.Findings, func(f, g Finding) int { return strings.Compare(f.Key(), g.Key()) })
	whole := len(a.Failed) == 0 && !e.Stale
	switch {
	case slices.ContainsFunc(a.Findings, func(f Finding) bool { return f.Severity != Low }):
		a.Verdict = AtRisk
	case whole:
		a.Verdict = OK
	default:
		a.Verdict = Unknown
	}
	a.Summary = a.summary(whole)
	return a.Report
}

// report adds a finding about r, which may be nil.
func (a *audit) report(r *history.Repo, f Finding) {
	if r != nil {
		f.Repository = r.Name
		if own := a.VersionsOf(r); len(own) > 0 && f.RecoverableVersion == "" && f.Kind != archiveCorrupt {
			f.RecoverableVersion = own[0].Commit
		}
	}
	a.Findings = append(a.Findings, f)
}

func (a *audit) fail(format string, args ...any) {
	a.Failed = append(a.Failed, fmt.Sprintf(format, args...))
}

// checkWitnesses notes what could be checked, and reports a store that is gone.
func (a *audit) checkWitnesses() {
	for _, gap := range a.Gaps {
		a.fail("history: %s", gap)
	}
	if unnamed := a.Unnamed(); unnamed != "" {
		a.fail("never_backed_up: %s", unnamed)
	} else if a.unaccounted > 0 && !a.Running() {
		a.fail("removed_from_backup: run %d counted %s more than the store accounts for, so one that seems to have left may still be listed and not be backed up", a.Runs[0].ID, prose.Count(a.unaccounted, "repository"))
	}
	if len(a.Gaps) == 0 && !a.Stale {
		a.Checked = append(a.Checked, CheckedRuns)
	}

	const fileKinds, storeKinds = "archive_missing, archive_size_mismatch, ", "removed_from_backup, not_pushed"
	switch {
	case a.Store == nil && a.Verify:
		a.fail(fileKinds+storeKinds+", archive_corrupt, content_incomplete: %v", a.StoreErr)
		return
	case a.NoSidecar:
		a.NotSetUp = append(a.NotSetUp, fileKinds+storeKinds+": "+a.StoreErr.Error())
		return
	case a.Store == nil:
		a.fail(fileKinds+storeKinds+": %v", a.StoreErr)
		return
	}
	a.Checked = append(a.Checked, CheckedFiles)
	switch {
	case upstream.CodeOf(a.Store.GitErr) == errcode.Unsupported:
		a.NotSetUp = append(a.NotSetUp, storeKinds+": this sidecar cannot read the store's history; have the operator upgrade it")
	case a.Store.GitErr != nil:
		a.fail(storeKinds+": %v", a.Store.GitErr)
	case a.Store.IsGit:
		a.Checked = append(a.Checked, CheckedStore)
		a.checkRemote()
		a.checkLock()
	case a.WorkerPushes:
		a.report(nil, Finding{
			Kind: "store_unavailable", Severity: High,
			Evidence: "The log says that the worker commits and pushes its archives, but the archive folder is not a git repository. Earlier versions are not on this host, and nothing shows that the remote has the files.",
			NextStep: "Check that the sidecar's BACKUP_ARCHIVE_PATH is the worker's _Repos folder, with its .git. If .git is lost, get it back from the remote, in the worker's directory: git clone --no-checkout --branch main REMOTE store.new && mv store.new/.git _Repos/ && rmdir store.new && git -C _Repos reset --quiet",
		})
	default:
		a.NotSetUp = append(a.NotSetUp, storeKinds+": the archive folder is not a git repository")
	}
}

func (a *audit) checkRemote() {
	switch remote := a.Store.Remote; remote.Status {
	case "ok":
		a.Checked = append(a.Checked, CheckedRemote)
	case "not_configured":
		a.NotSetUp = append(a.NotSetUp, "remote: not_pushed goes by what the worker last pushed, so a remote that has since been lost goes unseen; have the operator set the sidecar's SIDECAR_STORE_REMOTE")
	case "diverged":
		a.Checked = append(a.Checked, CheckedRemote)
		a.report(nil, Finding{
			Kind: "store_unavailable", Severity: High,
			Evidence: fmt.Sprintf("The remote's main is at %s, which is not in the store's history. The remote may lack archives, and will refuse the worker's pushes.", remote.Head),
			NextStep: "Find out who else pushed to the remote, and check SIDECAR_STORE_REMOTE. In the worker's directory, git -C _Repos fetch origin && git -C _Repos log --stat main..origin/main shows the commits.",
		})
	default:
		a.fail("remote: the only copy off the worker's host could not be seen; have the operator check that it still exists: %s", remote.Message)
	}
}

// checkLock reports a lock that will fail the next commit. It is low, since nothing is lost until then.
func (a *audit) checkLock() {
	if a.staleLock() {
		a.report(nil, Finding{
			Kind: "store_unavailable", Severity: Low,
			Evidence: "_Repos/.git/index.lock has existed since " + prose.Time(*a.Store.IndexLockedAt) + ", and no run is under way. Every commit fails until it is removed.",
			NextStep: "Check that no git command is running in _Repos, then remove the lock.",
			Commands: []string{removeLock},
		})
	}
}

func (a *audit) staleLock() bool {
	return a.Store != nil && a.Store.IndexLockedAt != nil && !a.Running()
}

// hasGit reports whether the store's history was read.
func hasGit(e *history.Evidence) bool { return e.Store != nil && e.Store.IsGit }
