package proof

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/errcode"
	"github-backup-mcp/upstream/github"
)

const (
	maxRequests  = 3   // for one proof
	maxKeptPaths = 100 // of each kind
	// wrongClock is how far in the future a commit's date may be, since its author's machine sets that.
	wrongClock = 24 * time.Hour

	erased = "GitHub no longer has that commit, as after a force-push"
)

// compare asks GitHub. The result has a CheckedAt if it is final, and so worth keeping.
func (p *Prover) compare(ctx context.Context, c Claim, files *openapi.BlobList) *Result {
	tree, err := p.github.Tree(ctx, c.Repo, c.Commit)
	if upstream.CodeOf(err) == errcode.NotFound {
		return p.explainAbsence(ctx, c)
	}
	if err != nil {
		return Failure("%v", err)
	}
	claimed := compare(files, tree)
	if len(claimed.differing) == 0 {
		return p.result(c, c.Commit, claimed, 1)
	}

	// The worker reads the head before it clones, so a push may have come between.
	const undecided = "it is not the recorded commit, and whether it is a later one could not be checked: %v"
	commits, err := p.github.CommitsUntil(ctx, c.Repo, c.StoredAt.Add(wrongClock))
	if err != nil {
		return Failure(undecided, err)
	}
	likeliest, others := laterCommit(c, commits)
	if likeliest == "" {
		return p.result(c, c.Commit, claimed, 2)
	}
	if tree, err = p.github.Tree(ctx, c.Repo, likeliest); err != nil {
		return Failure(undecided, err)
	}
	later := compare(files, tree)
	switch {
	case len(later.differing) == 0:
		r := p.result(c, likeliest, later, 3)
		if r.Status == Matches {
			r.Reason = fmt.Sprintf("the worker recorded %.12s, and this commit was pushed before it cloned", c.Commit)
		}
		return r
	case others && !differsFromBoth(claimed, later):
		r := p.result(c, c.Commit, &comparison{notCompared: claimed.differing}, 3)
		r.Reason = "it is not the recorded commit, but several were made before it was stored, and it may be one of those"
		return r
	}
	return p.result(c, c.Commit, claimed, 3)
}

// laterCommit picks, from commits that are newest first, the one after the claimed
// commit that a clone most likely got. others says that it could have got another.
func laterCommit(c Claim, commits []github.Commit) (id string, others bool) {
	isClaimed := func(commit github.Commit) bool { return commit.ID == c.Commit }
	if line := firstParents(commits); slices.ContainsFunc(line, isClaimed) {
		commits = line
	}
	if claimed := slices.IndexFunc(commits, isClaimed); claimed >= 0 {
		commits = commits[:claimed]
	} else { // a force-push has replaced it, and an older commit must not pass for a later one
		commits = slices.DeleteFunc(commits, func(commit github.Commit) bool { return commit.Date.Before(c.ReadAfter) })
	}
	switch i := slices.IndexFunc(commits, func(commit github.Commit) bool { return !commit.Date.After(c.StoredAt) }); {
	case i >= 0:
		return commits[i].ID, i < len(commits)-1
	case len(commits) > 0:
		return commits[len(commits)-1].ID, false
	}
	return "", false
}

// firstParents leaves out the commits of merged branches, which were never the head.
func firstParents(commits []github.Commit) (line []github.Commit) {
	for _, commit := range commits {
		if len(line) == 0 || commit.ID == line[len(line)-1].Parent {
			line = append(line, commit)
		}
	}
	return line
}

// explainAbsence tells a commit that is gone for good from a repository that the token cannot see.
func (p *Prover) explainAbsence(ctx context.Context, c Claim) *Result {
	switch repo, err := p.github.Lookup(ctx, c.Repo, ""); {
	case upstream.CodeOf(err) == errcode.NotFound:
		return Impossible("GitHub does not show the repository: it was deleted, or GITHUB_TOKEN may not see it")
	case err != nil:
		return Failure("%v", err)
	case repo.Disabled:
		return Impossible("GitHub blocks access to the repository")
	}
	r := p.result(c, c.Commit, new(comparison), 2)
	r.Status, r.Reason = NotChecked, erased
	return r
}

func (p *Prover) result(c Claim, commit string, found *comparison, requests int) *Result {
	r := &Result{Proof: state.Proof{
		Status: NotChecked, Repository: c.Repo, Claimed: c.Commit, Commit: commit, CheckedAt: time.Now().UTC().Truncate(time.Second), Requests: requests,
		Differing: p.pathList(found.differing), NotCompared: p.pathList(found.notCompared),
	}}
	switch {
	case len(found.differing) > 0:
		if r.Status = Differs; !c.Recorded {
			r.Reason = "no result explains this archive, so it was compared with the repository's last recorded commit"
		}
	case found.truncated:
		r.Reason = "the commit has more files than GitHub lists; those that it lists match"
	case len(found.notCompared) > 0:
		r.Reason = "the paths in not_compared were converted in a way that cannot be undone, or hold a submodule or git's own files; all others match"
	default:
		r.Status = Matches
	}
	return r
}

func (p *Prover) pathList(paths []string) state.PathList {
	list := state.PathList{Total: len(paths)}
	for _, path := range paths[:min(len(paths), maxKeptPaths)] {
		path, _ = p.secrets.String(path)
		list.First = append(list.First, path)
	}
	return list
}

// mayPass reports whether asking again later could give another answer.
func mayPass(err error) bool {
	code := upstream.CodeOf(err)
	return code != errcode.NotFound && code != errcode.TooLarge
}
