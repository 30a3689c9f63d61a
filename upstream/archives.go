package upstream

import (
	"context"
	"errors"
	"net/url"
	"strconv"
	"time"

	"github-backup-mcp/openapi"
)

// Sidecar is the client of the archive and run-request routes, whether the
// sidecar or the Backend serves them.
type Sidecar struct{ s *service }

// Absent reports whether err only says that this system goes without a
// sidecar, which is no fault. One that is set up and lacks its routes is.
func (c *Sidecar) Absent(err error) bool {
	return CodeOf(err) == Unsupported && c.s.audience != "sidecar"
}

// Archives lists every archive file.
func (c *Sidecar) Archives(ctx context.Context) ([]openapi.Archive, error) {
	list, err := readArchive(ctx, c, query[openapi.ArchiveList]{request: request{uri: "/api/archives"}})
	if err != nil {
		return nil, err
	}
	return list.Archives, nil
}

// Find returns the file that a repository's name leads to now.
func (c *Sidecar) Find(ctx context.Context, repo string) (*openapi.ArchiveMatch, error) {
	return readArchive(ctx, c, query[openapi.ArchiveMatch]{request: request{uri: "/api/archive-lookup?repo=" + url.QueryEscape(repo)}, live: true})
}

// Verify reads the whole archive. A disk can rot at any time, so its answer is never reused.
func (c *Sidecar) Verify(ctx context.Context, a openapi.Archive) (*openapi.Verification, error) {
	return readArchive(ctx, c, query[openapi.Verification]{request: within(a, "verify", nil), notBefore: time.Now()})
}

// Files lists part of the archive, if the file is still that version.
func (c *Sidecar) Files(ctx context.Context, a openapi.Archive, prefix string, offset, limit int) (*openapi.ArchiveFiles, error) {
	params := url.Values{"version": {a.Version}, "offset": {strconv.Itoa(offset)}, "limit": {strconv.Itoa(limit)}}
	if prefix != "" {
		params.Set("prefix", prefix)
	}
	return readArchive(ctx, c, query[openapi.ArchiveFiles]{request: within(a, "files", params), live: true})
}

// File reads one member of the archive, if the file is still that version.
// Its content is not redacted, so it stays out of the cache.
func (c *Sidecar) File(ctx context.Context, a openapi.Archive, path string) (*openapi.ArchiveFile, error) {
	file := new(openapi.ArchiveFile)
	CallOf(ctx).Used(time.Now(), nil)
	_, err := c.s.do(ctx, within(a, "file", url.Values{"version": {a.Version}, "path": {path}}), file)
	return file, c.explain(err)
}

// RunRequests returns the queue as it is now.
func (c *Sidecar) RunRequests(ctx context.Context) (*openapi.RunRequestList, error) {
	return readArchive(ctx, c, query[openapi.RunRequestList]{request: request{uri: "/api/run-requests"}, live: true})
}

// RequestRun puts a request in the queue, unless one for that target is pending.
func (c *Sidecar) RequestRun(ctx context.Context, in openapi.RunRequestInput) (*openapi.RunRequestReceipt, error) {
	receipt := new(openapi.RunRequestReceipt)
	err := c.s.send(ctx, post("/api/run-requests", in), receipt, "Watch list_backup_runs for a new run; while the first request is pending, a new one for the same target only answers already_queued.")
	return receipt, c.explain(err)
}

// within returns a request for work inside one archive.
func within(a openapi.Archive, action string, params url.Values) request {
	uri := "/api/archives/" + url.PathEscape(a.Name) + "/" + action
	if params != nil {
		uri += "?" + params.Encode()
	}
	return request{uri: uri, slow: true}
}

func readArchive[T any](ctx context.Context, c *Sidecar, q query[T]) (*T, error) {
	value, err := read(ctx, c.s, q)
	return value, c.explain(err)
}

// explain says what to do where the routes are missing.
func (c *Sidecar) explain(err error) error {
	if e, ok := errors.AsType[*Error](err); ok && e.Code == Unsupported {
		return e.reworded(Unsupported, "nothing serves archives or run requests at %s; have the operator start `github-backup-sidecar` on the worker's host, with BACKUP_ARCHIVE_PATH set to its _Repos folder, and point the gateway's SIDECAR_URL at it", c.s.setting)
	}
	return err
}
