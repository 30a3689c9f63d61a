package policy_test

import (
	"fmt"
	"log"

	"github-backup-mcp/policy"
)

func Example() {
	trigger := policy.Tool{Name: "trigger_backup_run", Write: true, Consent: true, Args: []policy.Arg{{Name: "target_repo", Kind: policy.Repo}}}
	rules, err := policy.Parse("policy.yaml", `version: 1
rules:
  - callers: ["token:ci-*"]
    args: {target_repo: "acme/*"}
    decision: allow
`, []policy.Tool{trigger})
	if err != nil {
		log.Fatal(err)
	}

	ci := policy.Caller{ID: "token:ci-bot", Role: policy.Agent}
	for _, repo := range []string{"acme/api", "other/api"} {
		verdict := rules.Decide(policy.Request{Caller: ci, Tool: trigger, Network: true, Args: map[string]string{"target_repo": repo}})
		fmt.Printf("%s: %s. %s\n", repo, verdict.Decision, verdict.Reason)
	}
	// Output:
	// acme/api: allow. The rule at line 3 allows this call.
	// other/api: approve. Over the network, a write needs an approver's consent by default.
}
