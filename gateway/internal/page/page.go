// Package page is the approvers' web page: a queue of requests to decide, an
// overview and the recent activity. It sends no script.
//
// The HTML is built with gomponents, which escapes every text and attribute.
// html/template would keep the linker from dropping any exported method of any
// dependency, and so add megabytes to the binary.
package page

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"

	g "maragu.dev/gomponents"

	"github-backup-mcp/gateway/internal/httpserver"
	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/redact"
)

// Config is what the page needs of the gateway.
type Config struct {
	State   *state.State
	Secrets *redact.Redactor
	Log     *slog.Logger

	Origin string // of the public URL, if there is one
	Notice string // the warning that every result carries, if any; it is shown once
	OIDC   bool   // access tokens sign in too

	// SignIn starts a session for an approver's token, and returns its cookie.
	SignIn func(ctx context.Context, token string) (string, error)
	// Call calls a tool, so that policy and redaction apply.
	Call func(ctx context.Context, caller policy.Caller, tool string, arguments json.RawMessage) (doc json.RawMessage, failed bool)
}

type site struct {
	Config
	origins *http.CrossOriginProtection
}

// Routes returns the page's handlers, by pattern.
func Routes(cfg Config) map[string]http.Handler {
	s := &site{cfg, sameOrigin(cfg.Origin)}
	return map[string]http.Handler{
		"GET /approvals":               s.private((*visit).queue),
		"GET /approvals/{$}":           s.private((*visit).queue),
		"GET /approvals/overview":      s.private((*visit).overview),
		"GET /approvals/activity":      s.private((*visit).activity),
		"GET /approvals/{id}":          s.private((*visit).approval),
		"POST /approvals/{id}/approve": s.private((*visit).approve),
		"POST /approvals/{id}/deny":    s.private((*visit).deny),
		"POST /approvals/sign-out":     s.private((*visit).signOut),
		"GET /approvals/sign-in":       s.public((*visit).signInForm),
		"POST /approvals/sign-in":      s.public((*visit).signIn),
	}
}

// visit is one request to the page.
type visit struct {
	*site
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context

	approver policy.Caller // zero unless signed in
	cookie   string        // that the forms on the page are bound to
}

// view is an answer: a page, or if to is set a redirect.
type view struct {
	status int
	title  string
	body   g.Node
	to     string
}

// public serves a handler to anyone.
func (s *site) public(handle func(*visit) view) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{site: s, w: w, r: r, ctx: r.Context()}
		answer, ok := v.readForm()
		if ok {
			answer = handle(v)
		}
		header := w.Header()
		header.Set("Cache-Control", "no-store")
		header.Set("Content-Security-Policy", contentPolicy())
		header.Set("Content-Type", "text/html; charset=utf-8")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin") // under no-referrer our own forms would send Origin: null
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-Frame-Options", "DENY")
		if answer.to != "" {
			header.Set("Location", answer.to) // http.Redirect would make it absolute
			w.WriteHeader(http.StatusSeeOther)
			return
		}
		w.WriteHeader(answer.status)
		w.Write(v.document(answer))
	})
}

// link returns the address of a path below /approvals. It is relative, and so
// holds under whatever prefix a proxy has taken off.
func (v *visit) link(below string) string {
	return strings.Repeat("../", strings.Count(v.r.URL.EscapedPath(), "/")-1) + "approvals" + below
}

// unavailable answers for a fault of ours, whose cause is for the log alone.
func (v *visit) unavailable(err error) view {
	v.Log.Error("the approval page failed", "request_id", httpserver.RequestID(v.w), "error", err)
	return v.message(http.StatusServiceUnavailable, "Not available right now",
		"The gateway cannot use its store of approvals. Try again shortly; if this lasts, its operator finds the cause in the log.")
}
