package page

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/redact"
)

const maxReason = 500 // characters

func (v *visit) approve() view { return v.decide(true, "") }

func (v *visit) deny() view {
	return v.decide(false, strings.TrimSpace(v.r.PostForm.Get("reason")))
}

// decide leaves to the state who may decide, and the record in the audit trail.
func (v *visit) decide(approve bool, reason string) view {
	a, err := v.State.Approval(v.ctx, v.r.PathValue("id"))
	switch {
	case err != nil:
		return v.noApproval(err)
	case a.Mode != policy.Approve:
		return v.show(http.StatusForbidden, a, "Nothing was changed: this request did not ask for an approver.")
	case utf8.RuneCountInString(reason) > maxReason:
		return v.show(http.StatusBadRequest, a, fmt.Sprintf("Nothing was changed: a reason may have %d characters.", maxReason))
	}
	reason, _ = v.Secrets.String(reason)

	a, err = v.State.Decide(v.ctx, a.ID, v.approver, approve, redact.Visible(reason))
	switch decided := errors.Is(err, state.ErrAlreadyDecided); {
	case err == nil:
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
