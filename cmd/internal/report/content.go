package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github-backup-mcp/redact"
)

// What the Markdown and the HTML both say, as plain text.

const (
	title    = "Recovery report"
	notKnown = "not known"
	notWhole = "This report is NOT COMPLETE: some of its data is partial or old, as the notes say."
)

// statuses has those that need attention first.
var statuses = []string{"never_stored", "at_risk", "removed", "unknown", "renamed", "recorded", "backed_up"}

type table struct {
	title    string
	empty    string // said in place of a table with no rows
	headings []string
	rows     [][]string
}

// oneLine spells out invisible characters, and joins lines.
func oneLine(text string) string { return strings.Join(strings.Fields(redact.Visible(text)), " ") }

func words(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", " ")) }

func minute(t time.Time) string { return t.UTC().Format("2006-01-02 15:04") }

func count(n *int) string {
	if n == nil {
		return notKnown
	}
	return strconv.Itoa(*n)
}

func span(hours *float64) string {
	switch {
	case hours == nil:
		return notKnown
	case *hours == 0:
		return "none"
	case *hours < 48:
		return fmt.Sprintf("%.1f hours", *hours)
	}
	return fmt.Sprintf("%.1f days", *hours/24)
}

// with adds any details in brackets.
func with(text string, details ...string) string {
	if details = slices.DeleteFunc(details, func(d string) bool { return d == "" }); len(details) > 0 {
		return text + " (" + strings.Join(details, "; ") + ")"
	}
	return text
}

func (r *Report) period() string {
	return fmt.Sprintf("From %s to %s, with data as of %s. All times are UTC.", minute(r.From), minute(r.To), minute(r.AsOf))
}

func (r *Report) countByStatus() map[string]int {
	counts := map[string]int{}
	for i := range r.Repositories {
		counts[r.Repositories[i].Status]++
	}
	return counts
}

func (r *Report) summary() []string {
	var parts []string
	counts := r.countByStatus()
	for _, status := range statuses {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprint(counts[status], " ", words(status)))
		}
	}
	lines := []string{
		with(fmt.Sprint("Repositories: ", len(r.Repositories)), strings.Join(parts, ", ")),
		"Runs: " + count(r.Summary.Runs) + ". Of those, went through every repository: " + count(r.Summary.WholeRuns),
		"Longest time without such a run: " + span(r.Summary.LongestPauseHours) + ". More than " + span(&r.Summary.GapAfterHours) + " counts as a gap",
		"Restores: " + count(r.TotalRestores) + ". Accepted risks: " + count(r.TotalAcceptedRisks),
	}
	for _, finding := range r.SystemFindings {
		lines = append(lines, "Open finding: "+finding)
	}
	return lines
}

func (r *Report) notes() []string {
	return append(slices.Clone(r.Warnings),
		"A gap is a time in which a backup was not known to be current. An unchanged repository has none, however old its recovery point is.",
		"A tar.gz archive has only the default branch's files: no history, other branches, tags, submodules or issues.")
}

func (r *Report) tables() []table {
	repositories := table{title: "Repositories", empty: "None is known.",
		headings: []string{"Repository", "Status", "Recovery point", "Longest gap", "Last verification", "Proof", "Failures", "Fixes"}}
	for _, row := range slices.SortedStableFunc(slices.Values(r.Repositories), func(a, b repository) int {
		return slices.Index(statuses, a.Status) - slices.Index(statuses, b.Status)
	}) {
		repositories.rows = append(repositories.rows, row.cells())
	}
	restores := table{title: "Restores", empty: none(r.TotalRestores), headings: []string{"Time", "Repository", "Asked by", "Approved by", "Outcome"}}
	for _, x := range r.Restores {
		restores.rows = append(restores.rows, []string{minute(x.At), x.Repository, x.Caller, cmp.Or(x.ApprovedBy, "not on record"), with(words(x.Status), x.Detail)})
	}
	risks := table{title: "Accepted risks", empty: none(r.TotalAcceptedRisks), headings: []string{"Repository", "Finding", "From", "Until", "Agreed by", "Reason", "Status"}}
	for _, x := range r.AcceptedRisks {
		status := words(x.Status)
		if !x.EndedAt.IsZero() {
			status = with(status, minute(x.EndedAt))
		}
		risks.rows = append(risks.rows, []string{cmp.Or(x.Repository, "the system"), with(words(x.Kind), x.Severity), minute(x.At), minute(x.Until), x.AgreedBy, x.Reason, status})
	}
	return []table{repositories, restores, risks}
}

func none(total *int) string {
	if total == nil {
		return "Not known."
	}
	return "None in this period."
}

func (r *repository) cells() []string {
	point := "none"
	switch p := r.Point; {
	case p.At.IsZero() && r.Status == "unknown":
		point = notKnown
	case p.At.IsZero():
	case p.Pushed != nil && !*p.Pushed:
		point = with(minute(p.At), "not pushed")
	default:
		point = minute(p.At)
	}
	open := ""
	if r.Gap.Open {
		open = "not ended"
	}
	return []string{
		r.Name, with(words(r.Status), r.RenamedTo, words(strings.Join(r.Findings, ", "))), point, with(span(r.GapHours), words(r.Gap.Cause), open),
		r.Verification.String(), r.Proof.String(), with(count(r.Failures), words(r.LastFailure.Cause)), with(count(r.TotalFixes), r.fixTitles()),
	}
}

func (r *repository) fixTitles() string {
	titles := make([]string, len(r.Fixes))
	for i, fix := range r.Fixes {
		titles[i] = fix.Title
	}
	return strings.Join(titles, "; ")
}

func (c check) String() string {
	switch {
	case c.At.IsZero():
		return "none on record"
	case c.OtherVersion:
		return with(words(c.Outcome), minute(c.At), "of another version")
	}
	return with(words(c.Outcome), minute(c.At))
}
