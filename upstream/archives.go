package upstream

import (
	"context"
	"net/url"
	"strconv"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/internal/transport"
)

// Sidecar is the client of the archive and run-request routes, whether the
// sidecar or the Backend serves them.
type Sidecar struct {
	client    *transport.Client
	onBackend bool   // there is no SIDECAR_URL, so client is the Backend's
	ref       string // see AtRef
}

// AtRef returns a client whose Verify, Files and File read this ref of a bundle, and not its default branch.
func (c *Sidecar) AtRef(ref string) *Sidecar {
	atRef := *c
	atRef.ref = ref
	return &atRef
}

// Absent reports whether err only means that this system has no sidecar, which
// is not a fault. It is false for a sidecar that is set up but lacks its routes.
func (c *Sidecar) Absent(err error) bool {
	return CodeOf(err) == Unsupported && c.onBackend
}

// Archives lists every archive file.
func (c *Sidecar) Archives(ctx context.Context) ([]openapi.Archive, error) {
	list, err := readSidecar(ctx, c, get[openapi.ArchiveList]("/api/archives"))
	if err != nil {
		return nil, err
	}
	return list.Archives, nil
}

// Find returns the file that a repository's name leads to now.
func (c *Sidecar) Find(ctx context.Context, repo string) (*openapi.ArchiveMatch, error) {
	return readSidecar(ctx, c, getLive[openapi.ArchiveMatch]("/api/archive-lookup?repo="+url.QueryEscape(repo)))
}

// Verify reads the whole archive. A file can be damaged at any time, so its answer is never reused.
func (c *Sidecar) Verify(ctx context.Context, a openapi.Archive) (*openapi.Verification, error) {
	return readSidecar(ctx, c, transport.Query[openapi.Verification]{Request: c.archiveRequest(a, "verify", url.Values{}), NotBefore: time.Now()})
}

// VerifyBlobs is Verify that also asks for each file's git blob ID. An older sidecar leaves those out.
func (c *Sidecar) VerifyBlobs(ctx context.Context, a openapi.Archive) (*openapi.Verification, error) {
	v := new(openapi.Verification)
	CallOf(ctx).RecordRead(time.Now(), nil)
	if _, err := c.client.Do(ctx, c.archiveRequest(a, "verify", url.Values{"blobs": {"true"}}), v); err != nil {
		return nil, c.explain(err)
	}
	return v, nil
}

// Files lists part of the archive, if the file is still that version.
func (c *Sidecar) Files(ctx context.Context, a openapi.Archive, prefix string, offset, limit int) (*openapi.ArchiveFiles, error) {
	params := url.Values{"version": {a.Version}, "offset": {strconv.Itoa(offset)}, "limit": {strconv.Itoa(limit)}}
	if prefix != "" {
		params.Set("prefix", prefix)
	}
	return readSidecar(ctx, c, transport.Query[openapi.ArchiveFiles]{Request: c.archiveRequest(a, "files", params), Live: true})
}

// File reads one member of the archive, if the file is still that version.
// Its content is not redacted, so it stays out of the cache.
func (c *Sidecar) File(ctx context.Context, a openapi.Archive, path string) (*openapi.ArchiveFile, error) {
	file := new(openapi.ArchiveFile)
	CallOf(ctx).RecordRead(time.Now(), nil)
	_, err := c.client.Do(ctx, c.archiveRequest(a, "file", url.Values{"version": {a.Version}, "path": {path}}), file)
	return file, c.explain(err)
}

// RunRequests returns the queue as it is now.
func (c *Sidecar) RunRequests(ctx context.Context) (*openapi.RunRequestList, error) {
	return readSidecar(ctx, c, getLive[openapi.RunRequestList]("/api/run-requests"))
}

// RequestRun puts a request in the queue, unless one for that target is pending.
func (c *Sidecar) RequestRun(ctx context.Context, in openapi.RunRequestInput) (*openapi.RunRequestReceipt, error) {
	receipt := new(openapi.RunRequestReceipt)
	_, err := c.client.Write(ctx, post("/api/run-requests", in), receipt, "Watch list_backup_runs for a new run; while the first request is pending, a new one for the same target only answers already_queued.")
	return receipt, c.explain(err)
}

// archiveRequest returns a request for work inside one archive, which is read from a.Commit if that is set.
func (c *Sidecar) archiveRequest(a openapi.Archive, action string, params url.Values) transport.Request {
	if a.Commit != "" {
		params.Del("version")
		params.Set("commit", a.Commit)
	}
	if c.ref != "" {
		params.Set("ref", c.ref)
	}
	uri := "/api/archives/" + url.PathEscape(a.Name) + "/" + action
	if len(params) > 0 {
		uri += "?" + params.Encode()
	}
	return transport.Request{URI: uri, Slow: true}
}

func readSidecar[T any](ctx context.Context, c *Sidecar, q transport.Query[T]) (*T, error) {
	value, err := transport.Read(ctx, c.client, q)
	return value, c.explain(err)
}

// explain says what to do where the routes are missing.
func (c *Sidecar) explain(err error) error {
	if CodeOf(err) != Unsupported {
		return err
	}
	setting := "SIDECAR_URL"
	if c.onBackend {
		setting = "BACKEND_URL"
	}
	return explainUnsupported(err, "nothing serves archives or run requests at "+setting+"; have the operator start `github-backup-sidecar` on the worker's host, with BACKUP_ARCHIVE_PATH set to its _Repos folder, and point the gateway's SIDECAR_URL at it")
}
