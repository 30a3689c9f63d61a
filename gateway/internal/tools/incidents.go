package tools

import (
	"slices"
	"strings"

	"github-backup-mcp/gateway/internal/cause"
	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
)

type incident struct {
	RunID      int64  `json:"run_id,omitempty"` // none if the fix is linked to no run
	Resolution string `json:"resolution"`
	Same       string `json:"same"` // what it has in common: cause, repository or both
}

const shownIncidents = 3

// A pastFix is a recorded fix, and what it is known to have been for.
type pastFix struct {
	*openapi.Fix
	runID  int64
	repos  []tool.Repo
	causes []string
}

// pastFixes returns the fixes for runs before the given one, newest run first,
// and then those that name a repository and no run.
func pastFixes(view *history.View, before *openapi.Run, fixes []openapi.Fix) []pastFix {
	var linked, unlinked []pastFix
	byRun := map[int64][]*openapi.Fix{}
	for i := range fixes {
		f := &fixes[i]
		for _, id := range f.AffectedRuns {
			byRun[id] = append(byRun[id], f)
		}
		if _, repo := splitFixRepo(f.Description); repo != "" && len(f.AffectedRuns) == 0 {
			unlinked = append(unlinked, pastFix{Fix: f, repos: []tool.Repo{repo}})
		}
	}
	for i := range view.Runs {
		run := &view.Runs[i]
		for _, f := range byRun[run.ID] {
			if upstream.RunKey(run.Run).Compare(upstream.RunKey(before)) < 0 {
				linked = append(linked, fixOfRun(f, view.Details(run.ID)))
			}
		}
	}
	return append(linked, unlinked...)
}

// fixOfRun works out which of a run's failures a fix was for. A link to a run
// in which several repositories failed does not say which.
func fixOfRun(f *openapi.Fix, run *history.FailedRun) pastFix {
	p := pastFix{Fix: f, runID: run.ID}
	_, named := splitFixRepo(f.Description)
	if named != "" {
		p.repos = []tool.Repo{named}
	}
	words := strings.FieldsFunc(strings.ToLower(f.Title+" "+f.Description), func(r rune) bool {
		return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789._-/", r)
	})
	for _, a := range run.Failures {
		if named != "" && !named.Matches(a.Repo) {
			continue
		}
		repo := strings.ToLower(a.Repo)
		if len(run.Failures) == 1 && run.Failed <= 1 || slices.Contains(words, repo) || slices.Contains(words, repo+".") {
			p.repos = append(p.repos, tool.Repo(repo))
		}
		// Two unknown causes are not the same one.
		if why := a.Diagnosis().Cause; why != cause.Unknown && !slices.Contains(p.causes, why) {
			p.causes = append(p.causes, why)
		}
	}
	return p
}

// similarIncidents returns the fixes for the same cause, and then those for the same repository.
func similarIncidents(fixes []pastFix, repo, why string) []incident {
	found := []incident{}
	var listed []*openapi.Fix
	for _, kind := range [...]struct {
		same        string
		cause, repo bool
	}{{"cause and repository", true, true}, {"cause", true, false}, {"repository", false, true}} {
		for _, f := range fixes {
			sameRepo := slices.ContainsFunc(f.repos, func(r tool.Repo) bool { return r.Matches(repo) })
			if len(found) == shownIncidents || sameRepo != kind.repo || slices.Contains(f.causes, why) != kind.cause || slices.Contains(listed, f.Fix) {
				continue
			}
			description, _ := splitFixRepo(f.Description)
			listed = append(listed, f.Fix)
			found = append(found, incident{f.runID, strings.TrimSuffix(f.Title+": "+description, ": "), kind.same})
		}
	}
	return found
}
