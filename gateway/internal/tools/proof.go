package tools

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/proof"
	"github-backup-mcp/gateway/internal/prose"
	"github-backup-mcp/gateway/internal/tool"
)

type proofOutput struct {
	Status           string    `json:"status"`
	Reason           string    `json:"reason,omitempty"`
	Commit           string    `json:"commit,omitempty"`
	CheckedAt        time.Time `json:"checked_at,omitzero"`
	DifferingPaths   []string  `json:"differing_paths,omitempty"`
	TotalDiffering   int       `json:"total_differing,omitempty"`
	NotCompared      []string  `json:"not_compared,omitempty"`
	TotalNotCompared int       `json:"total_not_compared,omitempty"`
}

// addProof shows a proof, with those of its paths that the caller may list.
func (out *verifyOutput) addProof(c *tool.Call, p *proof.Result, caller access) {
	shown := func(paths []string) []string {
		return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !caller.mayList(path) })
	}
	out.Proof = &proofOutput{
		Status: p.Status, Reason: p.Reason, Commit: p.Commit, CheckedAt: p.CheckedAt,
		DifferingPaths: shown(p.Differing.First), TotalDiffering: p.Differing.Total,
		NotCompared: shown(p.NotCompared.First), TotalNotCompared: p.NotCompared.Total,
	}
	if refs := p.OtherRefs; refs != nil {
		out.BranchesNotIncluded, out.TagsNotIncluded = &refs.Branches, &refs.Tags
	}
	switch {
	case p.Status == proof.Differs:
		c.Warn("the archive is readable, but is not the commit that it claims to be: it differs from GitHub in %s. Do not rely on it", prose.Count(p.Differing.Total, "path"))
	case p.Failed:
		c.Incomplete("the archive was not compared with GitHub: %s", p.Reason)
	}
	if n := p.Differing.Total + p.NotCompared.Total - len(out.Proof.DifferingPaths) - len(out.Proof.NotCompared); n > 0 {
		c.Warn("proof leaves out %s: it keeps the first 100 of each kind, and names only those that policy lets you list", prose.Count(n, "path"))
	}
	if p.KeepErr != nil {
		c.Warn("the proof could not be stored, so it will not outlive the repository; have the operator check the gateway's state store")
	}
}

// describeProof tells an approver what is known of a version. It is empty if GitHub is not set up.
func (s *set) describeProof(ctx context.Context, v *history.Version) string {
	if s.GitHub == nil {
		return ""
	}
	switch p, err := s.evidence.KeptProof(ctx, v); {
	case err != nil:
		return "unknown, since the state store could not be read"
	case p == nil:
		return "none, since this version has not been compared with GitHub"
	case p.Status == proof.Matches:
		return fmt.Sprintf("%s: file for file the commit %s, as checked on %s", p.Status, p.Commit, prose.Time(p.CheckedAt))
	case p.Status == proof.Differs:
		return fmt.Sprintf("%s: NOT the commit %s, in %s, as checked on %s", p.Status, p.Commit, prose.Count(p.Differing.Total, "path"), prose.Time(p.CheckedAt))
	default:
		return p.Status + ": " + p.Reason
	}
}
