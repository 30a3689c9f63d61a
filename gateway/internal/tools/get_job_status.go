package tools

import (
	"context"
	"strings"
	"time"

	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/openapi"
	"github-backup-mcp/policy"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/errcode"
)

type jobInput struct {
	JobID       tool.Token `json:"job_id" required:"true" max:"100" desc:"From restore_repository."`
	WaitSeconds int        `json:"wait_seconds" min:"0" clamp:"55" desc:"Wait this long for the job to end."`
}

type jobOutput struct {
	JobID      string                 `json:"job_id"`
	Status     string                 `json:"status"`
	Repository string                 `json:"repository"`
	Caller     string                 `json:"caller"`
	CreatedAt  time.Time              `json:"created_at"`
	FinishedAt *time.Time             `json:"finished_at,omitempty"`
	Progress   jobProgress            `json:"progress"`
	Failure    string                 `json:"failure,omitempty"`
	Result     *openapi.RestoreResult `json:"result,omitempty"`
}

type jobProgress struct {
	VersionsDone  int `json:"versions_done"`
	VersionsTotal int `json:"versions_total"`
	FilesDone     int `json:"files_done"`
}

func (s *set) getJobStatus() *tool.Tool {
	return tool.New(tool.Def[jobInput, jobOutput]{
		Info: tool.Info{
			Name:        "get_job_status",
			Title:       "A job's status",
			Description: "Whether a job that you started is queued, running, succeeded or failed, with its progress and result.",
			Untrusted:   true,
			Timeout:     time.Minute + upstream.Deadline,
		},
		Run: s.jobStatus,
	})
}

func (s *set) jobStatus(ctx context.Context, c *tool.Call, in *jobInput) (*jobOutput, error) {
	giveUp := time.Now().Add(time.Duration(in.WaitSeconds) * time.Second)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		// Only the last answer says how fresh the result is.
		job, err := s.restoreJob(upstream.WithCall(ctx, upstream.CallOf(ctx).Fork()), c.Caller, string(in.JobID))
		if err != nil {
			return nil, err
		}
		if job.FinishedAt != nil || !time.Now().Before(giveUp) {
			if job.Result != nil && job.Result.Damaged {
				c.Incomplete("the restored repository lacks, or may lack, files or versions that the backup should have given; result.not_included says which")
			}
			return &jobOutput{
				JobID: restoreJobPrefix + job.ID, Status: job.Status, Repository: job.Repository, Caller: job.Caller,
				CreatedAt: job.CreatedAt.UTC(), FinishedAt: utc(job.FinishedAt), Failure: job.Error, Result: job.Result,
				Progress: jobProgress{job.VersionsDone, job.VersionsTotal, job.FilesDone},
			}, nil
		}
		c.Progress(job.FilesDone, 0, "the restore is "+job.Status)
		select {
		case <-time.After(min(pause, time.Until(giveUp))):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// restoreJob makes another caller's job look like one that does not exist, except to approvers.
func (s *set) restoreJob(ctx context.Context, caller policy.Caller, jobID string) (*openapi.RestoreJob, error) {
	notFound := tool.Errorf(errcode.NotFound, "you have no job with this job_id; a job is shown to the caller who started it, and to approvers")
	id, ok := strings.CutPrefix(jobID, restoreJobPrefix)
	if !ok || !policy.PlainName(id) {
		return nil, notFound
	}
	job, err := s.Sidecar.Restore(ctx, id)
	if code := upstream.CodeOf(err); code == errcode.NotFound || code == errcode.InvalidArgument || err == nil && job.Caller != caller.ID && caller.Role != policy.Approver {
		return nil, notFound
	}
	return job, err
}
