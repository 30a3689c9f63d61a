package upstream

import (
	"context"
	"time"

	"github-backup-mcp/openapi"
)

// ping reports whether a public route of the service answers with a 2xx now.
func (s *service) ping(ctx context.Context, uri string) error {
	_, err := read(ctx, s, query[struct{}]{
		request: request{uri: uri, probe: true},
		live:    true,
		// These routes cost no budget, so no answer is worth reusing.
		notBefore: time.Now().Add(-100 * time.Millisecond),
		fetch:     func(ctx context.Context, r request, _ any) (int, error) { return s.do(ctx, r, nil) },
	})
	return err
}

// Alive reports whether the Backend's process answers. Its database may be down.
func (b *Backend) Alive(ctx context.Context) error { return b.s.ping(ctx, "/health") }

// Ready asks the Backend whether it reaches its database. The older generation
// cannot say, which is Unsupported.
func (b *Backend) Ready(ctx context.Context) error { return b.s.ping(ctx, "/ready") }

// A Pulse is the newest runs, and how long the Backend took to read them.
type Pulse struct {
	Runs    []openapi.Run
	Latency time.Duration
}

// Pulse reads enough of the newest runs to show their schedule, which also
// proves that the database answers.
func (b *Backend) Pulse(ctx context.Context) (*Pulse, error) {
	return read(ctx, b.s, query[Pulse]{
		request: request{uri: "/api/backups?limit=40", probe: true},
		live:    true,
		fetch: func(ctx context.Context, r request, into any) (int, error) {
			var page openapi.RunPage
			began := time.Now()
			size, err := b.s.do(ctx, r, &page)
			*into.(*Pulse) = Pulse{page.Data, time.Since(began)}
			return size, err
		},
	})
}

// Alive reports whether the Observatory's process answers.
func (o *Observatory) Alive(ctx context.Context) error {
	if o.s == nil {
		return errNoObservatory
	}
	return o.s.ping(ctx, "/health")
}

// Disk returns the space on the volume that holds the archives.
func (c *Sidecar) Disk(ctx context.Context) (*openapi.DiskSpace, error) {
	return readArchive(ctx, c, query[openapi.DiskSpace]{request: request{uri: "/api/disk", probe: true}, live: true})
}
