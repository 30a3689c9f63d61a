package tools

import (
	"context"
	"strings"
	"time"

	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/openapi"
)

type repositoriesInput struct {
	Page  int `json:"page" default:"1" most:"1000000" desc:"Page number."`
	Limit int `json:"limit" default:"50" max:"200" desc:"Repositories a page."`
}

type repositoriesOutput struct {
	Total        int          `json:"total_repositories"`
	Repositories []repository `json:"repositories"`
}

type repository struct {
	FullName         string    `json:"full_name"`
	URL              string    `json:"url,omitempty"`
	LastStatus       string    `json:"last_status"`
	LastBackedUp     time.Time `json:"last_backed_up,omitzero"`
	LastCommitHash   string    `json:"last_commit_hash,omitempty"`
	ArchiveSizeBytes *int64    `json:"archive_size_bytes,omitempty"`
}

func repositoryOf(r *history.Repo) repository {
	out := repository{FullName: r.Name, LastStatus: history.Unknown}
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
			Description: "Every repository by name, with the status of its newest attempt (completed, failed, oversized) and its newest successful backup. An old backup is normal: unchanged repositories are skipped.",
			Paged:       true,
			Untrusted:   true,
		},
		Run: s.repositories,
	})
}

func (s *set) repositories(ctx context.Context, c *tool.Call, in *repositoriesInput) (*repositoriesOutput, error) {
	view, err := s.history.Read(ctx, nil)
	if err != nil {
		return nil, err
	}
	warnOfGaps(c, view, view.Gaps...)
	var unsized []string
	for _, r := range view.Repos {
		if r.LastSuccess != nil && !r.LastSuccess.Recorded {
			unsized = append(unsized, r.Name)
		}
	}
	if len(unsized) > 0 {
		warnOfGaps(c, view, "the commit and size of the newest backup could not be read for "+history.Some(unsized))
	}

	out := &repositoriesOutput{Total: len(view.Repos)}
	// A cursor holds a key, and an empty one would mean the first page.
	key := func(r *repository) string { return "/" + strings.ToLower(r.FullName) }
	all := each(view.Repos, func(r **history.Repo) repository { return repositoryOf(*r) })
	tool.Page(c, &out.Repositories, all, (in.Page-1)*in.Limit, in.Limit, key)
	return out, nil
}
