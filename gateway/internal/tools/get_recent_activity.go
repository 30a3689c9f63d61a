package tools

import (
	"context"
	"errors"
	"slices"
	"time"

	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/upstream/errcode"
)

type activityInput struct {
	Limit int `json:"limit" min:"1" default:"20" clamp:"200" desc:"Calls a page."`

	Cursor tool.Cursor[tool.After] `json:"-"`
}

type activityOutput struct {
	PendingApprovals []pendingApproval `json:"pending_approvals"`
	Activity         []activity        `json:"activity"`
}

type activity struct {
	At         time.Time `json:"at"`
	Caller     string    `json:"caller"`
	Tool       string    `json:"tool"`
	Decision   string    `json:"decision,omitempty"`
	Outcome    string    `json:"outcome"`
	Context    string    `json:"context,omitempty"`
	ApprovedBy string    `json:"approved_by,omitempty"`
	ApprovalID string    `json:"approval_id,omitempty"`
	RequestID  string    `json:"request_id,omitempty"`
}

type pendingApproval struct {
	ID        string    `json:"id"`
	Caller    string    `json:"caller"`
	Tool      string    `json:"tool"`
	Mode      string    `json:"mode"`
	ExpiresAt time.Time `json:"expires_at"`
}

// shownApprovals keeps room in the result for the activity.
const shownApprovals = 50

func (s *set) getRecentActivity() *tool.Tool {
	return tool.New(tool.Def[activityInput, activityOutput]{
		Info: tool.Info{
			Name:        "get_recent_activity",
			Title:       "Recent activity",
			Description: "Your own calls to this gateway, newest first, and your approvals that await a decision. An approver sees everyone's. Use it to learn what was already done or asked.",
			Untrusted:   true,
		},
		Run: s.activity,
	})
}

func (s *set) activity(ctx context.Context, c *tool.Call, in *activityInput) (*activityOutput, error) {
	only := c.Caller.ID
	if c.Caller.Role == policy.Approver {
		only = ""
	}
	page, err := s.state.Activity(ctx, only, in.Cursor.From.Key, in.Limit)
	if errors.Is(err, state.ErrBadPosition) {
		return nil, tool.Errorf(errcode.InvalidArgument, "cursor is not a place in this audit trail; leave it out to start again")
	} else if err != nil {
		return nil, err
	}
	if page.GaveUp {
		c.Incomplete("one call searches the trail no further; follow next_cursor for older entries")
	}
	pending, err := s.state.Pending(ctx)
	if err != nil {
		return nil, err
	}
	pending = slices.DeleteFunc(pending, func(a state.Approval) bool { return only != "" && a.Caller != only })
	if len(pending) > shownApprovals {
		c.Incomplete("pending_approvals shows the oldest %d of %d; the approval page has them all", shownApprovals, len(pending))
		pending = pending[:shownApprovals]
	}

	out := &activityOutput{PendingApprovals: each(pending, func(a *state.Approval) pendingApproval {
		return pendingApproval{a.ID, a.Caller, a.Tool, string(a.Mode), a.ExpiresAt.UTC()}
	})}
	entries := each(page.Entries, func(e *state.Entry) activity {
		return activity{e.At.UTC(), e.Caller, e.Tool, e.Decision, e.Outcome, e.Context, e.ApprovedBy, e.ApprovalID, e.RequestID}
	})
	in.Cursor.SetPaging(c, len(entries), func(n int) *tool.After {
		switch out.Activity = entries[:n]; {
		case n < len(entries):
			return &tool.After{Key: page.Entries[n-1].Position}
		case page.More:
			return &tool.After{Key: page.Next}
		}
		return nil
	})
	return out, nil
}
