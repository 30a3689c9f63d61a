package audit

import (
	"context"
	"slices"
	"strings"
	"time"

	"github-backup-mcp/gateway/internal/coverage"
	"github-backup-mcp/policy/state"
)

// Terms are what is agreed about a finding, and by whom.
type Terms struct {
	Until             time.Time
	Reason            string // redacted
	AskedBy, AgreedBy string
}

// Acknowledge accepts the risk of some of r's findings, in place of any earlier terms for them.
func (a *Auditor) Acknowledge(ctx context.Context, r *Result, findings []coverage.Finding, t Terms) error {
	now := time.Now().UTC()
	added := make([]state.Acknowledgement, len(findings))
	for i := range findings {
		added[i] = state.Acknowledgement{
			Sighting: r.Sighting(&findings[i]), At: now, Until: t.Until.UTC(), Reason: t.Reason, AskedBy: t.AskedBy, AgreedBy: t.AgreedBy, DataAsOf: r.dataAsOf,
		}
		// A partial audit may not have reached the last success, which must not look new once it is read.
		if run := r.Evidence.LastFinished(); run != nil {
			added[i].AfterRun = max(added[i].AfterRun, run.ID)
		}
	}
	return a.cfg.State.UpdateAcknowledgements(ctx, func(all []state.Acknowledgement) []state.Acknowledgement {
		markEnded(all, t.AgreedBy, func(old *state.Acknowledgement) state.Ending {
			if slices.ContainsFunc(added, func(ack state.Acknowledgement) bool { return ack.ID == old.ID }) {
				return state.Replaced
			}
			return ""
		})
		return append(all, added...)
	})
}

// Withdraw ends the acknowledgements of a kind and a repository, which may be empty.
func (a *Auditor) Withdraw(ctx context.Context, kind, repository, by string) error {
	return a.end(ctx, by, func(ack *state.Acknowledgement) state.Ending {
		if ack.Kind == kind && strings.EqualFold(ack.Repository, repository) {
			return state.Withdrawn
		}
		return ""
	})
}

// ends says why r ends an acknowledgement for good, if it does.
func (r *Result) ends(ack *state.Acknowledgement) state.Ending {
	if !ack.InForce(r.At) || r.Evidence.Stale || r.dataAsOf.Before(ack.DataAsOf) || !r.sawAsMuchAs(&ack.Sighting) {
		return ""
	}
	if f := r.current[ack.ID]; f != nil {
		return f.Outgrown(&ack.Sighting)
	}
	if r.Gone(&ack.Sighting) {
		return state.Resolved
	}
	return ""
}

// end stores the endings that why gives.
func (a *Auditor) end(ctx context.Context, by string, why func(*state.Acknowledgement) state.Ending) error {
	return a.cfg.State.UpdateAcknowledgements(ctx, func(all []state.Acknowledgement) []state.Acknowledgement {
		if !markEnded(all, by, why) {
			return nil
		}
		return all
	})
}

// markEnded ends those in force for which why gives a reason, and reports whether there were any.
func markEnded(all []state.Acknowledgement, by string, why func(*state.Acknowledgement) state.Ending) (found bool) {
	now := time.Now().UTC()
	for i := range all {
		ack := &all[i]
		if ending := why(ack); ending != "" && ack.InForce(now) {
			ack.Ending, ack.EndedAt, ack.EndedBy, found = ending, now, by, true
		}
	}
	return found
}
