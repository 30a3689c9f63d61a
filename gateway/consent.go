package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/redact"
	"github-backup-mcp/upstream/errcode"
)

// answer is what a client sends back after being asked to confirm.
type answer struct {
	token    string // the requestState of our question
	answered bool
	agreed   bool
}

// askedSuffix binds an approval to having been put to the user as a question.
// So a requestState is no approval_token, and a token is no requestState.
const askedSuffix = "+asked"

// withConsent runs a call that needs the consent that mode names.
func (g *Gateway) withConsent(ctx context.Context, f *flow, mode policy.Decision) (json.RawMessage, error) {
	token, digest := f.ApprovalToken, f.Digest()
	if f.answer != nil {
		token, digest = f.answer.token, digest+askedSuffix
	}
	if token == "" {
		return g.ask(ctx, f, mode)
	}
	a, err := g.cfg.State.Lookup(ctx, token, f.Caller.ID, f.tool.Name, digest)
	switch {
	case errors.Is(err, state.ErrBadApproval):
		return nil, tool.Errorf(errcode.ApprovalInvalid, "this approval was not given to you for exactly these arguments, context included, so nothing was done; repeat the arguments unchanged, or call without approval_token to ask anew")
	case err != nil:
		return nil, err
	}
	f.entry.ApprovalID = a.ID
	if mode == policy.Approve && a.Mode != mode && a.Live() {
		return nil, tool.Errorf(errcode.ApprovalInvalid, "policy now wants an approver for this call, so nothing was done; call without approval_token to ask for one")
	}

	// Under confirm, sending the token back is the consent, and so is a yes. An
	// earlier yes, whose write never left, does not answer a later question.
	switch {
	case a.Mode != policy.Confirm || !a.Live():
	case f.answer == nil || f.answer.agreed:
		a, err = g.cfg.State.Decide(ctx, a.ID, f.Caller, true, "")
	case f.answer.answered:
		a, err = g.cfg.State.Decide(ctx, a.ID, f.Caller, false, "the user did not confirm")
	default:
		return g.pending(f, a)
	}
	if err != nil && !errors.Is(err, state.ErrAlreadyDecided) && !errors.Is(err, state.ErrExpired) {
		return nil, err
	}
	return g.proceed(ctx, f, a)
}

// ask finds or makes the approval for a call that came without a token.
func (g *Gateway) ask(ctx context.Context, f *flow, mode policy.Decision) (json.RawMessage, error) {
	preview, err := f.Preview(ctx)
	if err != nil {
		return nil, err
	}
	// A write's text is redacted already. Whatever a second pass over its laid-out
	// form took for a secret would be hidden from the approver, and still be sent.
	if f.tool.Effect != tool.Writes {
		preview, _ = g.cfg.Secrets.String(preview)
	}
	ask := state.Ask{
		Caller: f.Caller.ID, Tool: f.tool.Name, Digest: f.Digest(), Mode: mode, TTL: g.cfg.ApprovalTTL,
		Preview: redact.Visible(preview), Context: redact.Visible(f.entry.Context),
	}
	if f.asks(mode) {
		ask.Digest += askedSuffix
	}
	a, created, err := g.cfg.State.Request(ctx, ask)
	switch {
	case errors.Is(err, state.ErrTooManyPending):
		return nil, tool.Errorf(errcode.RateLimited, "%v; use those, or wait until they expire. get_recent_activity lists them", err)
	case err != nil:
		return nil, err
	}
	if f.entry.ApprovalID = a.ID; created {
		g.metrics.asked(mode)
		g.notify(a, f.last)
	}
	if a.Status == state.Approved && f.tool.Effect == tool.Discloses {
		return g.proceed(ctx, f, a) // one consent covers every page
	}
	return g.pending(f, a)
}

// asks reports whether consent of this mode is sought by a question.
func (f *flow) asks(mode policy.Decision) bool {
	return mode == policy.Confirm && f.canAsk && f.ApprovalToken == ""
}

// proceed does what the approval's status allows.
func (g *Gateway) proceed(ctx context.Context, f *flow, a state.Approval) (json.RawMessage, error) {
	switch a.Status {
	case state.Pending:
		return g.pending(f, a)
	case state.Denied:
		return nil, tool.Errorf(errcode.ApprovalDenied, "%s denied this: %s. Nothing was done; do not ask again unless something has changed", a.DecidedBy, cmp.Or(a.Reason, "no reason was given"))
	case state.Expired:
		return nil, tool.Errorf(errcode.ApprovalExpired, "the approval expired unused, so nothing was done; call without approval_token to ask anew")
	}
	if f.entry.ApprovedBy = a.DecidedBy; f.tool.Effect == tool.Discloses {
		return g.read(ctx, f)
	}
	return g.writeOnce(ctx, f, a)
}

// pending tells the caller that nothing has been done, and what comes next.
func (g *Gateway) pending(f *flow, a state.Approval) (json.RawMessage, error) {
	const outcome = "approval_required"
	if f.asks(a.Mode) {
		f.question, f.entry.Outcome = &a, outcome
		return nil, nil
	}
	out := tool.Pending{Status: outcome, Approval: tool.Approval{ID: a.ID, Token: a.Token, Mode: string(a.Mode), ExpiresAt: a.ExpiresAt.UTC(), Preview: a.Preview}}
	var next string
	switch {
	case a.Status == state.Approved:
		next = "It has been approved. Now"
	case a.Mode == policy.Confirm:
		next = "Show approval.preview to your user. Only if they agree,"
	case g.pageURL == "":
		next = "Ask an approver to run `github-backup-mcp approvals approve " + a.ID + "` on the gateway's host. Then"
	default:
		out.Approval.URL = g.pageURL + "/" + a.ID
		next = "You cannot approve this yourself: give approval.url to an approver. Once they have approved,"
	}
	out.Message = "Nothing has been done. " + next + " repeat this call with the same arguments and approval_token."
	return f.result(g.exit, &out, outcome)
}
