package tools

import (
	"context"
	"sort"
	"strings"
	"time"

	"github-backup-mcp/gateway/internal/coverage"
	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/prose"
	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/openapi"
)

type repositoriesInput struct {
	Page  int `json:"page" min:"1" default:"1" max:"1000000" desc:"Page number."`
	Limit int `json:"limit" min:"1" default:"50" clamp:"200" desc:"Repositories a page."`

	Cursor tool.Cursor[tool.After] `json:"-"`
}

type repositoriesOutput struct {
	Total        int          `json:"total_repositories"`
	Repositories []repository `json:"repositories"`
}

type repository struct {
	FullName         string    `json:"full_name"`
	URL              string    `json:"url,omitempty"`
	Tracked          bool      `json:"tracked"`
	LastStatus       string    `json:"last_status"`
	LastBackedUp     time.Time `json:"last_backed_up,omitzero"`
	LastCommitHash   string    `json:"last_commit_hash,omitempty"`
	ArchiveSizeBytes *int64    `json:"archive_size_bytes,omitempty"`
	// These are absent unless GitHub is set up and shows the repository.
	IsPrivate      *bool `json:"is_private,omitempty"`
	ChangesWaiting *bool `json:"changes_waiting,omitempty"`
}

func repositoryOf(r *history.Repo, listing *coverage.Listing) repository {
	out := repository{FullName: r.Name, Tracked: listing.Departure(r) == nil, LastStatus: unknown}
	if openapi.CheckRepo(r.Name) == nil && strings.Contains(r.Name, "/") {
		out.URL = "https://github.com/" + r.Name
	}
	if last := r.Last(); last != nil {
		out.LastStatus = last.Status
	}
	if s := r.LastSuccess; s != nil {
		out.LastBackedUp, out.LastCommitHash, out.ArchiveSizeBytes = s.At, s.Commit, sizeOf(s)
	}
	return out
}

func (s *set) listTrackedRepositories() *tool.Tool {
	return tool.New(tool.Def[repositoriesInput, repositoriesOutput]{
		Info: tool.Info{
			Name:        "list_tracked_repositories",
			Title:       "List repositories",
			Description: "Every repository by name, with the status of its newest attempt (completed, failed, oversized) and its newest successful backup. An old backup is normal: unchanged repositories are skipped. tracked is false for one that the worker no longer lists. changes_waiting: GitHub has changes for the next run.",
			Untrusted:   true,
		},
		Run: s.repositories,
	})
}

func (s *set) repositories(ctx context.Context, c *tool.Call, in *repositoriesInput) (*repositoriesOutput, error) {
	after, skip, limit := in.Cursor.From.Key, (in.Page-1)*in.Limit, in.Limit
	page := func(v *history.View) (repos []*history.Repo, more bool) {
		first := min(skip, len(v.Repos))
		if after != "" {
			first = sort.Search(len(v.Repos), func(i int) bool { return v.Repos[i].Key > after })
		}
		end := min(first+limit, len(v.Repos))
		return v.Repos[first:end], end < len(v.Repos)
	}
	// The newest successes of this page, where only their log lines are known.
	bare := func(v *history.View) (attempts []history.Attempt) {
		repos, _ := page(v)
		for _, r := range repos {
			if r.LastSuccess != nil && !r.LastSuccess.Recorded {
				attempts = append(attempts, *r.LastSuccess)
			}
		}
		return attempts
	}
	evidence, err := s.evidence.Collect(ctx, history.Query{Want: bare})
	if err != nil {
		return nil, err
	}
	view, listing := evidence.View, coverage.ListingOf(evidence)
	if evidence.StoreErr != nil && !evidence.NoSidecar {
		c.Incomplete("the store could not be read, so a repository that has left may show as tracked: %s", tool.Explain(evidence.StoreErr).Message)
	} else if doubt := listing.Doubt(); doubt != "" {
		c.Warn("%s", doubt)
	}
	warnOfGaps(c, view, view.Gaps...)
	if unnamed := view.Unnamed(); unnamed != "" {
		c.Warn("%s", unnamed)
	}
	if names := each(bare(view), func(a *history.Attempt) string { return a.Repo }); len(names) > 0 {
		warnOfGaps(c, view, "the commit and size of the newest backup could not be read for "+prose.Some(names))
	}

	repos, more := page(view)
	rows := each(repos, func(r **history.Repo) repository { return repositoryOf(*r, listing) })
	s.addGitHub(ctx, c, view, repos, rows)
	out := &repositoriesOutput{Total: len(view.Repos)}
	in.Cursor.SetPaging(c, len(rows), func(n int) *tool.After {
		if out.Repositories = rows[:n]; n == len(rows) && !more {
			return nil
		}
		return &tool.After{Key: repos[n-1].Key}
	})
	return out, nil
}
