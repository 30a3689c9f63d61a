package page

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/upstream/errcode"
)

// queue reads only the store, so no upstream can hold up a decision.
func (req *request) queue() response {
	waiting, err := req.State.Pending(req.ctx)
	if err != nil {
		return req.unavailable(err)
	}
	waiting = slices.DeleteFunc(waiting, func(a state.Approval) bool { return a.Mode != policy.Approve })
	heading := strconv.Itoa(len(waiting)) + " requests are waiting"
	switch len(waiting) {
	case 0:
		return response{status: http.StatusOK, title: "Queue", body: h.Section(h.Class("card empty"),
			h.H1(text("Nothing is waiting")),
			h.P(h.Class("quiet"), text("When an agent asks for something that needs an approver, it appears here.")),
			h.P(h.A(h.Href(req.link("")), text("Look again"))))}
	case 1:
		heading = "1 request is waiting"
	}
	return response{status: http.StatusOK, title: "Queue", body: g.Group{h.H1(text(heading)), g.Map(waiting, req.card)}}
}

func (req *request) approval() response {
	a, err := req.State.Approval(req.ctx, req.r.PathValue("id"))
	if err != nil {
		return req.lookupFailed(err)
	}
	return req.show(http.StatusOK, a, "")
}

func (req *request) lookupFailed(err error) response {
	if !errors.Is(err, state.ErrNotFound) {
		return req.unavailable(err)
	}
	return req.message(http.StatusNotFound, "No such request", "The link may be cut short, or the request is old: one is kept for a day after it ends.")
}

func (req *request) show(status int, a state.Approval, problem string) response {
	return response{status: status, title: "Request " + a.ID, body: g.Group{
		h.H1(text("Request " + a.ID)), alert(problem), req.card(a), req.backToQueue(),
	}}
}

// card shows a request in full: nothing is folded away or scrolls out of
// sight, and the buttons come after the last line.
func (req *request) card(a state.Approval) g.Node {
	action, details, _ := strings.Cut(a.Preview, "\n")
	details = strings.TrimPrefix(details, "\n")
	t, label, explanation := describeStatus(a, time.Now())
	footer := note(t, explanation)
	switch {
	case a.Status != state.Pending:
	case a.Mode != policy.Approve:
		footer = note(neutral, "This waits for the caller's own confirmation, and is not decided here.")
	case a.Caller == req.approver.ID:
		footer = note(neutral, "You asked for this yourself, so another approver must decide.")
	default:
		footer = req.decisionForms(a)
	}
	return h.Article(h.Class("card"), h.Aria("labelledby", "action-"+a.ID),
		h.Header(h.H2(h.ID("action-"+a.ID), text(action)), badge(t, label)),
		h.Dl(h.Class("facts"),
			fact("Asked by", h.Code(text(a.Caller))),
			fact("Tool", h.Code(text(a.Tool))),
			fact("Request", h.A(h.Href(req.link("/"+a.ID)), h.Code(text(a.ID)))),
			g.If(a.DecidedAt.IsZero(), fact("Deadline", timestamp(a.ExpiresAt))),
			g.If(!a.DecidedAt.IsZero(), fact("Decided", timestamp(a.DecidedAt)))),
		g.If(details != "", h.Pre(g.Map(slices.Collect(strings.Lines(details)), func(line string) g.Node { return previewLine(a.Tool, line) }))),
		g.If(a.Context != "", h.Dl(h.Class("context"), fact("Context, in the agent's own words", text(a.Context)))),
		footer)
}

// previewLine is a block with a hanging indent, so that the tail of a long line
// cannot pass for another field. Only what the gateway says of a finding is
// reworded: an agent's text is approved as it stands.
func previewLine(toolName, line string) g.Node {
	label, _, _ := strings.Cut(line, ": ")
	if toolName == "acknowledge_finding" && (label == "Finding" || label == "Evidence" || label == "Until") {
		return h.Span(reworded(line))
	}
	return h.Span(text(line))
}

func fact(name string, value ...g.Node) g.Node { return h.Div(h.Dt(text(name)), h.Dd(value...)) }

// choice has a form for each answer, so that Enter in the reason never approves.
func (req *request) decisionForms(a state.Approval) g.Node {
	about := h.Aria("describedby", "action-"+a.ID)
	return h.Div(h.Class("choice"),
		req.form("/"+a.ID+"/approve", h.Button(h.Class("primary"), about, text("Approve"))),
		req.form("/"+a.ID+"/deny",
			h.Input(h.Name("reason"), h.Type("text"), h.MaxLength(strconv.Itoa(maxReason)), h.AutoComplete("off"),
				h.Aria("label", "Reason to deny, which the agent will read"), h.Placeholder("Reason to deny")),
			h.Button(h.Class("danger"), about, text("Deny"))))
}

// describeStatus says what has become of a request, and no more than is known: an
// approval to read a file can be used, and still end as expired.
func describeStatus(a state.Approval, now time.Time) (_ tone, label, explanation string) {
	approved := "Approved by " + a.DecidedBy + ". "
	var ended struct{ Error *tool.Error }
	unreadable := a.Status == state.Done && json.Unmarshal(a.Outcome, &ended) != nil
	switch {
	case a.Status == state.Pending:
		return caution, formatDuration(a.ExpiresAt.Sub(now)) + " left", ""
	case a.Status == state.Denied:
		return bad, "denied", "Denied by " + a.DecidedBy + ": " + cmp.Or(a.Reason, "no reason was given.")
	case a.Status == state.Expired && a.DecidedBy == "":
		return neutral, "expired", "Nobody decided in time, so nothing was done. The agent can ask again."
	case a.Status == state.Expired:
		return neutral, "expired", approved + "The approval has expired since, and can no longer be used."
	case a.Status == state.Approved:
		return good, "approved", approved + "It takes effect when the agent repeats its call, for which it has " + formatDuration(a.ExpiresAt.Sub(now)) + "."
	case a.Status == state.Running && now.Before(a.RunningUntil):
		return good, "running", approved + "It is being carried out."
	case a.Status != state.Done, unreadable, ended.Error != nil && ended.Error.Code == errcode.OutcomeUnknown:
		return caution, "outcome unknown", approved + "It may or may not have taken effect, and will not be sent again."
	case ended.Error != nil:
		return bad, "failed", approved + "It was tried, and failed: " + ended.Error.Message
	}
	return good, "done", approved + "It has been carried out."
}
