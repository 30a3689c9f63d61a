package gateway

import (
	"context"
	"net/http"

	"github-backup-mcp/gateway/internal/page"
)

// approvalPage returns the routes of the approvers' page, by pattern.
func (d *door) approvalPage() map[string]http.Handler {
	cfg := d.g.cfg
	return page.Routes(page.Config{
		State: cfg.State, Secrets: cfg.Secrets, Log: cfg.Log,
		Origin: d.publicOrigin, Notice: cfg.Notice, OIDC: d.provider != nil,
		SignIn: d.signIn, Call: d.g.Call,
		Attribute: func(r *http.Request, caller string) { exchangeOf(r).caller = caller },
	})
}

// signIn starts a session that lasts no longer than the token. The state
// refuses whoever is not an approver.
func (d *door) signIn(ctx context.Context, token string) (cookie string, err error) {
	switch h, err := d.identify(ctx, token); {
	case err != nil:
		return "", err
	case h.until.IsZero():
		return d.g.cfg.State.SignIn(ctx, h.minted)
	default:
		return d.g.cfg.State.SignInSubject(ctx, h.Caller, h.until)
	}
}
