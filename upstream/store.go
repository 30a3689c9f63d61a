package upstream

import (
	"context"
	"net/url"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/internal/transport"
)

// Store returns the state of the archive folder as a git repository, as it is now.
// Without askRemote, the answer is that of a sidecar with no remote set.
func (c *Sidecar) Store(ctx context.Context, askRemote bool) (*openapi.Store, error) {
	uri := "/api/store"
	if !askRemote {
		uri += "?remote=false"
	}
	return readSidecar(ctx, c, getLive[openapi.Store](uri))
}

// StoreChanges returns a page of the store's history, oldest first. It begins
// after the given commit, or at the start if that is empty. Callers keep what
// they have read, so pages stay out of the cache.
func (c *Sidecar) StoreChanges(ctx context.Context, after string) (*openapi.StoreChanges, error) {
	uri := "/api/store/changes"
	if after != "" {
		uri += "?after=" + url.QueryEscape(after)
	}
	page := new(openapi.StoreChanges)
	CallOf(ctx).RecordRead(time.Now(), nil)
	_, err := c.client.Do(ctx, transport.Request{URI: uri}, page)
	return page, c.explain(err)
}
