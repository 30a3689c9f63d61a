package tools

import (
	"context"
	"time"

	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/errcode"
)

type triggerInput struct {
	TargetRepo tool.Repo `json:"target_repo" desc:"owner/name. Leave it out for all repositories."`
	Reason     string    `json:"reason" max:"500" desc:"Why a run is needed now."`
}

type triggerOutput struct {
	Executed      bool      `json:"executed"`
	RequestID     int64     `json:"request_id"`
	Status        string    `json:"status"`
	TargetRepo    *string   `json:"target_repo"`
	RequestedBy   string    `json:"requested_by"`
	Reason        string    `json:"reason"`
	CreatedAt     time.Time `json:"created_at"`
	AlreadyQueued bool      `json:"already_queued"`
	Message       string    `json:"message"`
}

func (s *set) triggerBackupRun() *tool.Tool {
	return tool.New(tool.Def[triggerInput, triggerOutput]{
		Info: tool.Info{
			Name:        "trigger_backup_run",
			Title:       "Request a backup run",
			Description: "Queues a request for the worker to run; it does not wait for the run. Use it once a failure's cause is mended. It may answer approval_required: then nothing has been done yet.",
			Effect:      tool.Writes,
			Destructive: true, // the worker deletes an archive before it clones anew
			OpenWorld:   true,
		},
		Preview: s.previewTrigger,
		Run:     s.trigger,
	})
}

func (s *set) previewTrigger(ctx context.Context, c *tool.Call, in *triggerInput) (string, error) {
	// Nobody should be asked to approve what cannot be done.
	switch queue, err := s.Sidecar.RunRequests(ctx); {
	case err == nil:
		warnIfUnpolled(c, queue.LastPolledAt)
	case upstream.CodeOf(err) == errcode.Unsupported:
		return "", err
	}
	action := "Queue a backup run of ALL repositories."
	if in.TargetRepo != "" {
		action = "Queue a backup run for " + string(in.TargetRepo) + ". The worker may back up every changed repository."
	}
	return preview(action, field{"Reason", in.Reason}), nil
}

func (s *set) trigger(ctx context.Context, c *tool.Call, in *triggerInput) (*triggerOutput, error) {
	// A marker can be longer than the secret that it replaced.
	reason := []rune(in.Reason)
	receipt, err := s.Sidecar.RequestRun(ctx, openapi.RunRequestInput{TargetRepo: string(in.TargetRepo), Reason: string(reason[:min(len(reason), 500)]), RequestedBy: "mcp"})
	if err != nil {
		return nil, err
	}
	warnIfUnpolled(c, receipt.LastPolledAt)
	r := &receipt.Request
	out := &triggerOutput{
		Executed: true, RequestID: r.ID, Status: r.Status, RequestedBy: r.RequestedBy, Reason: r.Reason,
		CreatedAt: r.CreatedAt.UTC(), AlreadyQueued: receipt.AlreadyQueued,
		Message: "The request is queued, and no backup has run yet. Watch list_backup_runs for a new run.",
	}
	if r.TargetRepo != "" {
		out.TargetRepo = &r.TargetRepo
	}
	if receipt.AlreadyQueued {
		out.Message = "A request for this target was pending already, so no other was added. Watch list_backup_runs for a new run."
	}
	return out, nil
}

// pollsAreLateAfter is several times the minute that the documented timer waits.
const pollsAreLateAfter = 15 * time.Minute

func warnIfUnpolled(c *tool.Call, polled *time.Time) {
	const advice = "so no run may start; have the operator schedule `github-backup-sidecar claim`"
	switch {
	case polled == nil:
		c.Warn("nothing has ever polled the queue, %s", advice)
	case time.Since(*polled) > pollsAreLateAfter:
		c.Warn("nothing has polled the queue since %s, %s", polled.UTC().Format(time.RFC3339), advice)
	}
}
