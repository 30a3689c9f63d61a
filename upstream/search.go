package upstream

import (
	"context"
	"net/url"
	"strconv"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/internal/transport"
)

// Compare lists the paths that differ between two archives and sort after the
// given one. A limit of 0 means the sidecar's default.
func (c *Sidecar) Compare(ctx context.Context, from, to openapi.ArchiveSource, after string, limit int) (*openapi.Comparison, error) {
	params := url.Values{}
	for name, value := range map[string]string{
		"from_name": from.Name, "from_commit": from.Commit, "from_version": from.Version,
		"to_name": to.Name, "to_commit": to.Commit, "to_version": to.Version, "after": after,
	} {
		if value != "" {
			params.Set(name, value)
		}
	}
	if limit != 0 {
		params.Set("limit", strconv.Itoa(limit))
	}
	return readUncached[openapi.Comparison](ctx, c, transport.Request{URI: "/api/comparison?" + params.Encode()}, "compare archives")
}

// Search returns a page of matches. It is a POST, but changes nothing.
func (c *Sidecar) Search(ctx context.Context, in openapi.SearchInput) (*openapi.SearchResult, error) {
	return readUncached[openapi.SearchResult](ctx, c, post("/api/search", in), "search archives")
}

// readUncached makes a slow read of a route that an older sidecar lacks.
func readUncached[T any](ctx context.Context, c *Sidecar, r transport.Request, action string) (*T, error) {
	r.Slow = true
	value := new(T)
	CallOf(ctx).RecordRead(time.Now(), nil)
	_, err := c.client.Do(ctx, r, value)
	switch {
	case err == nil:
		return value, nil
	case c.onBackend:
		return nil, c.explain(err)
	}
	return nil, explainUnsupported(err, "the service at SIDECAR_URL cannot "+action+"; have the operator update `github-backup-sidecar` to the gateway's version, and check that address")
}
