// Package coverage judges the evidence that package history gathers. [Judge] is
// a pure function from facts to findings and a verdict.
//
// Evidence outranks inference. The Backend's rows are a claim, and the store and
// GitHub are witnesses. A guess may raise a finding, and never excuses one.
package coverage

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/prose"
	"github-backup-mcp/policy/state"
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
	CheckedGitHub   = "github"   // the owners' repositories and their default branches
)

// Options is what an audit goes by besides the evidence.
type Options struct {
	Now    time.Time
	MaxAge time.Duration   // of the newest run
	GitHub *history.GitHub // nil unless it is set up

	// Verified has the last outcome of each file that has not changed since, by
	// the file's name. The faults in them are findings, however old they are.
	Verified map[string]*state.Verification
	// VerifiedErr says why outcomes may be missing from Verified.
	VerifiedErr error
	// VerifiedSince, if set, says that every archive should have a whole outcome from then or later.
	VerifiedSince time.Time

	// Open has the findings of earlier audits that are not known to be resolved, by ID.
	Open map[string]state.LoggedFinding

	Acknowledgements []state.Acknowledgement
	// Scope, if set, limits the report to some repositories and what bears on all.
	Scope *Scope
}

// A Report is the outcome of an audit.
type Report struct {
	Verdict, Summary string
	Repositories     int       // that have an attempt
	Findings         []Finding // in the order of their keys
	// Acknowledged has the findings whose risk is accepted. They are not in Findings, and have no say in the verdict.
	Acknowledged []Acknowledged
	Checked      []string
	// Failed has a sentence for each check that should have run and did not. Any rules out OK.
	Failed []string
	// NotSetUp has a sentence for each check that this system has no witness for.
	NotSetUp []string
	// Whole says that no check failed, and that the evidence is not stale.
	Whole bool

	// All has every finding, acknowledged or not, in scope or not. AllWhole is Whole for those.
	All      []Finding
	AllWhole bool
}

// audit is a Report being made.
type audit struct {
	*history.Evidence
	Options
	Report
	*Listing

	// For the summary: repositories on GitHub that need no backup yet, and archives that were compared or could not be.
	excluded, tooNew, proven, unproven int
	oldestOutcome                      time.Time

	failedOutOfScope bool
}

// Judge returns what the evidence shows.
func Judge(e *history.Evidence, o Options) Report {
	a := &audit{Evidence: e, Options: o, Listing: ListingOf(e), Report: Report{Checked: []string{}}}
	a.checkWitnesses()
	a.Findings = append(a.Findings, JudgeRuns(e.View, o.Now, o.MaxAge)...)
	a.checkCount()
	a.checkUnnamedRemovals()
	var unsized []string
	for _, r := range e.Repos {
		if r.Last() == nil {
			continue
		}
		if a.Scope.Has(r.Name) {
			a.Repositories++
		}
		if departure := a.Departure(r); departure != nil {
			a.checkDeparture(r, departure)
			continue
		}
		a.checkNewestAttempt(r)
		a.checkFlapping(r)
		a.checkShrinking(r)
		a.checkArchive(r)
		if e.SizesUnknown(r) {
			unsized = append(unsized, r.Name)
		}
	}
	if len(unsized) > 0 {
		a.fail("shrunk, archive_size_mismatch: recorded sizes could not be read for %s", prose.Some(unsized))
	}
	a.checkGitHub()
	a.checkContents()
	a.checkProofs()

	slices.SortFunc(a.Findings, func(f, g Finding) int { return strings.Compare(f.Key(), g.Key()) })
	a.All, a.AllWhole = a.Findings, len(a.Failed) == 0 && !a.failedOutOfScope && !e.Stale
	a.narrow()
	a.setAsideAcknowledged()
	a.Whole = len(a.Failed) == 0 && !e.Stale
	switch {
	case slices.ContainsFunc(a.Findings, func(f Finding) bool { return f.Severity != Low }):
		a.Verdict = AtRisk
	case a.Whole:
		a.Verdict = OK
	default:
		a.Verdict = Unknown
	}
	a.Summary = a.summary()
	return a.Report
}

// report adds a finding about r, which may be nil.
func (a *audit) report(r *history.Repo, f Finding) {
	if r != nil {
		f.Repository, f.afterRun = r.Name, afterRun(r, f.Kind)
		if own := a.VersionsOf(r); len(own) > 0 && f.RecoverableVersion == "" && f.Kind != archiveCorrupt && f.Kind != contentMismatch {
			f.RecoverableVersion = own[0].Commit
		}
	}
	a.Findings = append(a.Findings, f)
}

// afterRun returns the run after which trouble of this kind began for r.
func afterRun(r *history.Repo, kind string) int64 {
	switch {
	case kind == "shrunk":
		return r.Shrinkage.Last.RunID
	case kind == "flapping", kind == "name_collision", kind == contentIncomplete: // these last through successes
	case r.LastSuccess != nil:
		return r.LastSuccess.RunID
	}
	return 0
}

func (a *audit) fail(format string, args ...any) {
	a.Failed = append(a.Failed, fmt.Sprintf(format, args...))
}
