package tools

import (
	"context"
	"strconv"

	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
)

type fixInput struct {
	Title         tool.Line `json:"title" required:"true" max:"200" desc:"The fix in one line."`
	Description   string    `json:"description" required:"true" max:"10000" desc:"What was wrong and what was changed."`
	Author        tool.Line `json:"author" required:"true" max:"100" desc:"Who made the fix."`
	CommitHash    tool.Line `json:"commit_hash" max:"64" desc:"The commit that holds the fix."`
	AffectedRunID int64     `json:"affected_run_id" min:"1" desc:"The failed run that it answers."`
}

type fixOutput struct {
	Executed     bool    `json:"executed"`
	Status       string  `json:"status"`
	ID           int64   `json:"id"`
	Title        string  `json:"title"`
	Description  string  `json:"description"`
	Author       string  `json:"author"`
	CommitHash   string  `json:"commit_hash"`
	AffectedRuns []int64 `json:"affected_runs"`
}

func (s *set) recordBackupFix() *tool.Tool {
	return tool.New(tool.Def[fixInput, fixOutput]{
		Info: tool.Info{
			Name:        "record_backup_fix",
			Title:       "Record a fix",
			Description: "Stores how a failure was mended, so that later diagnoses find it. Link the failed run. It may answer approval_required: then nothing has been done yet.",
			Effect:      tool.Writes,
		},
		Preview: s.previewFix,
		Run:     s.recordFix,
	})
}

// checkFix makes sure of the run, since the Observatory drops an unknown id silently.
func (s *set) checkFix(ctx context.Context, in *fixInput) error {
	err := s.Observatory.Configured()
	if err == nil && in.AffectedRunID != 0 {
		_, err = s.Backend.Run(ctx, in.AffectedRunID)
	}
	return err
}

func (s *set) previewFix(ctx context.Context, _ *tool.Call, in *fixInput) (string, error) {
	action := "Record a fix in the backup system's database, linked to no run."
	if in.AffectedRunID != 0 {
		action = "Record a fix in the backup system's database, linked to run " + strconv.FormatInt(in.AffectedRunID, 10) + "."
	}
	return preview(action, field{"Title", string(in.Title)}, field{"Author", string(in.Author)},
		field{"Commit", string(in.CommitHash)}, field{"Description", in.Description}), s.checkFix(ctx, in)
}

func (s *set) recordFix(ctx context.Context, _ *tool.Call, in *fixInput) (*fixOutput, error) {
	if err := s.checkFix(upstream.WithCall(ctx, upstream.CallOf(ctx).Fork()), in); err != nil {
		return nil, err
	}
	f := openapi.FixRequest{Title: string(in.Title), Description: in.Description, Author: string(in.Author), CommitHash: string(in.CommitHash), AffectedRuns: []int64{}}
	if in.AffectedRunID != 0 {
		f.AffectedRuns = append(f.AffectedRuns, in.AffectedRunID)
	}
	id, err := s.Observatory.CreateFix(ctx, f)
	if err != nil {
		return nil, err
	}
	return &fixOutput{true, "RECORDED_IN_DATABASE", id, f.Title, f.Description, f.Author, f.CommitHash, f.AffectedRuns}, nil
}
