package upstream

import (
	"context"
	"net/http"
	"time"

	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/internal/transport"
)

// ping returns nil if a route answers with a 2xx now.
func ping(ctx context.Context, client *transport.Client, uri string) error {
	_, err := transport.Read(ctx, client, transport.Query[struct{}]{
		Request: transport.Request{URI: uri, Probe: true},
		Live:    true,
		// Only callers that ask at the same moment share an answer.
		NotBefore: time.Now().Add(-100 * time.Millisecond),
		Fetch: func(ctx context.Context, r transport.Request, _ *struct{}) (*transport.Response, error) {
			return client.Do(ctx, r, nil)
		},
	})
	return err
}

// Alive reports whether the Backend's process answers. Its database may be down.
func (b *Backend) Alive(ctx context.Context) error { return ping(ctx, b.client, "/health") }

// Ready asks the Backend whether it reaches its database. The older generation
// cannot say, which is Unsupported.
func (b *Backend) Ready(ctx context.Context) error { return ping(ctx, b.client, "/ready") }

// CheckSecret reports whether the Backend accepts the internal secret, by a
// route that demands it and changes nothing. The older generation has no such
// route, which is Unsupported.
func (b *Backend) CheckSecret(ctx context.Context) error {
	return ping(ctx, b.client, "/api/internal/health/ready")
}

// A Pulse is the newest runs, and how long the Backend took to read them.
type Pulse struct {
	Runs    []openapi.Run
	Latency time.Duration
}

// Pulse reads enough of the newest runs to show their schedule, which also
// proves that the database answers.
func (b *Backend) Pulse(ctx context.Context) (*Pulse, error) {
	return transport.Read(ctx, b.client, transport.Query[Pulse]{
		Request: transport.Request{URI: "/api/backups?limit=40", Probe: true},
		Live:    true,
		Fetch: func(ctx context.Context, r transport.Request, pulse *Pulse) (*transport.Response, error) {
			var page openapi.RunPage
			began := time.Now()
			resp, err := b.client.Do(ctx, r, &page)
			pulse.Runs, pulse.Latency = page.Data, time.Since(began)
			return resp, err
		},
	})
}

// Alive reports whether the Observatory's process answers.
func (o *Observatory) Alive(ctx context.Context) error {
	if o.client == nil {
		return errNoObservatory
	}
	return ping(ctx, o.client, "/health")
}

// CheckToken reports whether the Observatory accepts the gateway's credentials,
// by a route that demands them and changes nothing.
func (o *Observatory) CheckToken(ctx context.Context) error {
	if err := o.Configured(); err != nil {
		return err
	}
	_, err := o.do(ctx, transport.Request{URI: "/investigations?limit=1", Probe: true}, nil)
	return err
}

// CanMail returns Unsupported if this Observatory is known to be unable to mail
// a report, and NotConfigured as [Observatory.Configured] does. Otherwise it
// returns nil, even if the Observatory is down. It changes nothing.
func (o *Observatory) CanMail(ctx context.Context) error {
	if err := o.Configured(); err != nil {
		return err
	}
	// Mail and /ready came with the same generation. A proxy may hide /ready, so
	// the mail route must be missing too: where it exists, a GET gets 405.
	ctx = WithCall(ctx, CallOf(ctx).Fork())
	missing := func(uri string) bool { return transport.StatusOf(ping(ctx, o.client, uri)) == http.StatusNotFound }
	if missing("/ready") && missing(mailToolRoute) {
		return errCannotMail
	}
	return nil
}

// Disk returns the space on the volume that holds the archives.
func (c *Sidecar) Disk(ctx context.Context) (*openapi.DiskSpace, error) {
	q := getLive[openapi.DiskSpace]("/api/disk")
	q.Probe = true
	return readSidecar(ctx, c, q)
}
