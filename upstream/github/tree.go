package github

import (
	"context"
	"net/http"
	"net/url"

	"github-backup-mcp/upstream/errcode"
	"github-backup-mcp/upstream/internal/transport"
)

// A Tree is all the files and folders of a commit.
type Tree struct {
	Entries []TreeEntry `json:"tree"`
	// Truncated says that Entries lacks some: GitHub sends at most 100,000, or 7 MB.
	Truncated bool `json:"truncated"`
}

// A TreeEntry is a file, link, submodule or folder.
type TreeEntry struct {
	Path string `json:"path"`
	Mode string `json:"mode"` // in octal, as git writes it
	Type string `json:"type"` // blob, tree, or commit for a submodule
	ID   string `json:"sha"`
	Size int64  `json:"size,omitempty"` // of a blob
}

// Tree returns the tree of a commit. The error is NotFound if the repository
// does not have that commit, or the token may not see the repository.
func (c *Client) Tree(ctx context.Context, repo, commit string) (*Tree, error) {
	tree, _, err := readOnce[Tree](ctx, c, repo, "/git/trees/"+url.PathEscape(commit)+"?recursive=1")
	if status := transport.StatusOf(err); status == http.StatusUnprocessableEntity || isEmpty(err) {
		return nil, &transport.Error{Code: errcode.NotFound, Status: status, Message: err.Error()}
	}
	if err != nil {
		return nil, err
	}
	return &tree, nil
}
