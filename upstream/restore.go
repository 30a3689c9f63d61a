package upstream

import (
	"context"
	"net/url"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/internal/transport"
)

// RestorePlan says where a restore of repo would go. The repo may be empty.
func (c *Sidecar) RestorePlan(ctx context.Context, repo string) (*openapi.RestorePlan, error) {
	uri := "/api/restore-plan"
	if repo != "" {
		uri += "?repo=" + url.QueryEscape(repo)
	}
	// A person approves the destination, so it must be the present one.
	return readRestoreRoute[openapi.RestorePlan](ctx, c, uri)
}

// StartRestore starts a job that builds a repository on the sidecar's host.
func (c *Sidecar) StartRestore(ctx context.Context, in openapi.RestoreInput) (*openapi.RestoreJob, error) {
	job := new(openapi.RestoreJob)
	if _, err := c.client.Write(ctx, post("/api/restores", in), job, "Have the operator look for a new folder under SIDECAR_RESTORE_PATH; the sidecar's log names each restore that it starts."); err != nil {
		return nil, c.explainNoRestore(err)
	}
	return job, nil
}

// Restore returns a restore job as it is now.
func (c *Sidecar) Restore(ctx context.Context, id string) (*openapi.RestoreJob, error) {
	return readRestoreRoute[openapi.RestoreJob](ctx, c, "/api/restores/"+url.PathEscape(id))
}

// Restores returns every restore job on record, oldest first. Their results do not say what was not included.
func (c *Sidecar) Restores(ctx context.Context) ([]openapi.RestoreJob, error) {
	list, err := readRestoreRoute[openapi.RestoreJobList](ctx, c, "/api/restores")
	if err != nil {
		return nil, err
	}
	return list.Jobs, nil
}

// readRestoreRoute makes a GET that bypasses the cache.
func readRestoreRoute[T any](ctx context.Context, c *Sidecar, uri string) (*T, error) {
	value := new(T)
	CallOf(ctx).RecordRead(time.Now(), nil)
	if _, err := c.client.Do(ctx, transport.Request{URI: uri}, value); err != nil {
		return nil, c.explainNoRestore(err)
	}
	return value, nil
}

// explainNoRestore says what to do where the restore routes are missing.
func (c *Sidecar) explainNoRestore(err error) error {
	if c.onBackend {
		return c.explain(err)
	}
	return explainUnsupported(err, "the server at SIDECAR_URL cannot restore; have the operator update `github-backup-sidecar` to the gateway's version, and set its SIDECAR_RESTORE_PATH")
}
