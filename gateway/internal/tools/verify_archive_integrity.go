package tools

import (
	"context"
	"strings"

	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/errcode"
)

type verifyInput struct {
	RepoName tool.ArchiveName `json:"repo_name" required:"true" desc:"owner/name, or a bare name for a legacy archive."`
}

type verifyOutput struct {
	archiveOutput
	IntegrityStatus  string               `json:"integrity_status"`
	ArchiveSizeBytes int64                `json:"archive_size_bytes"`
	SHA256Checksum   string               `json:"sha256_checksum"`
	ExpectedSHA256   string               `json:"expected_sha256,omitempty"`
	PackVerified     bool                 `json:"pack_verified"`
	TotalRefs        int                  `json:"total_refs"`
	Refs             []openapi.ArchiveRef `json:"refs"`
}

// shownRefs is enough to recognise a bundle by; total_refs counts them all.
const shownRefs = 100

func (s *set) verifyArchiveIntegrity() *tool.Tool {
	return tool.NewResolving(tool.ResolvingDef[verifyInput, *located, verifyOutput]{
		Info: tool.Info{
			Name:        "verify_archive_integrity",
			Title:       "Verify an archive",
			Description: "Reads a repository's whole archive and checks its structure and, if one was recorded, its checksum. Use it before trusting a backup. Damage is the error integrity_failed. refs and pack_verified apply to bundles only.",
			Untrusted:   true,
			Timeout:     history.ArchiveTimeout,
		},
		Resolve: func(ctx context.Context, _ *tool.Call, in *verifyInput) (*located, []string, error) {
			return s.locate(ctx, in.RepoName)
		},
		Run: s.verify,
	})
}

func (s *set) verify(ctx context.Context, c *tool.Call, _ *verifyInput, at *located) (*verifyOutput, error) {
	stop := whileWorking(c, "verifying the archive")
	v, err := s.Sidecar.Verify(ctx, at.Archive)
	stop()
	if err != nil {
		return nil, err
	}
	out := &verifyOutput{
		archiveOutput: at.shown, IntegrityStatus: "VALID_UNCOMPROMISED", ArchiveSizeBytes: v.Archive.SizeBytes,
		SHA256Checksum: v.SHA256, ExpectedSHA256: v.ExpectedSHA256,
		PackVerified: v.PackVerified, TotalRefs: v.TotalRefs, Refs: v.Refs[:min(len(v.Refs), shownRefs)],
	}
	switch {
	case v.ExpectedSHA256 == "" && v.Committed:
	case v.ExpectedSHA256 == "":
		out.IntegrityStatus = "VALID_NO_CHECKSUM"
		c.Warn("no checksum was recorded, so the archive is readable but a replaced one would go unnoticed")
	case !strings.EqualFold(v.ExpectedSHA256, v.SHA256): // a Backend may supply its own and leave comparing to us
		return nil, tool.Errorf(errcode.IntegrityFailed, "%s has the checksum %s, but %s was recorded; do not restore from it, and back the repository up again", v.Archive.Name, v.SHA256, v.ExpectedSHA256)
	}
	for _, gap := range v.NotChecked {
		c.Incomplete("%s", gap)
	}
	if len(out.Refs) < v.TotalRefs {
		c.Warn("refs shows the first %d of %d", len(out.Refs), v.TotalRefs)
	}
	at.Archive = v.Archive
	at.compareWithHistory(c)
	return out, nil
}
