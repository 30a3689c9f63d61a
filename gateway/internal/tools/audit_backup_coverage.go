package tools

import (
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"sort"
	"strings"
	"time"

	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/tool"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream"
)

type auditInput struct {
	MaxAgeHours    int  `json:"max_age_hours" min:"1" max:"87600" desc:"How old the newest run may be. By default, about twice the usual gap between runs."`
	VerifyArchives bool `json:"verify_archives" default:"false" desc:"Also read every archive to find damage. Slow."`

	Cursor tool.Cursor[auditPosition] `json:"-"`
}

type auditPosition struct {
	Micros int64  `json:"t,omitempty"`
	ID     int64  `json:"i,omitempty"`
	Key    string `json:"k,omitempty"`
}

type auditOutput struct {
	Verdict             string            `json:"verdict"`
	Summary             string            `json:"summary"`
	RepositoriesChecked int               `json:"repositories_checked"`
	TotalFindings       int               `json:"total_findings"`
	ChecksSkipped       []string          `json:"checks_skipped"`
	Findings            []history.Finding `json:"findings"`
	Archives            []archiveCheck    `json:"archives,omitzero"`
}

// auditTimeout is for verify_archives. All else in an audit has the usual deadline.
const auditTimeout = 30 * time.Minute

func (s *set) auditBackupCoverage() *tool.Tool {
	return tool.New(tool.Def[auditInput, auditOutput]{
		Info: tool.Info{
			Name:        "audit_backup_coverage",
			Title:       "Audit backup coverage",
			Description: "Answers \"is everything safely backed up?\": a verdict (ok, at_risk, or unknown on partial data) and findings, worst first, each with evidence and a next step. Finds what run statuses hide, such as skipped, shrunk or missing archives.",
			Untrusted:   true,
			Timeout:     auditTimeout,
		},
		Run: s.audit,
	})
}

func (s *set) audit(ctx context.Context, c *tool.Call, in *auditInput) (*auditOutput, error) {
	quick, cancel := context.WithTimeout(ctx, upstream.Deadline)
	defer cancel()
	view, err := s.history.Read(quick, nil)
	if err != nil {
		return nil, err
	}
	out, whole := &auditOutput{ChecksSkipped: []string{}}, true
	skip := func(format string, args ...any) {
		text := fmt.Sprintf(format, args...)
		out.ChecksSkipped, whole = append(out.ChecksSkipped, text), false
		warnOfGaps(c, view, text)
	}
	for _, gap := range view.Gaps {
		skip("history: %s", gap)
	}
	if unnamed := view.Unnamed(); unnamed != "" {
		skip("never_backed_up: %s", unnamed)
	}

	terms := history.Terms{Now: time.Now(), MaxAge: time.Duration(in.MaxAgeHours) * time.Hour}
	if in.MaxAgeHours == 0 {
		terms.MaxAge = view.UsualMaxAge()
		c.Assume("max_age_hours was not given, so it is %d, going by the gaps between runs", terms.MaxAge/time.Hour)
	}
	var archives []openapi.Archive
	switch archives, err = s.Sidecar.Archives(quick); {
	case err == nil:
		terms.Files = history.NewFiles(archives)
	case in.VerifyArchives:
		skip("archive_missing, archive_size_mismatch, archive_corrupt: %s", tool.Explain(err).Message)
	case s.Sidecar.Absent(err):
		out.ChecksSkipped = append(out.ChecksSkipped, "archive_missing, archive_size_mismatch: "+err.Error())
	default:
		skip("archive_missing, archive_size_mismatch: %s", tool.Explain(err).Message)
	}

	findings, unsized := view.Audit(terms)
	if len(unsized) > 0 {
		skip("shrunk, archive_size_mismatch: recorded sizes could not be read for %s", history.Some(unsized))
	}
	var checks []archiveCheck
	if in.VerifyArchives && terms.Files != nil {
		checks = s.checkAll(ctx, c, in, archives)
		corrupt, unchecked := judge(checks, view.ByFile(terms.Files))
		if findings = append(findings, corrupt...); len(unchecked) > 0 {
			skip("archive_corrupt: not or only partly verified, as archives explains: %s", history.Some(unchecked))
		}
	}

	_, stale := upstream.CallOf(ctx).Freshness()
	for _, r := range view.Repos {
		if r.Last() != nil {
			out.RepositoriesChecked++
		}
	}
	out.Verdict, out.TotalFindings = history.Verdict(findings, whole && stale == nil), len(findings)
	out.Summary = summarise(out, findings, whole && stale == nil)
	out.page(c, in, findings, checks)
	return out, nil
}

// page lays findings and then archives out as one list, so that one cursor serves both.
func (out *auditOutput) page(c *tool.Call, in *auditInput, findings []history.Finding, checks []archiveCheck) {
	type item struct {
		key     string
		finding *history.Finding
		check   *archiveCheck
	}
	items := slices.Concat(
		each(findings, func(f *history.Finding) item { return item{key: f.Key(), finding: f} }),
		each(checks, func(a *archiveCheck) item { return item{key: "archive " + a.Archive, check: a} }))
	slices.SortFunc(items, func(a, b item) int { return strings.Compare(a.key, b.key) })

	// Each page comes from a new audit, in which a finding may have crossed the
	// cursor. So a cursor holds a digest of all that has been handed out.
	digest := func(handedOut []item) int64 {
		sum := fnv.New32a()
		for _, i := range handedOut {
			fmt.Fprintln(sum, i.key)
		}
		return int64(sum.Sum32())
	}
	first := sort.Search(len(items), func(i int) bool { return items[i].key > in.Cursor.From.Key })
	if in.Cursor.From.Key != "" && digest(items[:first]) != in.Cursor.From.ID {
		first = 0
		c.Warn("the findings have changed since the last page, so the list starts again here; discard the earlier pages")
	}
	in.Cursor.SetPaging(c, len(items)-first, func(n int) *auditPosition {
		end := first + n
		out.Findings, out.Archives = []history.Finding{}, checks[:0:0]
		for _, i := range items[first:end] {
			if i.finding != nil {
				out.Findings = append(out.Findings, *i.finding)
			} else {
				out.Archives = append(out.Archives, *i.check)
			}
		}
		if end == len(items) {
			return nil
		}
		return &auditPosition{Key: items[end-1].key, ID: digest(items[:end]), Micros: in.Cursor.From.Micros}
	})
}

func summarise(out *auditOutput, findings []history.Finding, whole bool) string {
	bySeverity := map[history.Severity]int{}
	for _, f := range findings {
		bySeverity[f.Severity]++
	}
	var counts []string
	for _, severity := range history.Severities {
		if n := bySeverity[severity]; n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", severity))
		}
	}
	found := "no findings"
	if len(findings) > 0 {
		found = fmt.Sprintf("%s (%s)", history.Count(len(findings), "finding"), strings.Join(counts, ", "))
	}
	found += " in " + history.Count(out.RepositoriesChecked, "repository")
	switch {
	case out.Verdict == history.Unknown:
		return "Safety cannot be confirmed, since the data is partial or old: " + found + " so far."
	case out.Verdict == history.AtRisk && !whole:
		return "Backups are at risk: " + found + ", and partial or old data may hide more."
	case out.Verdict == history.AtRisk:
		return "Backups are at risk: " + found + "."
	case len(out.ChecksSkipped) > 0:
		return "The records show everything backed up, though the archive files were not seen: " + found + "."
	}
	return "Everything is backed up: " + found + "."
}
