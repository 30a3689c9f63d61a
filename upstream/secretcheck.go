package upstream

import "context"

// CheckSecret reports whether the Backend accepts the internal secret, by a
// route that demands it and changes nothing. The older generation has no such
// route, which is Unsupported.
func (b *Backend) CheckSecret(ctx context.Context) error {
	return b.s.ping(ctx, "/api/internal/health/ready")
}
