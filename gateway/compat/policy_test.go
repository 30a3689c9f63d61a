package compat

import (
	"os"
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
