package page

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github-backup-mcp/gateway/internal/httpserver"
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
func section[T any](req *request, title, name, arguments string, draw func(T, result) g.Node) (card g.Node) {
	defer func() {
		// The overview draws sections in goroutines, where a panic would end the process.
		if p := recover(); p != nil {
			req.Log.Error("panic in the approval page", "request_id", httpserver.RequestID(req.w), "panic", fmt.Sprint(p), "stack", string(debug.Stack()))
			card = failedSection(title, "the gateway failed; its log has the cause")
		}
	}()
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
		return failedSection(title, r.Error.Message)
	}
	return h.Section(h.Class("card"),
		h.Header(h.H2(text(title)),
			g.If(r.Stale, badge(caution, "stale")), g.If(!r.Complete, badge(caution, "incomplete")),
			h.Span(h.Class("quiet small"), text("as of "), timestamp(r.AsOf))),
		g.Map(r.Warnings, func(warning string) g.Node { return g.If(warning != req.Notice, note(caution, sentence(warning))) }),
		draw(data, r))
}

func failedSection(title, why string) g.Node {
	return h.Section(h.Class("card"), h.Header(h.H2(text(title)), badge(bad, "not available")), note(bad, sentence(why)))
}
