package github

import (
	"context"
	"net/url"
	"strconv"

	"github-backup-mcp/upstream/errcode"
	"github-backup-mcp/upstream/internal/transport"
)

// A ref is a branch or a tag.
type ref struct {
	Name string `json:"name"`
}

// HasBranches reports whether r has any branch, though its default branch may not exist.
func (c *Client) HasBranches(ctx context.Context, r *Repo) (bool, error) {
	q, err := c.about(r, "/branches?per_page=1")
	if err != nil {
		return false, err
	}
	branches, _, err := read[[]ref](ctx, c, q)
	if isEmpty(err) {
		return false, nil
	}
	return len(branches) > 0, err
}

// CountRefs returns, in one request, how many "branches" or "tags" a repository
// has apart from those named in except. If that has names, there may be 100 in all.
func (c *Client) CountRefs(ctx context.Context, repo, kind string, except map[string]bool) (n int, _ error) {
	perPage := "1" // so that the number of the last page is the count
	if len(except) > 0 {
		perPage = "100"
	}
	// It is not conditional, since the first page keeps its ETag when a later one is added.
	page, link, err := readOnce[[]ref](ctx, c, repo, "/"+kind+"?per_page="+perPage)
	switch {
	case isEmpty(err):
		return 0, nil
	case err != nil:
		return 0, err
	case link.to("next") == "":
		for _, r := range page {
			if !except[r.Name] {
				n++
			}
		}
		return n, nil
	}
	if last, err := url.Parse(link.to("last")); err == nil && len(page) == 1 {
		if n, err = strconv.Atoi(last.Query().Get("page")); err == nil {
			return n, nil
		}
	}
	return 0, &transport.Error{Code: errcode.TooLarge, Message: "the repository has too many " + kind + " to compare"}
}
