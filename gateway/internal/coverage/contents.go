package coverage

import (
	"fmt"
	"slices"

	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/prose"
	"github-backup-mcp/openapi"
)

const (
	archiveCorrupt    = "archive_corrupt"
	contentMismatch   = "content_mismatch"
	contentIncomplete = "content_incomplete"
)

// checkContents judges the outcomes of reading the archives.
func (a *audit) checkContents() {
	if !a.Verify || a.Store == nil {
		return
	}
	unchecked := map[string]bool{}
	for _, f := range a.Files {
		unchecked[f.Name] = f.InFolder != nil
	}
	for _, check := range a.Checks {
		file := a.File(check.Archive)
		if file == nil || file.InFolder == nil {
			continue // it has gone since it was read
		}
		unchecked[file.Name] = check.Outcome == history.PartlyChecked || check.Outcome == history.NotChecked
		if check.Outcome == history.Corrupt {
			a.reportBadFile(file, Finding{Kind: archiveCorrupt, Evidence: file.Name + " failed verification: " + check.Detail})
		} else if r := file.Holder(); check.Verification != nil && r != nil && a.Departure(r) == nil {
			a.checkComplete(r, check.Verification)
		}
	}

	var names, absent []string
	for _, f := range a.Files {
		if unchecked[f.Name] {
			names = append(names, f.Name)
		} else if f.InFolder == nil && f.Head() != nil && a.Running() { // at other times archive_missing rules out ok
			absent = append(absent, f.Name)
		}
	}
	if len(names) > 0 {
		a.fail("archive_corrupt, content_incomplete: not or only partly verified, as archives explains: %s", prose.Some(names))
	}
	if len(absent) > 0 {
		a.fail("archive_corrupt, content_incomplete: not verified, since the run under way has taken them from the folder: %s", prose.Some(absent))
	}
	if len(names)+len(absent) == 0 {
		a.Checked = append(a.Checked, CheckedContents)
	}
}

// reportBadFile completes a finding about a file that must not be restored from.
func (a *audit) reportBadFile(file *history.File, f Finding) {
	r := file.Holder()
	f.Severity, f.NextStep, f.file = Critical, "Do not restore from this file.", file.Name
	if r == nil {
		a.report(nil, f)
		return
	}
	// This finding says more than the one that a comparison with HEAD gave.
	a.Findings = slices.DeleteFunc(a.Findings, func(other Finding) bool { return other.Kind == archiveCorrupt && other.Repository == r.Name })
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
func (a *audit) checkComplete(r *history.Repo, v *openapi.Verification) {
	f := Finding{Kind: contentIncomplete, Severity: Low}
	if r.LastSuccess != nil {
		f.RunID = r.LastSuccess.RunID
	}
	add := func(evidence, nextStep string) {
		if f.Evidence != "" {
			evidence, nextStep = " "+evidence, " "+nextStep
		}
		f.Evidence, f.NextStep = f.Evidence+evidence, f.NextStep+nextStep
	}
	if v.TotalLFSPointers > 0 {
		f.Severity = Medium
		add(fmt.Sprintf("%s has %s in place of the content: %s.", v.Archive.Name, prose.Count(v.TotalLFSPointers, "Git LFS pointer"), prose.Some(v.LFSPointers)),
			"Install git-lfs on the worker's host and run git lfs install as its user, then call trigger_backup_run with force: true for this repository. An archive over 95 MiB is not stored, so back up larger LFS content by other means.")
	}
	if v.TotalSubmodules > 0 {
		add(fmt.Sprintf("The archive lacks the content of %s: %s.", prose.Count(v.TotalSubmodules, "submodule"), prose.Some(v.Submodules)),
			"Check that each submodule's own repository is backed up.")
	}
	switch {
	case v.TotalFiles == nil || *v.TotalFiles > 0:
	case a.sawGitHub() && a.GitHub.HasBranches[r]: // it has been reported
	case a.hasBranches(r) && v.TotalSubmodules == 0:
		f.Severity = High
		add(v.Archive.Name+" has no files, but the repository has branches on GitHub.", "On GitHub, check that its default branch has the files. Then call trigger_backup_run with force: true for this repository.")
	default:
		add(v.Archive.Name+" has no files.", "Nothing, if the repository is empty. Otherwise check that its default branch exists.")
	}
	if f.Evidence != "" {
		a.report(r, f)
	}
}
