package gateway

import (
	"context"

	"github-backup-mcp/gateway/internal/oidc"
)

// CheckOIDC reports whether the identity provider's metadata and keys can be
// read. Without a provider there is nothing to check.
func (cfg HTTP) CheckOIDC(ctx context.Context) error {
	if cfg.OIDCIssuer == "" {
		return nil
	}
	return oidc.Check(ctx, cfg.OIDCIssuer, cfg.RootCAs)
}
