package history

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github-backup-mcp/gateway/internal/proof"
	"github-backup-mcp/openapi"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/errcode"
)

// The outcomes of verifying an archive.
const (
	Uncompromised = "VALID_UNCOMPROMISED" // it is sound, and equals its committed blob or its checksum
	NoChecksum    = "VALID_NO_CHECKSUM"   // it is sound, but there is nothing to compare it with
	Corrupt       = "CORRUPT"
	PartlyChecked = "PARTLY_CHECKED"
	NotChecked    = "NOT_CHECKED"
)

// ArchiveTimeout is the longest that one archive is waited for. It leaves room
// for the three minutes that the sidecar gives git.
const ArchiveTimeout = 4 * time.Minute

// Integrity returns the outcome for an archive that the sidecar found sound,
// and for a corrupt one the reason.
func Integrity(v *openapi.Verification) (outcome, reason string) {
	switch {
	case v.ExpectedSHA256 != "" && !strings.EqualFold(v.ExpectedSHA256, v.SHA256): // a Backend may leave comparing to us
		return Corrupt, fmt.Sprintf("its checksum is %s, but %s was recorded", v.SHA256, v.ExpectedSHA256)
	case v.Committed || v.ExpectedSHA256 != "":
		return Uncompromised, ""
	}
	return NoChecksum, ""
}

// OutcomeOf sums up what [Collector.Verify] has just returned for a. Its texts are not redacted.
func OutcomeOf(a openapi.Archive, v *openapi.Verification, p *proof.Result, err error) *state.Verification {
	out := &state.Verification{Archive: a.Name, Version: a.Version, At: time.Now().UTC(), Outcome: NotChecked}
	switch {
	case upstream.CodeOf(err) == errcode.IntegrityFailed:
		out.Outcome, out.Detail = Corrupt, err.Error()
	case err != nil:
		out.Detail = err.Error()
	case v.Archive.Version != a.Version:
		out.Detail = "the file changed while it was read"
	default:
		out.Outcome, out.Detail = Integrity(v)
	}
	if out.Outcome == Corrupt || out.Outcome == NotChecked {
		return out
	}
	if len(v.NotChecked) > 0 {
		out.Outcome, out.Detail = PartlyChecked, strings.Join(v.NotChecked, "; ")
	}
	out.Blob, out.Empty = v.Blob, v.TotalFiles != nil && *v.TotalFiles == 0
	out.LFSPointers, out.Submodules = firstPaths(v.LFSPointers, v.TotalLFSPointers), firstPaths(v.Submodules, v.TotalSubmodules)
	if p != nil {
		out.Proof = state.ProofSummary{Status: p.Status, Reason: p.Reason, Failed: p.Failed, Commit: p.Commit, Differing: p.Differing.Total, CheckedAt: p.CheckedAt}
	}
	return out
}

// firstPaths keeps as many paths as a finding names.
func firstPaths(paths []string, total int) state.PathList {
	if total == 0 {
		return state.PathList{}
	}
	return state.PathList{First: slices.Clone(paths[:min(len(paths), 5)]), Total: total}
}

// Describes reports whether v, which may be nil, is about the file that is in the folder now.
func Describes(v *state.Verification, f *File) bool {
	if v == nil || f.InFolder == nil {
		return false
	}
	// A fresh checkout of the same bytes is no nearer to their commit.
	head := f.Head()
	return v.Version == f.InFolder.Version || v.Proof.Status == proof.Differs && f.State == Same && head != nil && head.Blob == v.Blob
}
