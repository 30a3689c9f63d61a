// Package report writes the result of get_recovery_report as Markdown, CSV or HTML.
// It works from the tool's JSON, so the result may come from another gateway.
package report

import (
	"encoding/json"
	"slices"
	"time"
)

// A Report is all the pages of a result. A nil figure is not known.
type Report struct {
	From, To time.Time
	AsOf     time.Time `json:"as_of"`
	Complete bool
	Stale    bool
	Warnings []string

	Summary struct {
		Runs              *int
		WholeRuns         *int     `json:"whole_runs"`
		LongestPauseHours *float64 `json:"longest_pause_hours"`
		GapAfterHours     float64  `json:"gap_after_hours"`
	}
	SystemFindings     []string `json:"system_findings"`
	TotalRestores      *int     `json:"total_restores"`
	TotalAcceptedRisks *int     `json:"total_accepted_risks"`

	Repositories  []repository
	Restores      []restore
	AcceptedRisks []risk `json:"accepted_risks"`
}

type repository struct {
	Name      string `json:"repository"`
	Status    string
	RenamedTo string `json:"renamed_to"`
	Findings  []string
	Point     struct {
		At              time.Time
		Version, Commit string
		Pushed          *bool
	} `json:"recovery_point"`
	CurrentAt time.Time `json:"current_at"`
	GapHours  *float64  `json:"longest_gap_hours"`
	Gap       struct {
		Cause string
		Open  bool
	} `json:"longest_gap"`
	Verification check `json:"last_verification"`
	Proof        check
	Failures     *int
	LastFailure  struct{ Cause string } `json:"last_failure"`
	TotalFixes   *int                   `json:"total_fixes"`
	Fixes        []struct{ Title string }
}

type check struct {
	At           time.Time
	Outcome      string
	OtherVersion bool `json:"other_version"`
}

type restore struct {
	At                                 time.Time
	Repository, Caller, Status, Detail string
	ApprovedBy                         string `json:"approved_by"`
}

type risk struct {
	Kind, Severity, Repository, Reason, Status string
	At, Until                                  time.Time
	EndedAt                                    time.Time `json:"ended_at"`
	AgreedBy                                   string    `json:"agreed_by"`
}

// Add takes in the next page, and returns the cursor of the one after it, if any.
func (r *Report) Add(page []byte) (cursor string, err error) {
	var p struct {
		Report
		NextCursor string `json:"next_cursor"`
	}
	if err := json.Unmarshal(page, &p); err != nil {
		return "", err
	}
	if r.To.IsZero() {
		*r = p.Report
		return p.NextCursor, nil
	}
	r.Complete, r.Stale = r.Complete && p.Complete, r.Stale || p.Stale
	for _, warning := range p.Warnings {
		if !slices.Contains(r.Warnings, warning) {
			r.Warnings = append(r.Warnings, warning)
		}
	}
	r.Repositories = append(r.Repositories, p.Repositories...)
	r.Restores = append(r.Restores, p.Restores...)
	r.AcceptedRisks = append(r.AcceptedRisks, p.AcceptedRisks...)
	return p.NextCursor, nil
}

// Whole reports whether the data is neither partial nor stale.
func (r *Report) Whole() bool { return r.Complete && !r.Stale }
