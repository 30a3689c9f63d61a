package coverage

import (
	"fmt"
	"slices"
	"strings"

	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/prose"
	"github-backup-mcp/policy/state"
)

const (
	archiveCorrupt    = "archive_corrupt"
	contentMismatch   = "content_mismatch"
	contentIncomplete = "content_incomplete"
)

func (a *audit) verifying() bool { return !a.VerifiedSince.IsZero() }

// checkContents judges the outcomes of reading the archives.
func (a *audit) checkContents() {
	if a.Store == nil {
		return
	}
	if a.VerifiedErr != nil {
		a.fail("archive_corrupt, content_mismatch: what earlier verifications found could not be read from the gateway's state store; tell the operator. An audit with verify_archives replaces a damaged record")
	}
	var unchecked, absent []string
	for _, file := range a.Files {
		v := a.Verified[file.Name]
		switch {
		case v == nil:
		case v.Outcome == history.Corrupt:
			a.reportBadFile(file, Finding{Kind: archiveCorrupt, Evidence: fmt.Sprintf("%s failed verification on %s: %s", file.Name, prose.Time(v.At), v.Detail)})
		case v.Empty || v.LFSPointers.Total+v.Submodules.Total > 0:
			if r := file.Holder(); r != nil && a.Departure(r) == nil {
				a.checkComplete(r, v)
			}
		}

		switch {
		case !a.verifying() || !a.Scope.HasFile(file):
		case file.InFolder == nil:
			if file.Head() != nil && a.Running() { // at other times archive_missing rules out ok
				absent = append(absent, file.Name)
			}
		case v == nil || v.At.Before(a.VerifiedSince) || v.Outcome == history.PartlyChecked || v.Outcome == history.NotChecked:
			unchecked = append(unchecked, file.Name)
		case a.oldestOutcome.IsZero() || v.At.Before(a.oldestOutcome):
			a.oldestOutcome = v.At
		}
	}
	if len(unchecked) > 0 {
		a.fail("archive_corrupt, content_incomplete: not or only partly verified, as archives explains: %s", prose.Some(unchecked))
	}
	if len(absent) > 0 {
		a.fail("archive_corrupt, content_incomplete: not verified, since the run under way has taken them from the folder: %s", prose.Some(absent))
	}
	if a.verifying() && len(unchecked)+len(absent) == 0 {
		a.Checked = append(a.Checked, CheckedContents)
	}
}

// reportBadFile completes a finding about a file that must not be restored from.
func (a *audit) reportBadFile(file *history.File, f Finding) {
	r := file.Holder()
	f.Severity, f.NextStep = Critical, "Do not restore from this file."
	if r == nil || a.FileOf(r) != file {
		f.subject = file.Name
	}
	if r == nil {
		a.report(nil, f)
		return
	}
	// This finding says more than the one that a comparison with HEAD gave.
	a.Findings = slices.DeleteFunc(a.Findings, func(other Finding) bool {
		return other.Kind == archiveCorrupt && other.Repository == r.Name && other.subject == f.subject
	})
	if r.LastSuccess != nil {
		f.RunID = r.LastSuccess.RunID
	}
	head := file.Head()
	for _, v := range a.VersionsOf(r) {
		if file.State != history.Same || head == nil || v.Blob != head.Blob {
			f.RecoverableVersion = v.Commit
			break
		}
	}
	switch {
	case a.Running() || a.isPending(file):
		f.NextStep += " Audit again after the next run, which makes it anew."
	case file.State == history.Differs:
		f.NextStep, f.Commands = f.NextStep+" Run the commands, which put the store's copy back.", a.replaceFile(file)
	case a.Departure(r) == nil:
		f.NextStep, f.Commands = f.NextStep+" To get a new archive, "+thenRun, renewFile(r, file)
	}
	a.report(r, f)
}

// checkComplete reports a sound archive that lacks part of its repository.
func (a *audit) checkComplete(r *history.Repo, v *state.Verification) {
	f := Finding{Kind: contentIncomplete, Severity: Low}
	if a.FileOf(r).Name != v.Archive {
		f.subject = v.Archive
	}
	if r.LastSuccess != nil {
		f.RunID = r.LastSuccess.RunID
	}
	add := func(evidence, nextStep string) {
		if f.Evidence != "" {
			evidence, nextStep = " "+evidence, " "+nextStep
		}
		f.Evidence, f.NextStep = f.Evidence+evidence, f.NextStep+nextStep
	}
	if v.LFSPointers.Total > 0 {
		f.Severity = Medium
		add(fmt.Sprintf("%s has %s in place of the content: %s.", v.Archive, prose.Count(v.LFSPointers.Total, "Git LFS pointer"), somePaths(v.LFSPointers)),
			"Install git-lfs on the worker's host and run git lfs install as its user, then call trigger_backup_run with force: true for this repository. An archive over 95 MiB is not stored, so back up larger LFS content by other means.")
	}
	if v.Submodules.Total > 0 {
		add(fmt.Sprintf("The archive lacks the content of %s: %s.", prose.Count(v.Submodules.Total, "submodule"), somePaths(v.Submodules)),
			"Check that each submodule's own repository is backed up.")
	}
	switch {
	case !v.Empty:
	case a.sawGitHub() && a.GitHub.HasBranches[r]: // it has been reported
	case a.hasBranches(r) && v.Submodules.Total == 0:
		f.Severity = High
		add(v.Archive+" has no files, but the repository has branches on GitHub.", "On GitHub, check that its default branch has the files. Then call trigger_backup_run with force: true for this repository.")
	default:
		add(v.Archive+" has no files.", "Nothing, if the repository is empty. Otherwise check that its default branch exists.")
	}
	if v.Outcome == history.NotChecked {
		add("That was found in an earlier archive, and stands until the newest is verified.", "Call verify_archive_integrity to see whether it still holds.")
	}
	if f.Evidence != "" {
		a.report(r, f)
	}
}

func somePaths(paths state.PathList) string {
	text := strings.Join(paths.First, ", ")
	if more := paths.Total - len(paths.First); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}
