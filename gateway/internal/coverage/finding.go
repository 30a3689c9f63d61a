package coverage

import (
	"fmt"
	"slices"
	"time"
)

// A Severity says how soon a finding needs attention.
type Severity string

// The severities. Only low findings leave the verdict ok.
const (
	Critical Severity = "critical"
	High     Severity = "high"
	Medium   Severity = "medium"
	Low      Severity = "low"
)

// severities lists them, worst first.
var severities = []Severity{Critical, High, Medium, Low}

func (s Severity) rank() int { return slices.Index(severities, s) }

// A Finding is one thing wrong with the backups.
type Finding struct {
	Kind       string   `json:"kind"`
	Severity   Severity `json:"severity"`
	Repository string   `json:"repository,omitempty"`
	RunID      int64    `json:"run_id,omitempty"`
	Evidence   string   `json:"evidence"`
	NextStep   string   `json:"next_step"`
	// RecoverableVersion is the newest commit of the store with the repository's own content.
	RecoverableVersion string `json:"recoverable_version,omitempty"`
	// Commands fix the finding, when run as they stand in the worker's directory.
	Commands []string `json:"commands,omitempty"`

	file string // tells apart the findings about archives that are no known repository's
}

// Key sorts findings worst first, and tells any two apart.
func (f *Finding) Key() string {
	subject := f.Repository
	if subject == "" {
		subject = fmt.Sprintf("%019d", f.RunID)
	}
	return fmt.Sprintf("%d %s %s %s", f.Severity.rank(), f.Kind, subject, f.file)
}

const (
	day   = 24 * time.Hour
	week  = 7 * day
	month = 30 * day
)

// byAge returns the severity of what happened at t, which is low once it is a month old.
func (a *audit) byAge(t time.Time, thisWeek, thisMonth Severity) Severity {
	switch age := a.Now.Sub(t); {
	case age < week:
		return thisWeek
	case age < month:
		return thisMonth
	}
	return Low
}
