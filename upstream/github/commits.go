package github

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github-backup-mcp/upstream/errcode"
	"github-backup-mcp/upstream/internal/transport"
)

// about returns a query for one of r's routes. Its answer is used again until
// the listing shows another push.
func (c *Client) about(r *Repo, route string) (query, error) {
	uri, err := repoURI(r.FullName, route)
	q := query{uri: uri}
	// The time is in whole seconds, so a second push may still come with the same one.
	if !r.PushedAt.IsZero() && time.Since(r.PushedAt) > time.Minute {
		q.version = r.PushedAt.UTC().Format(time.RFC3339) + " " + r.DefaultBranch
	}
	return q, err
}

// isEmpty reports whether err is GitHub's answer for a repository with no commits.
func isEmpty(err error) bool { return transport.StatusOf(err) == http.StatusConflict }

// A Commit is a commit of a default branch.
type Commit struct {
	ID     string
	Parent string // its first; empty if it has none
	// Date is the committer's. The push came at that time or later.
	Date time.Time
}

func (c *Client) commits(ctx context.Context, q query) ([]Commit, error) {
	list, _, err := read[[]struct {
		SHA    string `json:"sha"`
		Commit struct {
			Committer *struct {
				Date time.Time `json:"date,omitzero"`
			} `json:"committer"`
		} `json:"commit"`
		Parents []struct {
			SHA string `json:"sha"`
		} `json:"parents,omitempty"`
	}](ctx, c, q)
	if isEmpty(err) {
		return nil, nil
	}
	commits := make([]Commit, len(list))
	for i, item := range list {
		commits[i].ID = item.SHA
		if len(item.Parents) > 0 {
			commits[i].Parent = item.Parents[0].SHA
		}
		if item.Commit.Committer != nil {
			commits[i].Date = item.Commit.Committer.Date
		}
	}
	return commits, err
}

// Commits returns the newest few commits of r's default branch, its head first.
func (c *Client) Commits(ctx context.Context, r *Repo) ([]Commit, error) {
	q, err := c.about(r, "/commits?per_page=10")
	if err != nil {
		return nil, err
	}
	return c.commits(ctx, q)
}

// Head returns the head of r's default branch, or the zero Commit if it has none.
func (c *Client) Head(ctx context.Context, r *Repo) (Commit, error) {
	commits, err := c.Commits(ctx, r)
	if len(commits) == 0 {
		return Commit{}, err
	}
	return commits[0], nil
}

// CommitsUntil returns the newest 100 commits of the default branch that were made by the given time.
func (c *Client) CommitsUntil(ctx context.Context, repo string, until time.Time) ([]Commit, error) {
	uri, err := repoURI(repo, "/commits?per_page=100&until="+until.UTC().Format(time.RFC3339))
	if err != nil {
		return nil, err
	}
	return c.commits(ctx, query{uri: uri})
}

// A Push is a change to a branch: a push, a merge, or its creation or deletion.
type Push struct {
	At     time.Time `json:"timestamp"`
	Before string    `json:"before"` // all zeros if it made the branch
	After  string    `json:"after"`  // all zeros if it deleted the branch
}

// maxPushPages bounds the search for the last push before a time.
const maxPushPages = 10

// Pushes returns the changes to r's default branch, newest first, back to the
// first one before since. If that is too far back, the error is TooLarge.
func (c *Client) Pushes(ctx context.Context, r *Repo, since time.Time) (all []Push, _ error) {
	q, err := c.about(r, "/activity?per_page=30&ref="+url.QueryEscape("refs/heads/"+r.DefaultBranch))
	if err != nil {
		return nil, err
	}
	for range maxPushPages {
		page, link, err := read[[]Push](ctx, c, q)
		if err != nil {
			return nil, err
		}
		for _, push := range page {
			if all = append(all, push); push.At.Before(since) {
				return all, nil
			}
		}
		if link.to("next") == "" {
			return all, nil
		}
		if q.uri, err = c.belowAPI(link.to("next")); err != nil {
			return nil, err
		}
	}
	return nil, &transport.Error{Code: errcode.TooLarge, Message: "its default branch has had too many pushes since then"}
}
