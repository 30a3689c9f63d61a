package state

import (
	"context"
	"errors"
	"time"
)

// A Sighting is a finding as one audit saw it.
type Sighting struct {
	ID         string `json:"id"`
	Kind       string `json:"kind"`
	Repository string `json:"repository,omitempty"`
	Severity   string `json:"severity"`
	// AfterRun is a run that the trouble came after. Trouble after a later run is a new event.
	AfterRun int64 `json:"after_run,omitempty"`
	// Checked names the sources that the audit had. One with fewer cannot tell that the finding has gone.
	Checked []string `json:"checked"`
}

// A FindingLog says when audits first saw each finding, and when they no longer did.
type FindingLog struct {
	// Began is the time from which it has every change that an audit saw. It is zero until the first whole audit.
	Began time.Time `json:"began,omitzero"`
	// ChangedAt and DataAsOf are the time of the audit that last changed it, and of that audit's evidence.
	ChangedAt time.Time `json:"changed_at"`
	DataAsOf  time.Time `json:"data_as_of"`

	Open     map[string]LoggedFinding `json:"open"`     // by ID
	Resolved []LoggedFinding          `json:"resolved"` // oldest first
}

// A LoggedFinding is a finding as it was last seen, with the times of the audits that saw it change.
type LoggedFinding struct {
	Sighting
	FirstSeen  time.Time `json:"first_seen"`
	WorsenedAt time.Time `json:"worsened_at,omitzero"`
	ResolvedAt time.Time `json:"resolved_at,omitzero"`
}

func (FindingLog) keepUntil() time.Time { return time.Time{} }

// FindingLog returns the log, which is shared and must not be changed. It is
// empty if there is none, or if it is damaged: the next update starts it again.
func (s *State) FindingLog(ctx context.Context) (*FindingLog, error) {
	logs, err := s.findings.current(ctx)
	switch {
	case logs[0] != nil:
		return logs[0], nil
	case errors.Is(err, errDamaged):
		err = nil
	}
	return &FindingLog{}, err
}

// UpdateFindingLog atomically replaces the log with what change returns, unless
// that is nil. change may run more than once.
func (s *State) UpdateFindingLog(ctx context.Context, change func(*FindingLog) *FindingLog) error {
	update := func(log *FindingLog) (*FindingLog, error) {
		if log == nil {
			log = &FindingLog{}
		}
		if log = change(log); log == nil {
			return nil, errUnchanged
		}
		return log, nil
	}
	err := s.findings.change(ctx, 0, update)
	if errors.Is(err, errDamaged) {
		if err = s.findings.discardDamaged(ctx); err == nil {
			err = s.findings.change(ctx, 0, update)
		}
	}
	return err
}
