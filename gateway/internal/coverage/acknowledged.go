package coverage

import (
	"fmt"

	"github-backup-mcp/gateway/internal/prose"
	"github-backup-mcp/policy/state"
)

// Acknowledged is a finding whose risk is accepted.
type Acknowledged struct {
	Finding
	By *state.Acknowledgement
}

// Outgrown says why f is no longer what was seen under its ID. It is empty if it still is.
func (f *Finding) Outgrown(seen *state.Sighting) state.Ending {
	switch {
	case f.afterRun > seen.AfterRun:
		return state.Resolved // and has come back
	case f.Severity.WorseThan(Severity(seen.Severity)):
		return state.Worsened
	}
	return ""
}

// setAsideAcknowledged moves findings from Findings to Acknowledged. It excuses no failed check.
func (a *audit) setAsideAcknowledged() {
	inForce := map[string]*state.Acknowledgement{}
	for i := range a.Acknowledgements {
		if ack := &a.Acknowledgements[i]; ack.InForce(a.Now) {
			inForce[ack.ID] = ack
		}
	}
	if len(inForce) == 0 {
		return
	}
	var open []Finding
	for _, f := range a.Findings {
		if ack := inForce[f.ID()]; ack != nil && f.Outgrown(&ack.Sighting) == "" {
			a.Acknowledged = append(a.Acknowledged, Acknowledged{f, ack})
		} else {
			open = append(open, f)
		}
	}
	a.Findings = open
}

// acceptedRisks is the summary's sentence about them, if there are any.
func (a *audit) acceptedRisks() string {
	if len(a.Acknowledged) == 0 {
		return ""
	}
	ids := make([]string, len(a.Acknowledged))
	for i := range ids {
		ids[i] = a.Acknowledged[i].ID()
	}
	return fmt.Sprintf(" Not fixed, but acknowledged and left out of the verdict: %s (%s).", prose.Count(len(ids), "finding"), prose.Some(ids))
}
