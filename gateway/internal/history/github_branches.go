package history

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/errcode"
	"github-backup-mcp/upstream/github"
)

// MaxEmptyArchiveBytes is the size of an archive of one empty folder, with room for a long name.
const MaxEmptyArchiveBytes = 256

// StoredEmpty reports whether the attempt found no default branch, and stored no files.
func (a *Attempt) StoredEmpty() bool {
	return a.Recorded && a.Commit == "" && a.Size <= MaxEmptyArchiveBytes
}

// startOf returns when the attempt's run began.
func (v *View) startOf(a *Attempt) time.Time {
	if run := v.Run(a.RunID); run != nil {
		return run.StartedAt
	}
	return a.At
}

// PushedSince reports whether any branch or tag may have changed since the attempt read the head.
func (v *View) PushedSince(a *Attempt, repo *github.Repo) bool {
	return !repo.PushedAt.Before(v.startOf(a).Truncate(time.Second))
}

// readBranches sets Missed and HasBranches for r.
func (x *gitHubReader) readBranches(ctx context.Context, r *Repo, repo *github.Repo) error {
	stored, finished := r.LastSuccess, x.evidence.LastFinished()
	pushed := x.evidence.PushedSince(stored, repo)
	switch {
	case finished != nil && finished.Follows(stored) && pushed:
		head, err := x.headToStore(ctx, repo, stored.Commit, finished.StartedAt)
		if err == nil && head != stored.Commit && head != "" {
			x.Missed[r] = head
		}
		return err
	case !stored.StoredEmpty():
		return nil
	case pushed:
		// With a default branch now, it has had its first push, which the next run stores.
		if head, err := request(x, func() (github.Commit, error) { return x.client.Head(ctx, repo) }); head.ID != "" || err != nil && upstream.CodeOf(err) != errcode.NotFound {
			return err
		}
	}
	has, err := request(x, func() (bool, error) { return x.client.HasBranches(ctx, repo) })
	x.HasBranches[r] = has
	return err
}

var errPushTimeUnknown = errors.New("the default branch is not at the stored commit, and GitHub does not say whether it moved before the last whole run")

// headToStore returns the head of the default branch when a run began, or the stored commit if it is back at that.
func (x *gitHubReader) headToStore(ctx context.Context, repo *github.Repo, stored string, began time.Time) (string, error) {
	began = began.Truncate(time.Second)
	pushedSince := !repo.PushedAt.Before(began)
	if pushedSince && !x.noActivity {
		pushes, err := request(x, func() ([]github.Push, error) { return x.client.Pushes(ctx, repo, began) })
		code := upstream.CodeOf(err)
		switch x.noActivity = code == errcode.NotFound || code == errcode.Rejected; {
		case err != nil && !x.noActivity:
			return "", err
		case len(pushes) == 0: // none since GitHub began to keep them
		case pushes[0].After == stored:
			return stored, nil
		default:
			return headAt(began, pushes[len(pushes)-1]), nil
		}
	}

	commits, err := request(x, func() ([]github.Commit, error) { return x.client.Commits(ctx, repo) })
	switch {
	case len(commits) == 0:
		return "", err
	case !pushedSince, commits[0].ID == stored:
		return commits[0].ID, nil
	}
	// A commit is pushed no earlier than its date, but may be pushed much later.
	if i := slices.IndexFunc(commits, func(c github.Commit) bool { return c.Date.Before(began) }); i >= 0 && commits[i].ID == stored {
		return stored, nil
	}
	return "", errPushTimeUnknown
}

// headAt returns the head at t, given the last push before t or else the first after it.
func headAt(t time.Time, push github.Push) string {
	head := push.Before
	if push.At.Before(t) {
		head = push.After
	}
	if strings.Trim(head, "0") == "" {
		return ""
	}
	return head
}
