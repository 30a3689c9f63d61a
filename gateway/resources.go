package gateway

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/errcode"
)

// A view is a resource, prompt or completion being put together. It gets its
// data by calling tools, and so is governed by their rules.
type view struct {
	g       *Gateway
	who     identity
	reading *upstream.Call // if set, the calls are one answer, as old and as stale as its oldest part
}

// args are a tool's arguments, which it takes as text too.
type args map[string]string

func (v view) call(ctx context.Context, name string, a args) reply {
	t, err := v.g.tool(name)
	if err != nil {
		panic(err) // the names are constants of this package
	}
	arguments, _ := json.Marshal(a) // strings always encode
	return v.g.call(ctx, request{who: v.who, tool: t, arguments: arguments, reading: v.reading})
}

// refusal is a failed call as a JSON-RPC error, for methods that have no other kind.
type refusal struct {
	code int
	doc  json.RawMessage // redacted
	uri  string          // of the resource, if it is one
}

func (r refusal) Error() string { return string(r.doc) }

func (r refusal) JSONRPCError() mcp.JSONRPCError {
	var data any
	if r.uri != "" {
		data = map[string]string{"uri": r.uri}
	}
	return mcp.NewJSONRPCError(mcp.NewRequestId(nil), r.code, r.Error(), data)
}

func refuse(ctx context.Context, r reply, uri string) error {
	code := mcp.INTERNAL_ERROR
	switch r.err.Code {
	case errcode.InvalidArgument, errcode.NotFound, errcode.Forbidden:
		code = mcp.INVALID_PARAMS
	}
	if r.err.Code == errcode.NotFound && uri != "" && !server.IsModernRequest(ctx) {
		code = mcp.RESOURCE_NOT_FOUND
	}
	return server.NewHandlerError(refusal{code, r.doc, uri})
}

const (
	runTemplate  = "backup://runs/{id}"
	repoTemplate = "backup://repos/{owner}/{name}"
	// anyTemplate is never listed. It answers for the library, whose "not found" lacks data.uri.
	anyTemplate = "{+uri}"
	// maxURIBytes is needed because the library matches a list of values in quadratic time.
	maxURIBytes = 1024
)

func (g *Gateway) addResources(s *server.MCPServer) {
	const mimeType = "application/json"
	handle := func(read func(context.Context, view, args) reply) server.ResourceHandlerFunc {
		return func(ctx context.Context, req mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
			who, ctx, cancel := attend(ctx, req.Request.Params.Meta)
			defer cancel()
			variables := args{}
			for name, value := range req.Params.Arguments {
				if values, _ := value.([]string); len(values) == 1 {
					variables[name] = values[0]
				}
			}
			r := read(ctx, view{g, who, who.reading()}, variables)
			if r.err != nil {
				return nil, refuse(ctx, r, req.Params.URI)
			}
			return []mcp.ResourceContents{mcp.TextResourceContents{URI: req.Params.URI, MIMEType: mimeType, Text: string(r.doc)}}, nil
		}
	}
	resource := func(uri, name, description string, read func(context.Context, view, args) reply) {
		s.AddResource(mcp.NewResource(uri, name, mcp.WithResourceDescription(description), mcp.WithMIMEType(mimeType)), handle(read))
	}
	template := func(uri, name, description string, read func(context.Context, view, args) reply) {
		s.AddResourceTemplate(mcp.NewResourceTemplate(uri, name, mcp.WithTemplateDescription(description), mcp.WithTemplateMIMEType(mimeType)),
			server.ResourceTemplateHandlerFunc(handle(read)))
	}

	resource("backup://system/health", "System health", "The result of get_system_health.", func(ctx context.Context, v view, _ args) reply {
		return v.call(ctx, "get_system_health", nil)
	})
	resource("backup://coverage", "Backup coverage", "The result of audit_backup_coverage.", func(ctx context.Context, v view, _ args) reply {
		return v.call(ctx, "audit_backup_coverage", nil)
	})
	resource("backup://runs/latest", "Latest run", "The result of get_backup_run_details for the newest run. If there is none, run is null.", latestRun)
	template(runTemplate, "Run", "The result of get_backup_run_details.", func(ctx context.Context, v view, a args) reply {
		return v.call(ctx, "get_backup_run_details", args{"run_id": a["id"]})
	})
	template(repoTemplate, "Repository", "The result of get_repository_history.", func(ctx context.Context, v view, a args) reply {
		return v.call(ctx, "get_repository_history", args{"repo_name": a["owner"] + "/" + a["name"]})
	})
	template(anyTemplate, "Unknown", "", func(context.Context, view, args) reply { // last, since the first match wins
		err := tool.Errorf(errcode.NotFound, "there is no such resource, or its URI is over %d bytes; see resources/list and resources/templates/list", maxURIBytes)
		doc, _ := json.Marshal(map[string]*tool.Error{"error": err}) // strings always encode
		return reply{doc: doc, err: err}
	})
}

// latestRun goes by the list of runs: the Backend's own route for the latest
// says "none" while its database is down.
func latestRun(ctx context.Context, v view, _ args) reply {
	ids, r := v.runIDs(ctx, 1)
	switch {
	case r.err != nil:
		return r
	case len(ids) == 0:
		return reply{doc: tool.Join(json.RawMessage(`{"run":null,"results":[]}`), r.doc)}
	}
	return v.call(ctx, "get_backup_run_details", args{"run_id": ids[0]})
}

// runIDs returns the ids of the newest runs.
func (v view) runIDs(ctx context.Context, limit int) ([]string, reply) {
	r := v.call(ctx, "list_backup_runs", args{"limit": strconv.Itoa(limit)})
	var list struct{ Runs []struct{ ID json.Number } }
	_ = json.Unmarshal(r.doc, &list) // an error has no runs
	ids := make([]string, len(list.Runs))
	for i, run := range list.Runs {
		ids[i] = run.ID.String()
	}
	return ids, r
}
