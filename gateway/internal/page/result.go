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

// result is what every tool says of its own answer.
type result struct {
	AsOf       time.Time `json:"as_of"`
	Complete   bool
	Stale      bool
	Warnings   []string
	NextCursor string `json:"next_cursor"`
	Error      *tool.Error
}

// section calls a tool as the approver, and shows its answer with every doubt
// that came with it. Draw runs only if there is an answer.
func section[T any](v *visit, title, name, arguments string, draw func(T, result) g.Node) g.Node {
	ctx, cancel := context.WithTimeout(v.ctx, callTimeout)
	defer cancel()
	doc, _ := v.Call(ctx, v.approver, name, json.RawMessage(arguments))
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
			h.Span(h.Class("quiet small"), text("as of "), moment(r.AsOf))),
		g.Map(r.Warnings, func(warning string) g.Node { return g.If(warning != v.Notice, note(caution, sentence(warning))) }),
		draw(data, r))
}
