package pipeline

import (
	"testing"
	"time"

	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
)

func TestNextStep(t *testing.T) {
	now := time.Now()
	earlier, later := now.Add(-time.Second), now.Add(time.Second)
	statuses := [...]state.Status{state.Pending, state.Approved, state.Denied, state.Expired, state.Running, state.Done}
	write := func(required policy.Decision, choice Choice) consentFacts {
		return consentFacts{required: required, write: true, hasToken: true, choice: choice, waitUntil: later}
	}

	// Each row gives the step for each of the statuses. Empty means that the case cannot arise.
	for _, c := range []struct {
		name  string
		facts consentFacts
		mode  policy.Decision
		want  [len(statuses)]step
	}{
		{"write without a token", consentFacts{required: policy.Approve, write: true}, policy.Approve,
			[...]step{stepAsk, stepAsk, "", "", "", ""}},
		{"read without a token", consentFacts{required: policy.Approve}, policy.Approve,
			[...]step{stepAsk, stepRead, "", "", "", ""}},
		{"read with a token", consentFacts{required: policy.Approve, hasToken: true, choice: Yes}, policy.Approve,
			[...]step{stepAsk, stepRead, stepDenied, stepExpired, "", ""}},
		{"a yes approves nothing", write(policy.Approve, Yes), policy.Approve,
			[...]step{stepAsk, stepClaim, stepDenied, stepExpired, stepWait, stepReplay}},
		{"yes", write(policy.Confirm, Yes), policy.Confirm,
			[...]step{stepConfirm, stepClaim, stepDenied, stepExpired, stepWait, stepReplay}},
		{"no", write(policy.Confirm, No), policy.Confirm,
			[...]step{stepDecline, stepDecline, stepDenied, stepExpired, stepWait, stepReplay}},
		{"dismissed", write(policy.Confirm, Dismissed), policy.Confirm,
			[...]step{stepDismissed, stepDismissed, stepDenied, stepExpired, stepWait, stepReplay}},
		{"unanswered", write(policy.Confirm, Unanswered), policy.Confirm,
			[...]step{stepAsk, stepAsk, stepDenied, stepExpired, stepWait, stepReplay}},
		{"policy became stricter", write(policy.Approve, Yes), policy.Confirm,
			[...]step{stepNeedsApprover, stepNeedsApprover, stepDenied, stepExpired, stepWait, stepReplay}},
		{"policy became looser", write(policy.Allow, Yes), policy.Approve,
			[...]step{stepAsk, stepClaim, stepDenied, stepExpired, stepWait, stepReplay}},
		{"waited long enough", consentFacts{required: policy.Approve, write: true, hasToken: true, waitUntil: earlier}, policy.Approve,
			[...]step{stepAsk, stepClaim, stepDenied, stepExpired, stepInProgress, stepReplay}},
	} {
		for i, status := range statuses {
			a := state.Approval{Ask: state.Ask{Mode: c.mode}, Status: status, RunningUntil: later}
			if got := nextStep(c.facts, a, now); c.want[i] != "" && got != c.want[i] {
				t.Errorf("%s, approval %s: got %q, want %q", c.name, status, got, c.want[i])
			}
		}
	}

	abandoned := state.Approval{Ask: state.Ask{Mode: policy.Approve}, Status: state.Running, RunningUntil: earlier}
	if got := nextStep(write(policy.Approve, Yes), abandoned, now); got != stepOutcomeUnknown {
		t.Errorf("a claim past its deadline: got %q, want %q", got, stepOutcomeUnknown)
	}
}
