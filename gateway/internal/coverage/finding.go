package coverage

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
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

// Rank is lower for a worse severity.
func (s Severity) Rank() int { return slices.Index(severities, s) }

// WorseThan reports whether s needs attention sooner than other.
func (s Severity) WorseThan(other Severity) bool { return s.Rank() < other.Rank() }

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

	// subject tells apart findings of one kind and repository, or of one kind and none. It is mostly a file's name.
	subject  string
	afterRun int64
}

// ID is the same in every audit that has this finding, whatever its severity and
// wording. A finding about a run, such as run_interrupted, has another for each run.
func (f *Finding) ID() string {
	id := f.Kind
	switch {
	case f.Repository != "":
		id += " " + strings.ToLower(f.Repository)
	case f.subject == "" && f.RunID != 0:
		id += " run " + strconv.FormatInt(f.RunID, 10)
	}
	if f.subject != "" {
		id += " (" + f.subject + ")"
	}
	return id
}

// AfterRun returns the run that the trouble came after, such as the last success
// of a failing repository, or 0. If it grows, the finding is a new event with the same ID.
func (f *Finding) AfterRun() int64 { return f.afterRun }

// Key sorts findings worst first, and tells any two apart.
func (f *Finding) Key() string {
	name := f.Repository
	if name == "" {
		name = fmt.Sprintf("%019d", f.RunID)
	}
	return strconv.Itoa(f.Severity.Rank()) + " " + f.Kind + " " + name + " " + f.subject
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
