package upstream

import (
	"context"
	"net/http"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/internal/transport"
)

// NewestRun returns the run that began last, as of now, or nil if there is none.
func (b *Backend) NewestRun(ctx context.Context) (*openapi.Run, error) {
	q := getLive[openapi.RunPage]("/api/backups?limit=1") // /latest says "none" while the database is down
	q.NotBefore = time.Now()
	page, err := transport.Read(ctx, b.client, q)
	if err != nil || len(page.Data) == 0 {
		return nil, err
	}
	return new(page.Data[0]), nil
}

// ClockSkew returns how far the Backend's clock is at least ahead of the sidecar's,
// or, if negative, at most behind. It is 0 if they may agree, or if that cannot be told.
func (c *Clients) ClockSkew(ctx context.Context) time.Duration {
	if c.Sidecar.onBackend {
		return 0
	}
	backendMin, backendMax, backendOK := clockOffset(ctx, c.Backend.client)
	sidecarMin, sidecarMax, sidecarOK := clockOffset(ctx, c.Sidecar.client)
	least, most := backendMin-sidecarMax, backendMax-sidecarMin
	// Some servers renew their Date header only once a second.
	if !backendOK || !sidecarOK || least <= time.Second && most >= -time.Second {
		return 0
	}
	return least
}

// clockOffset returns bounds on how far a service's clock is ahead of ours, from its Date header.
func clockOffset(ctx context.Context, client *transport.Client) (least, most time.Duration, ok bool) {
	sent := time.Now()
	resp, err := client.Do(ctx, transport.Request{URI: "/health", Probe: true}, nil)
	if err != nil || resp.Header.Get("Age") != "" { // a cache's answer has an old date
		return 0, 0, false
	}
	date, err := http.ParseTime(resp.Header.Get("Date"))
	return time.Until(date), date.Add(time.Second).Sub(sent), err == nil
}
