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

func (req *request) approve() response { return req.decide(true, "") }

func (req *request) deny() response {
	return req.decide(false, strings.TrimSpace(req.r.PostForm.Get("reason")))
}

// decide records a decision. The store checks who may decide, and audits it.
func (req *request) decide(approve bool, reason string) response {
	a, err := req.State.Approval(req.ctx, req.r.PathValue("id"))
	switch {
	case err != nil:
		return req.lookupFailed(err)
	case a.Mode != policy.Approve:
		return req.show(http.StatusForbidden, a, "Nothing was changed: this request did not ask for an approver.")
	case utf8.RuneCountInString(reason) > maxReason:
		return req.show(http.StatusBadRequest, a, fmt.Sprintf("Nothing was changed: a reason may have %d characters.", maxReason))
	}
	reason, _ = req.Secrets.String(reason)

	a, err = req.State.Decide(req.ctx, a.ID, req.approver, approve, redact.Visible(reason))
	decided := errors.Is(err, state.ErrAlreadyDecided)
	switch {
	case err == nil:
	case decided && a.DecidedBy == req.approver.ID && approve == (a.Status != state.Denied): // a double click
	case decided:
		return req.show(http.StatusConflict, a, "Your answer changed nothing: this had been decided already.")
	case errors.Is(err, state.ErrExpired):
		return req.show(http.StatusConflict, a, "Your answer changed nothing: this had expired.")
	case errors.Is(err, state.ErrNotAllowed):
		return req.show(http.StatusForbidden, a, "Nothing was changed: nobody decides their own request.")
	default:
		return req.lookupFailed(err)
	}
	return response{redirect: req.link("/" + a.ID)}
}
