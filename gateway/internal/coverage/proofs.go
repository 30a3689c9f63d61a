package coverage

import (
	"fmt"
	"maps"
	"slices"

	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/proof"
	"github-backup-mcp/gateway/internal/prose"
)

// checkProofs judges how the archives compare with their commits on GitHub.
func (a *audit) checkProofs() {
	failed, impossible := map[string][]string{}, map[string][]string{} // archives, by the reason
	for _, file := range a.Files {
		v := a.Verified[file.Name]
		if v == nil {
			continue
		}
		switch p := v.Proof; {
		case p.Status == proof.Differs:
			a.reportBadFile(file, Finding{
				Kind: contentMismatch,
				Evidence: fmt.Sprintf("%s differs from the commit %.12s on GitHub in %s, which verify_archive_integrity names.",
					file.Name, p.Commit, prose.Count(p.Differing, "path")),
			})
		case !a.verifying() || !a.Scope.HasFile(file) || v.Outcome == history.Corrupt || v.Outcome == history.NotChecked:
		case p.Status == proof.Matches:
			a.proven++
		case a.GitHub == nil:
		case p.Status == "":
			const reason = "it was last verified without GitHub"
			failed[reason] = append(failed[reason], file.Name)
		case p.Failed:
			failed[p.Reason] = append(failed[p.Reason], file.Name)
		case !v.Empty:
			impossible[p.Reason] = append(impossible[p.Reason], file.Name)
			a.unproven++
		}
	}
	const format = contentMismatch + ": not checked for %s: %s"
	for _, reason := range slices.Sorted(maps.Keys(failed)) {
		a.fail(format, prose.Some(failed[reason]), reason)
	}
	for _, reason := range slices.Sorted(maps.Keys(impossible)) {
		a.NotSetUp = append(a.NotSetUp, fmt.Sprintf(format, prose.Some(impossible[reason]), reason))
	}
}

// hasBranches reports whether GitHub shows r, and the worker has read a default branch of it.
func (a *audit) hasBranches(r *history.Repo) bool {
	return a.sawGitHub() && a.GitHub.Find(r) != nil && r.LastSuccess != nil && r.LastSuccess.Commit != ""
}
