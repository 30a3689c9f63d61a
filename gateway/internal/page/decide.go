package page

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/redact"
)

const (
	maxReason     = 500 // characters
	decideTimeout = 10 * time.Second
)

func (v *visit) approve() view { return v.decide(true, "") }

func (v *visit) deny() view {
	return v.decide(false, strings.TrimSpace(v.r.PostForm.Get("reason")))
}

func (v *visit) decide(approve bool, reason string) view {
	// Closing the tab must not part a decision from its record.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(v.ctx), decideTimeout)
	defer cancel()
	a, err := v.State.Approval(ctx, v.r.PathValue("id"))
	switch {
	case err != nil:
		return v.noApproval(err)
	case a.Mode != policy.Approve:
		return v.show(http.StatusForbidden, a, "Nothing was changed: this request did not ask for an approver.")
	case utf8.RuneCountInString(reason) > maxReason:
		return v.show(http.StatusBadRequest, a, fmt.Sprintf("Nothing was changed: a reason may have %d characters.", maxReason))
	}
	reason, _ = v.Secrets.String(reason)

	a, err = v.State.Decide(ctx, a.ID, v.approver, approve, redact.Visible(reason))
	switch decided := errors.Is(err, state.ErrAlreadyDecided); {
	case err == nil:
		v.record(ctx, a)
	case decided && a.DecidedBy == v.approver.ID && approve == (a.Status != state.Denied): // a double click
	case decided:
		return v.show(http.StatusConflict, a, "Your answer changed nothing: this had been decided already.")
	case errors.Is(err, state.ErrExpired):
		return v.show(http.StatusConflict, a, "Your answer changed nothing: this had expired.")
	case errors.Is(err, state.ErrNotAllowed):
		return v.show(http.StatusForbidden, a, "Nothing was changed: nobody decides their own request.")
	default:
		return v.noApproval(err)
	}
	return view{to: v.link("/" + a.ID)}
}

// record audits a decision. It stands even if that fails: a write has its own
// record, which names the approver, and does not run without it.
func (v *visit) record(ctx context.Context, a state.Approval) {
	err := v.State.RecordDurably(ctx, state.Entry{
		RequestID: v.requestID, Caller: a.DecidedBy, Tool: a.Tool, Decision: string(a.Mode),
		Outcome: string(a.Status), Context: a.Reason, ApprovalID: a.ID,
	})
	if err != nil {
		v.Log.Error("a decision could not be audited", "approval", a.ID, "caller", a.DecidedBy, "outcome", a.Status, "error", err)
	}
}
