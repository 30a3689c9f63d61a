package page

import (
	"net/http"
	"net/url"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

const callsShown = 50

type trail struct{ Activity []call }

type call struct {
	At                             time.Time
	Caller, Tool, Outcome, Context string
	ApprovedBy                     string `json:"approved_by"`
	ApprovalID                     string `json:"approval_id"`
}

func (req *request) activity() response {
	r := fetch[trail](req, "get_recent_activity", arguments{Limit: callsShown, Cursor: req.r.URL.Query().Get("cursor")})
	calls := req.section("Calls and decisions, newest first", r.result, func() g.Node {
		return g.Group{
			g.If(len(r.data.Activity) == 0, h.P(h.Class("quiet"), text("No calls are on record here."))),
			h.Ol(h.Class("rows"), g.Map(r.data.Activity, req.callRow)),
			g.If(r.NextCursor != "", h.P(h.A(h.Href(req.link("/activity?cursor="+url.QueryEscape(r.NextCursor))), text("Older")))),
		}
	})
	return response{status: http.StatusOK, title: "Activity", body: g.Group{h.H1(text("Activity")), calls}}
}

func (req *request) callRow(c call) g.Node {
	return h.Li(
		h.P(h.Class("line"), h.Code(text(c.Tool)), badge(toneOf(c.Outcome), c.Outcome),
			h.Span(h.Class("end quiet small"), text(c.Caller+" · "), timestamp(c.At))),
		h.P(h.Class("line small"),
			g.If(c.Context != "", h.Q(text(c.Context))),
			g.If(c.ApprovedBy != "", h.Span(text("approved by "+c.ApprovedBy))),
			g.If(c.ApprovalID != "", h.A(h.Href(req.link("/"+url.PathEscape(c.ApprovalID))), text("request "+c.ApprovalID)))))
}
