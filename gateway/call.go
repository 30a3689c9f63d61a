package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/errcode"
)

// Stdio is the caller on the other end of standard input.
var Stdio = policy.Caller{ID: "stdio", Role: policy.Agent}

// identity is who sent a message, as the transport established it.
type identity struct {
	policy.Caller
	requestID   string // made for each call if empty
	traceparent string
}

// request is a call on its way in.
type request struct {
	who       identity
	tool      *tool.Tool
	arguments json.RawMessage

	progress func(done, total int, message string) // nil if nobody listens
	canAsk   bool                                  // the client's user can be asked a question
	answer   *answer                               // to such a question
	reading  *upstream.Call                        // to share an earlier call's freshness
	last     bool                                  // the process may end as soon as the call does
}

// reply is a call on its way out.
type reply struct {
	doc      json.RawMessage // the result or the error, redacted and fitted
	err      *tool.Error     // nil on success; not redacted
	question *state.Approval // to put to the client's user, in place of doc
}

// flow is the state of one call inside the pipeline.
type flow struct {
	request
	*tool.Call
	entry      state.Entry
	question   *state.Approval
	redactions int
}

// call is the pipeline.
func (g *Gateway) call(ctx context.Context, r request) reply {
	g.busy.Add(1)
	defer g.busy.Add(-1)
	if r.reading == nil {
		r.reading = r.who.reading()
	}
	f := &flow{request: r, entry: state.Entry{At: time.Now(), RequestID: r.reading.RequestID, Caller: r.who.ID, Tool: r.tool.Name}}
	ctx, cancel := context.WithTimeout(upstream.WithCall(ctx, r.reading), r.tool.Timeout)
	defer cancel()

	doc, err := g.run(ctx, f)
	var failure *tool.Error
	if err != nil {
		failure = g.explain(ctx, f, err)
		doc, f.redactions = g.exit.Error(failure)
		f.entry.Outcome = string(failure.Code)
	}
	g.record(ctx, f)
	return reply{doc, failure, f.question}
}

func (who identity) reading() *upstream.Call {
	if who.requestID == "" {
		who.requestID = rand.Text()
	}
	return &upstream.Call{Caller: who.ID, RequestID: who.requestID, Traceparent: who.traceparent}
}

