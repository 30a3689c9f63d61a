// Package recovery works out what could have been recovered in a period, and how
// fast the backups fill their disk. [Build] is a pure function from facts to a
// report; docs/reports.md defines each figure.
//
// A report is evidence, so a figure that is not known is null and never zero.
package recovery

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github-backup-mcp/gateway/internal/coverage"
	"github-backup-mcp/gateway/internal/history"
	"github-backup-mcp/gateway/internal/prose"
)

// A Period is the time that a report covers, with both its ends.
type Period struct{ From, To time.Time }

func (p Period) has(t time.Time) bool { return !t.Before(p.From) && !t.After(p.To) }

// Facts is what a report is made from.
type Facts struct {
	*history.Evidence
	// Findings are those of an audit made now, accepted ones included.
	Findings []coverage.Finding
	// Fixes are newest first. They are nil if they could not be read.
	Fixes []Fix
	// Checks has what is known of each archive file, by its name.
	Checks map[string]Check
}

// A Report is the state of every repository in a period.
type Report struct {
	Summary      Summary
	Repositories []Repository // by Key
	// SystemFindings are the findings of medium or worse that name no repository.
	SystemFindings []string
	// Limits has a sentence for each thing that the report cannot show.
	Limits []string
}

// A Summary is a report in a few figures.
type Summary struct {
	Repositories int            `json:"repositories"`
	ByStatus     map[string]int `json:"by_status"`
	Runs         *int           `json:"runs"`
	WholeRuns    *int           `json:"whole_runs"`
	// LongestPauseHours is the longest time without the start of a whole run.
	LongestPauseHours *float64 `json:"longest_pause_hours"`
	// GapAfterHours is how long such a pause may be before it is a gap.
	GapAfterHours float64 `json:"gap_after_hours"`
}

// builder is a Report being made.
type builder struct {
	Facts
	*schedule
	listing  *coverage.Listing
	findings map[string][]coverage.Finding // by the repository's name in lower case
	// present says that no run has begun since the period, so today's findings describe its end.
	present bool
}

// Build returns the report of a period that is not in the future.
func Build(f Facts, p Period) *Report {
	b := &builder{Facts: f, schedule: scheduleOf(f.View, p), listing: coverage.ListingOf(f.Evidence), findings: map[string][]coverage.Finding{}}
	b.present = len(b.runs) == len(f.Runs)
	report := new(Report)
	var untried []string // on GitHub, and in no run
	for _, finding := range f.Findings {
		key := strings.ToLower(finding.Repository)
		switch {
		case key == "" && finding.Severity != coverage.Low:
			report.SystemFindings = append(report.SystemFindings, finding.Kind+": "+finding.Evidence)
		case key != "" && f.Repo(key) == nil && b.findings[key] == nil:
			untried = append(untried, finding.Repository)
		}
		b.findings[key] = append(b.findings[key], finding)
	}

	for _, backup := range f.Backups() {
		if row, existed := b.repository(backup); existed {
			report.Repositories = append(report.Repositories, row)
		}
	}
	if b.present {
		for _, name := range untried {
			report.Repositories = append(report.Repositories, Repository{Name: name, Key: strings.ToLower(name), Status: NeverStored, Findings: b.findingsOf(name)})
		}
		untried = nil
	}
	slices.SortFunc(report.Repositories, func(a, b Repository) int { return strings.Compare(a.Key, b.Key) })
	report.Summary, report.Limits = b.summary(report.Repositories), b.limits(untried)
	return report
}

func (b *builder) summary(rows []Repository) Summary {
	s := Summary{Repositories: len(rows), ByStatus: map[string]int{}, GapAfterHours: hours(b.maxPause)}
	for i := range rows {
		s.ByStatus[rows[i].Status]++
	}
	if b.Partial && (len(b.runs) == 0 || b.runs[0].began.After(b.From)) {
		return s // runs of the period may not have been read
	}
	var runs, whole int
	var longest time.Duration
	last := b.From
	if len(b.runs) > 0 {
		last = latest(last, b.runs[0].began)
	}
	for _, r := range b.runs {
		if !b.has(r.began) {
			continue
		}
		if runs++; r.whole {
			whole++
			longest, last = max(longest, r.began.Sub(last)), r.began
		}
	}
	s.Runs, s.WholeRuns, s.LongestPauseHours = &runs, &whole, new(hours(max(longest, b.To.Sub(last))))
	return s
}

func (b *builder) limits(untried []string) (limits []string) {
	add := func(format string, args ...any) { limits = append(limits, fmt.Sprintf(format, args...)) }
	switch {
	case b.Partial:
	case len(b.runs) == 0:
		add("the Backend has no run that began by the period's end, so nothing shows that any backup was current")
	case b.runs[0].began.After(b.From):
		add("the Backend's first run began at %s, so nothing is known of the period before that", prose.Time(b.runs[0].began))
	}
	switch {
	case b.NoSidecar:
		add("no archive was seen, since no sidecar is set up: the report rests on the worker's own records, and cannot show a file that is missing, damaged or removed")
	case b.Store != nil && !b.Store.IsGit && b.Store.GitErr == nil:
		add("the archive folder is not a git repository, so only the newest archives are kept, and no removal or copy off the host can be shown")
	}
	if !b.present {
		add("runs have followed the period, so its statuses go by attempts and stored versions; a finding of that time that has since been resolved does not show")
	}
	if doubt := b.listing.Doubt(); doubt != "" {
		add("%s", doubt)
	}
	if len(untried) > 0 {
		add("no run has tried %s, which GitHub has today and may have had in the period", prose.Some(untried))
	}
	return limits
}
