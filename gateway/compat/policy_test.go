package compat

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/policy"
)

// policyFile uses every key, kind of glob and YAML feature that the release read.
const policyFile = "testdata/policy.yaml"

// A verdict is what the release's `policy explain` said of a call.
type verdict struct {
	Caller    policy.Caller     `json:"caller"`
	Tool      string            `json:"tool"`
	Arguments map[string]string `json:"arguments"`
	Decision  policy.Decision   `json:"decision"`
	Line      int               `json:"line"`
}

func TestPolicyVerdicts(t *testing.T) {
	r := rig.New(t, rig.Options{Policy: string(rig.Must(os.ReadFile(policyFile))(t))})
	for _, want := range decode[[]verdict](t, readFixture(t, "verdicts.json")) {
		got, err := r.Gateway.Explain(want.Caller, want.Tool, encode(t, want.Arguments))
		if err != nil || got.Decision != want.Decision || got.Line != want.Line {
			t.Errorf("got %+v, %v, want %+v", got, err, want)
		}
	}
}

// A rule with no tools covers those that have its arguments. A released tool
// that gains an argument must not come under such a rule.
func TestRulesCoverTheReleasedToolsThatTheyDid(t *testing.T) {
	r := rig.New(t, rig.Options{})
	released := decode[catalog](t, readFixture(t, "catalog.json")).Tools
	arguments := map[string]bool{}
	for _, tool := range released {
		for name := range tool.Input.Properties {
			arguments[name] = name != "cursor" && name != "approval_token"
		}
	}
	for name, inRules := range arguments {
		if !inRules {
			continue
		}
		rules := rig.Must(r.Gateway.LoadPolicy("p", fmt.Sprintf(`{version: 1, rules: [{args: {%s: "*"}, decision: deny}]}`, name)))(t)
		for _, tool := range released {
			covered := !rules.MayCall(policy.Caller{ID: "env", Role: policy.Agent}, policy.Tool{Name: tool.Name})
			if want := tool.Input.Properties[name] != nil; covered != want {
				t.Errorf("a rule on %s covers %s: %v, want %v", name, tool.Name, covered, want)
			}
		}
	}
}

// A released rule that allows everything must allow no write that came later.
// And a later argument must have no default, which would enter the digest that
// stored approvals and cursors are checked against.
func TestAdditionsAreOptIn(t *testing.T) {
	r := rig.New(t, rig.Options{})
	released := decode[catalog](t, readFixture(t, "catalog.json")).Tools
	description := rig.Must(r.Gateway.LoadPolicy("p", "{version: 1, rules: [{decision: allow}]}"))(t).Describe()[0]
	for _, tool := range listAll(t, r.Client(r.Token)).Tools {
		i := slices.IndexFunc(released, func(old toolDefinition) bool { return old.Name == tool.Name })
		if i < 0 {
			if !tool.Annotations.ReadOnly && !strings.Contains(description, tool.Name) {
				t.Errorf("%s is a new write, and is not OptIn", tool.Name)
			}
			continue
		}
		for name, argument := range tool.Input.Properties {
			if released[i].Input.Properties[name] == nil && argument.Default != nil {
				t.Errorf("%s has a default for its new argument %s", tool.Name, name)
			}
		}
	}
}