func (g *Gateway) run(ctx context.Context, f *flow) (doc json.RawMessage, err error) {
	defer func() {
		// The library would send the panic's value to the client.
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	if wait := g.limits.take(f.who.ID); wait > 0 {
		return nil, tool.Errorf(errcode.RateLimited, "you have made more than %d calls in a minute; wait, then try again", g.cfg.CallerRateLimit).RetryAfter(wait)
	}

	// A caller is not sent to mend the arguments of a tool that it may never call.
	if f.Call, err = f.tool.Parse(f.arguments, g.cfg.Secrets); err != nil {
		if !g.mayCall(f.who.Caller, f.tool) {
			f.entry.Decision = string(policy.Deny)
			return nil, tool.Errorf(errcode.Forbidden, "you may not call this tool on this gateway; ask its operator")
		}
		return nil, err
	}
	f.Caller = f.who.Caller
	f.entry.Context, _ = g.cfg.Secrets.String(f.Context)
	if f.tool.Effect != tool.Reads {
		f.entry.Arguments, _ = g.cfg.Secrets.JSON(f.Request)
	}
	if f.progress != nil {
		f.Progress = func(done, total int, message string) {
			message, _ = g.cfg.Secrets.String(message)
			f.progress(done, total, message)
		}
	}
	if g.cfg.Notice != "" {
		f.Warn("%s", g.cfg.Notice)
	}

	verdict, err := g.authorize(ctx, f)
	switch f.entry.Decision = string(verdict.Decision); {
	case err != nil:
		return nil, err
	case verdict.Decision == policy.Deny && (f.ApprovalToken != "" || f.answer != nil):
		return nil, tool.Errorf(errcode.Forbidden, "%s This call did nothing; get_recent_activity shows whether an earlier one used the approval.", verdict.Reason)
	case verdict.Decision == policy.Deny:
		return nil, tool.Errorf(errcode.Forbidden, "%s Nothing was done; ask the gateway's operator if this is needed.", verdict.Reason)
	// A token is honoured even if policy no longer asks for one, or a repeat would run again.
	case verdict.Decision != policy.Allow, f.ApprovalToken != "", f.answer != nil:
		return g.withConsent(ctx, f, verdict.Decision)
	case f.tool.Effect != tool.Writes:
		return g.read(ctx, f)
	case ctx.Err() != nil: // given up while it waited its turn
		return nil, ctx.Err()
	}
	return g.write(ctx, f)
}

// authorize asks policy about the name as typed, so that a refused caller
// learns nothing, and then about all that the name leads to.
func (g *Gateway) authorize(ctx context.Context, f *flow) (policy.Verdict, error) {
	verdict := g.decide(f.Call, nil)
	if verdict.Decision == policy.Deny {
		return verdict, nil
	}
	aliases, err := f.Resolve(ctx)
	if len(aliases) > 0 {
		verdict = g.decide(f.Call, aliases)
	}
	return verdict, err
}

func (g *Gateway) decide(c *tool.Call, aliases []string) policy.Verdict {
	if g.cfg.ReadOnly && c.Tool.Policy.Write {
		return policy.Verdict{Decision: policy.Deny, Reason: "This gateway is read-only (MCP_READ_ONLY)."}
	}
	return g.rules.Load().Decide(policy.Request{Caller: c.Caller, Tool: c.Tool.Policy, Network: c.Caller.ID != Stdio.ID, Args: c.Args, Aliases: aliases})
}

func (g *Gateway) mayCall(caller policy.Caller, t *tool.Tool) bool {
	return (!g.cfg.ReadOnly || !t.Policy.Write) && g.rules.Load().MayCall(caller, t.Policy)
}

func (g *Gateway) read(ctx context.Context, f *flow) (json.RawMessage, error) {
	out, err := f.Run(ctx)
	if err != nil {
		return nil, err
	}
	return f.result(g.exit, out, "ok")
}

// result takes a call's output through the exit.
func (f *flow) result(exit tool.Renderer, out any, outcome string) (doc json.RawMessage, err error) {
	f.entry.Outcome = outcome
	doc, f.redactions, err = exit.Result(f.Call, out, f.reading)
	return doc, err
}

// explain returns what the caller is told of err, and logs what it is not.
func (g *Gateway) explain(ctx context.Context, f *flow, err error) *tool.Error {
	failure := tool.Explain(err)
	_, known := errors.AsType[*tool.Error](err)
	// A store that ran out of its own time, and not of the call's, has failed.
	if errors.Is(err, state.ErrUnavailable) && ctx.Err() == nil {
		failure = tool.Errorf(errcode.Internal, "the gateway cannot use its store of approvals and audit, so this call did nothing; try again later, and tell the operator")
	}
	if !known && failure.Code == errcode.Internal {
		g.cfg.Log.Error("call failed", "request_id", f.entry.RequestID, "tool", f.tool.Name, "error", err)
	}
	return failure
}

// maxAuditedArguments keeps repeats and refusals of a long write from flooding
// the trail. The entry that is made before a write is sent holds them all.
const maxAuditedArguments = 4 << 10

// record audits, logs and counts a finished call.
func (g *Gateway) record(ctx context.Context, f *flow) {
	took := time.Since(f.entry.At)
	f.entry.DurationMS = took.Milliseconds()
	if all := f.entry.Arguments; len(all) > maxAuditedArguments {
		f.entry.Arguments, _ = json.Marshal(map[string]string{"cut_short": string(all[:maxAuditedArguments])}) // strings always encode
	}
	g.cfg.State.Record(f.entry)
	g.metrics.call(f.entry.Tool, f.entry.Outcome, took, f.redactions)
	g.cfg.Log.LogAttrs(ctx, slog.LevelInfo, "call",
		slog.String("request_id", f.entry.RequestID), slog.String("caller", f.entry.Caller), slog.String("tool", f.entry.Tool),
		slog.String("decision", cmp.Or(f.entry.Decision, "none")), slog.String("outcome", f.entry.Outcome), slog.Int64("duration_ms", f.entry.DurationMS))
}

// recordUnknown records a call that was refused before it reached a tool.
func (g *Gateway) recordUnknown(ctx context.Context, who identity, code errcode.Code) {
	g.record(ctx, &flow{entry: state.Entry{At: time.Now(), RequestID: who.reading().RequestID, Caller: who.ID, Tool: "unknown", Outcome: string(code)}})
}
