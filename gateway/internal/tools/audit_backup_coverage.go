package tools

import (
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github-backup-mcp/gateway/internal/coverage"
	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/upstream"
)

type auditInput struct {
	MaxAgeHours    int  `json:"max_age_hours" min:"1" max:"87600" desc:"How old the newest run may be. By default, about twice the usual gap between runs."`
	VerifyArchives bool `json:"verify_archives" default:"false" desc:"Also read every archive to find damage and missing content. Slow."`

	Cursor tool.Cursor[auditPosition] `json:"-"`
}

// auditPosition is a place in the findings, or in the archives that follow them.
type auditPosition struct {
	Offset tool.Offset `json:"o,omitempty"`
	// Digest stands for the items before Offset. Each page comes from a new
	// audit, in which a finding may have moved across the cursor.
	Digest uint32 `json:"i,omitempty"`
	// Round is the ID of the round of verifying that the first page made.
	Round string `json:"r,omitempty"`
}

type auditOutput struct {
	Verdict             string             `json:"verdict"`
	Summary             string             `json:"summary"`
	Checked             []string           `json:"checked"`
	RepositoriesChecked int                `json:"repositories_checked"`
	TotalFindings       int                `json:"total_findings"`
	ChecksSkipped       []string           `json:"checks_skipped"`
	Findings            []coverage.Finding `json:"findings"`
	Archives            []history.Check    `json:"archives,omitzero"`
}

// auditTimeout is for verify_archives. The rest of an audit has the usual deadlines.
const auditTimeout = 30 * time.Minute

func (s *set) auditBackupCoverage() *tool.Tool {
	return tool.New(tool.Def[auditInput, auditOutput]{
		Info: tool.Info{
			Name:        "audit_backup_coverage",
			Title:       "Audit backup coverage",
			Description: "Answers \"is everything safely backed up?\": a verdict (ok, at_risk, or unknown on partial data), what was checked, and findings, worst first, each with evidence and a next step. A finding's commands are for the operator to run in the worker's directory.",
			Untrusted:   true,
			Timeout:     auditTimeout,
		},
		Run: s.audit,
	})
}

func (s *set) audit(ctx context.Context, c *tool.Call, in *auditInput) (*auditOutput, error) {
	evidence, err := s.evidence.Collect(ctx, history.Query{AskRemote: true})
	if err != nil {
		return nil, err
	}
	options := coverage.Options{Now: time.Now(), MaxAge: time.Duration(in.MaxAgeHours) * time.Hour, Verify: in.VerifyArchives}
	if in.MaxAgeHours == 0 {
		options.MaxAge = coverage.UsualMaxAge(evidence.View)
		c.Assume("max_age_hours was not given, so it is %d, going by the gaps between runs", options.MaxAge/time.Hour)
	}
	options.GitHub = s.evidence.ReadGitHub(ctx, evidence)
	var roundID string
	if in.VerifyArchives && evidence.Store != nil {
		round := s.evidence.Round(in.Cursor.From.Round)
		if round == nil {
			round = s.evidence.VerifyAll(ctx, evidence, c.Progress)
		}
		upstream.CallOf(ctx).RecordRead(round.Began, nil)
		options.Checks, roundID = round.Checks, round.ID
	}

	report := coverage.Judge(evidence, options)
	warnOfGaps(c, evidence.View, report.Failed...)
	out := &auditOutput{
		Verdict: report.Verdict, Summary: report.Summary, Checked: report.Checked, RepositoriesChecked: report.Repositories,
		TotalFindings: len(report.Findings), ChecksSkipped: append([]string{}, slices.Concat(report.Failed, report.NotSetUp)...),
	}
	out.page(c, in.Cursor, report.Findings, options.Checks, roundID)
	return out, nil
}

// page treats the findings and then the checks as one list, so that one cursor serves both.
func (out *auditOutput) page(c *tool.Call, cursor tool.Cursor[auditPosition], findings []coverage.Finding, checks []history.Check, roundID string) {
	keys := append(each(findings, (*coverage.Finding).Key), each(checks, func(check *history.Check) string { return check.Archive })...)
	digest := func(n int) uint32 {
		sum := fnv.New32a()
		fmt.Fprint(sum, keys[:min(n, len(keys))])
		return sum.Sum32()
	}
	first := int(cursor.From.Offset)
	if cursor.From != (auditPosition{}) && (first > len(keys) || digest(first) != cursor.From.Digest) {
		first = 0
		c.Warn("the findings have changed since the last page, so the list starts again here; discard the earlier pages")
	}
	cursor.SetPaging(c, len(keys)-first, func(n int) *auditPosition {
		end, split := first+n, len(findings)
		out.Findings = append([]coverage.Finding{}, findings[min(first, split):min(end, split)]...)
		out.Archives = checks[max(first-split, 0):max(end-split, 0)]
		if end == len(keys) {
			return nil
		}
		return &auditPosition{tool.Offset(end), digest(end), roundID}
	})
}
