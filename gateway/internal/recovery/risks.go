package recovery

import (
	"cmp"
	"time"

	"github-backup-mcp/policy/state"
)

// A Risk is a finding that was accepted for some of a period.
type Risk struct {
	Kind       string    `json:"kind"`
	Severity   string    `json:"severity"`
	Repository string    `json:"repository,omitempty"`
	At         time.Time `json:"at"`
	Until      time.Time `json:"until"`
	Reason     string    `json:"reason"`
	AskedBy    string    `json:"asked_by"`
	AgreedBy   string    `json:"agreed_by"`
	// Status is in_force or expired at the period's end, or else why it ended early.
	Status  string    `json:"status"`
	EndedAt time.Time `json:"ended_at,omitzero"`
	EndedBy string    `json:"ended_by,omitempty"`
}

// Risks returns the acknowledgements that were in force at any time in the period, in their order.
func Risks(all []state.Acknowledgement, p Period) []Risk {
	risks := []Risk{}
	for _, a := range all {
		end := cmp.Or(a.EndedAt, a.Until)
		if a.At.After(p.To) || end.Before(p.From) {
			continue
		}
		r := Risk{
			Kind: a.Kind, Severity: a.Severity, Repository: a.Repository, At: a.At, Until: a.Until,
			Reason: a.Reason, AskedBy: a.AskedBy, AgreedBy: a.AgreedBy, Status: "in_force",
		}
		if !end.After(p.To) {
			r.Status, r.EndedAt, r.EndedBy = cmp.Or(string(a.Ending), "expired"), a.EndedAt, a.EndedBy
		}
		risks = append(risks, r)
	}
	return risks
}
