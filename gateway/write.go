package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/errcode"
)

const (
	// bookkeeping is the time allowed to the store before and after a write.
	bookkeeping = 5 * time.Second
	// outcomeWait is how long a repeat waits for the call that is running.
	outcomeWait = 10 * time.Second

	replayed = `{"replayed":true}`
)

// outcome is how a write ended, as stored with its approval. It is redacted.
type outcome struct {
	Result json.RawMessage `json:"result,omitempty"`
	Error  *tool.Error     `json:"error,omitempty"`
}

// write audits a write and then sends it. From here on it runs to its end even
// if the caller leaves: stopping halfway would only lose the outcome.
func (g *Gateway) write(ctx context.Context, f *flow) (json.RawMessage, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), f.tool.Timeout)
	defer cancel()
	intent := f.entry
	intent.Outcome = "started"
	if err := g.cfg.State.RecordDurably(ctx, intent); err != nil {
		return nil, err
	}
	out, err := f.Run(ctx)
	if err != nil {
		return nil, err
	}
	exit := g.exit
	exit.MaxBytes -= len(replayed)
	if doc, err := f.result(exit, out, "executed"); err == nil {
		return doc, nil
	}
	// An error would pass for a failed write, and invite another.
	f.Request = json.RawMessage("{}")
	f.Incomplete("this was carried out, but its details do not fit the result; do not ask for it again")
	return f.result(exit, json.RawMessage(`{"executed":true}`), "executed")
}

// writeOnce sends the write if this call is the first to use the approval, and
// otherwise returns the first one's outcome.
func (g *Gateway) writeOnce(ctx context.Context, f *flow, a state.Approval) (json.RawMessage, error) {
	giveUp := time.Now().Add(outcomeWait)
	for {
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case a.Status == state.Approved && f.answer != nil && !f.answer.agreed:
			return g.withConsent(ctx, f, a.Mode) // it was running when this answer came, and never left
		case a.Status == state.Approved:
			// A claim that the caller's leaving cut short might be won and never used.
			won, err := g.cfg.State.Claim(context.WithoutCancel(ctx), a.ID, time.Now().Add(f.tool.Timeout+bookkeeping))
			if err != nil {
				return nil, err
			} else if won {
				return g.writeClaimed(ctx, f, a.ID)
			}
		case a.Status == state.Done:
			return f.replay(a.Outcome)
		case a.Status != state.Running:
			return g.proceed(ctx, f, a)
		case time.Now().After(a.RunningUntil):
			return nil, tool.Errorf(errcode.OutcomeUnknown, "the gateway stopped while sending this, so it may or may not have taken effect. It will not be sent again; look for its effect, and at get_recent_activity, before asking anew")
		case time.Now().After(giveUp):
			return nil, tool.Errorf(errcode.InProgress, "this is being sent by an earlier call; repeat this call, with the same approval_token, to get its outcome").RetryAfter(time.Until(a.RunningUntil))
		}
		time.Sleep(25 * time.Millisecond)
		var err error
		if a, err = g.cfg.State.Approval(ctx, a.ID); err != nil {
			return nil, err
		}
	}
}

func (g *Gateway) writeClaimed(ctx context.Context, f *flow, id string) (json.RawMessage, error) {
	doc, err := g.write(ctx, f)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), bookkeeping)
	defer cancel()

	if neverLeft(err) {
		failure := g.explain(ctx, f, err)
		if err := g.cfg.State.Release(ctx, id); err != nil {
			g.cfg.Log.Error("an approval could not be made usable again", "approval", id, "error", err)
			failure.Message += ". Nothing was sent; call without approval_token to ask anew"
		} else {
			failure.Message += ". Nothing was sent, and the approval can still be used"
		}
		return nil, failure
	}
	ended := outcome{Result: doc}
	if err != nil {
		ended.Error = g.explain(ctx, f, err)
		ended.Error.RetryAfterSeconds = 0
		ended.Error.Message += " (This approval is used up.)"
		err = ended.Error
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false) // or a replay could outgrow the size of a result
	_ = encoder.Encode(ended)    // doc is valid JSON
	stored, _ := g.cfg.Secrets.JSON(encoded.Bytes())
	if err := g.cfg.State.Finish(ctx, id, stored); err != nil {
		g.cfg.Log.Error("a write's outcome could not be stored; a repeat will say outcome_unknown", "approval", id, "error", err)
	}
	return doc, err
}

// neverLeft reports whether err proves that the write was not sent.
func neverLeft(err error) bool {
	e, ok := errors.AsType[*upstream.Error](err)
	return ok && !e.Sent || errors.Is(err, state.ErrUnavailable)
}

func (f *flow) replay(stored json.RawMessage) (json.RawMessage, error) {
	var ended outcome
	if err := json.Unmarshal(stored, &ended); err != nil {
		return nil, err
	}
	if ended.Error != nil {
		return nil, ended.Error
	}
	f.entry.Outcome = "replayed"
	return tool.Join(json.RawMessage(replayed), ended.Result), nil
}
