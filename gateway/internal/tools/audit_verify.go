package tools

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/errcode"
)

// archiveCheck is what came of verifying one archive.
type archiveCheck struct {
	Archive string `json:"archive"`
	Outcome string `json:"outcome"`
	Detail  string `json:"detail,omitempty"`
}

// The outcomes, besides verify_archive_integrity's two for a sound archive.
const (
	corrupt       = "CORRUPT"
	partlyChecked = "PARTLY_CHECKED"
	notChecked    = "NOT_CHECKED"
)

// checkCache keeps the last round of checks, so that the next page of an audit
// does not read every archive again.
type checkCache = atomic.Pointer[checkRound]

type checkRound struct {
	began  time.Time
	checks []archiveCheck
}

// checkAll verifies the archives in turn. No failure of one stops the others.
func (s *set) checkAll(ctx context.Context, c *tool.Call, in *auditInput, archives []openapi.Archive) []archiveCheck {
	round := s.checks.Load()
	if round == nil || in.Cursor.From.Micros == 0 || round.began.UnixMicro() < in.Cursor.From.Micros || time.Since(round.began) > 2*auditTimeout {
		round = &checkRound{time.Now(), make([]archiveCheck, len(archives))}
		for i, a := range archives {
			c.Progress(i, len(archives), "verifying "+a.Name)
			round.checks[i] = s.check(ctx, a)
		}
		c.Progress(len(archives), len(archives), "verified")
		s.checks.Store(round)
	}
	upstream.CallOf(ctx).Used(round.began, nil)
	in.Cursor.From.Micros = round.began.UnixMicro() // for the next cursor
	return round.checks
}

func (s *set) check(ctx context.Context, a openapi.Archive) archiveCheck {
	if ctx.Err() != nil {
		return archiveCheck{a.Name, notChecked, "the audit ran out of time before it"}
	}
	ctx, cancel := context.WithTimeout(ctx, archiveTimeout)
	defer cancel()
	v, err := s.Sidecar.Verify(ctx, a)
	switch {
	case upstream.CodeOf(err) == errcode.IntegrityFailed:
		return archiveCheck{a.Name, corrupt, err.Error()}
	case err != nil:
		return archiveCheck{a.Name, notChecked, tool.Explain(err).Message}
	case v.ExpectedSHA256 != "" && !strings.EqualFold(v.ExpectedSHA256, v.SHA256):
		return archiveCheck{a.Name, corrupt, fmt.Sprintf("its checksum is %s, but %s was recorded", v.SHA256, v.ExpectedSHA256)}
	case len(v.NotChecked) > 0:
		return archiveCheck{a.Name, partlyChecked, strings.Join(v.NotChecked, "; ")}
	case v.ExpectedSHA256 == "":
		return archiveCheck{Archive: a.Name, Outcome: "VALID_NO_CHECKSUM"}
	}
	return archiveCheck{Archive: a.Name, Outcome: "VALID_UNCOMPROMISED"}
}

// judge returns a finding for each corrupt archive, and the names of those left in doubt.
func judge(checks []archiveCheck, owners map[string][]*history.Repo) (findings []history.Finding, unchecked []string) {
	for _, check := range checks {
		switch check.Outcome {
		case corrupt:
			findings = append(findings, history.Corrupt(check.Archive, owners[check.Archive], check.Detail))
		case partlyChecked, notChecked:
			unchecked = append(unchecked, check.Archive)
		}
	}
	return findings, unchecked
}
