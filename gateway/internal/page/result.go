package page

import (
	"context"
	"encoding/json"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/upstream/errcode"
)

// callTimeout is as long as a person will wait for a page.
const callTimeout = 10 * time.Second

// result holds the fields that every tool result has.
type result struct {
	AsOf       time.Time `json:"as_of"`
	Complete   bool
	Stale      bool
	Warnings   []string
	NextCursor string `json:"next_cursor"`
	Error      *tool.Error
}

// section calls a tool as the approver, and shows its answer with its
// warnings. Draw runs only if there is an answer.
func section[T any](req *request, title, name, arguments string, draw func(T, result) g.Node) g.Node {
	ctx, cancel := context.WithTimeout(req.ctx, callTimeout)
	defer cancel()
	doc, _ := req.Call(ctx, req.approver, name, json.RawMessage(arguments))
	var (
		r    result
		data T
	)
	if json.Unmarshal(doc, &r) != nil || json.Unmarshal(doc, &data) != nil {
		r.Error = &tool.Error{Code: errcode.Unsupported, Message: "the page cannot read the answer of " + name}
	}
	if r.Error != nil {
		return h.Section(h.Class("card"), h.Header(h.H2(text(title)), badge(bad, "not available")), note(bad, sentence(r.Error.Message)))
	}
	return h.Section(h.Class("card"),
		h.Header(h.H2(text(title)),
			g.If(r.Stale, badge(caution, "stale")), g.If(!r.Complete, badge(caution, "incomplete")),
			h.Span(h.Class("quiet small"), text("as of "), timestamp(r.AsOf))),
		g.Map(r.Warnings, func(warning string) g.Node { return g.If(warning != req.Notice, note(caution, sentence(warning))) }),
		draw(data, r))
}
