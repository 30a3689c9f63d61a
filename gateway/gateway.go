// Package gateway is the MCP server. Make one with [New], then call
// [Gateway.ServeStdio] or [Gateway.Serve].
//
// Tools, resources, prompts and completions all take one way, in call.go:
//
//	identify → normalise → policy → approval → tool → redact → fit → audit
package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/server"

	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/gateway/internal/tools"
	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/redact"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/errcode"
)

// Config is what a Gateway works with. The caller owns and closes State.
type Config struct {
	Version  string
	Upstream *upstream.Clients
	State    *state.State
	Secrets  *redact.Redactor
	Log      *slog.Logger // must redact

	ReadOnly        bool
	MaxResultBytes  int
	CallerRateLimit int // calls a minute; 0 is no limit
	ApprovalTTL     time.Duration
	WebhookURL      string // told of each new approval, if set
	PublicURL       string // where approvers reach the gateway, if they can
	Notice          string // a warning that every result carries, if set
}

// A Gateway serves any number of callers at once.
type Gateway struct {
	cfg     Config
	tools   []*tool.Tool
	exit    tool.Renderer
	rules   atomic.Pointer[policy.Rules]
	limits  *limits
	metrics *meters
	mcp     *server.MCPServer

	pageURL string       // of the approval page; set before serving
	busy    atomic.Int64 // calls and webhook notices under way
}

// New returns a gateway with the default policy. It makes no request.
func New(cfg Config) *Gateway {
	g := &Gateway{
		cfg:    cfg,
		tools:  tools.All(cfg.Upstream, cfg.State, cfg.Secrets),
		exit:   tool.Renderer{Secrets: cfg.Secrets, MaxBytes: cfg.MaxResultBytes},
		limits: newLimits(cfg.CallerRateLimit),
	}
	if cfg.PublicURL != "" {
		g.pageURL = cfg.PublicURL + "/approvals"
	}
	g.metrics = newMeters()
	g.mcp = g.newMCPServer()
	return g
}

// LoadPolicy puts the rules of a policy file in force. If they are bad, the
// old ones stay.
func (g *Gateway) LoadPolicy(file, text string) (*policy.Rules, error) {
	catalogue := make([]policy.Tool, len(g.tools))
	for i, t := range g.tools {
		catalogue[i] = t.Policy
	}
	rules, err := policy.Parse(file, text, catalogue)
	if err == nil {
		g.rules.Store(rules)
	}
	return rules, err
}

// Explain returns what policy says of a call, without making it or any request.
func (g *Gateway) Explain(caller policy.Caller, name string, arguments json.RawMessage) (policy.Verdict, error) {
	t, err := g.tool(name)
	if err != nil {
		return policy.Verdict{}, err
	}
	c, err := t.Parse(arguments, g.cfg.Secrets)
	if err != nil {
		return policy.Verdict{}, err
	}
	c.Caller = caller
	return g.decide(c, nil), nil
}

// Call makes one call as caller. It returns the result, or with failed the
// error's JSON, and leaves nothing under way.
func (g *Gateway) Call(ctx context.Context, caller policy.Caller, name string, arguments json.RawMessage) (doc json.RawMessage, failed bool) {
	who := identity{Caller: caller}
	t, err := g.tool(name)
	if err != nil {
		g.recordUnknown(ctx, who, errcode.NotFound)
		doc, _ = g.exit.Error(tool.Errorf(errcode.NotFound, "%v", err))
		return doc, true
	}
	r := g.call(ctx, request{who: who, tool: t, arguments: arguments, last: true})
	return r.doc, r.err != nil
}

func (g *Gateway) tool(name string) (*tool.Tool, error) {
	if i := slices.IndexFunc(g.tools, func(t *tool.Tool) bool { return t.Name == name }); i >= 0 {
		return g.tools[i], nil
	}
	names := make([]string, len(g.tools))
	for i, t := range g.tools {
		names[i] = t.Name
	}
	return nil, fmt.Errorf("there is no tool %q; the tools are %s", name, strings.Join(names, ", "))
}

// drain waits until nothing is under way, or ctx ends.
func (g *Gateway) drain(ctx context.Context) {
	for g.busy.Load() > 0 && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
}
