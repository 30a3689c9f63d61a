//go:build promtool

package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

func TestPromtoolAcceptsTheRulesAndTheGauges(t *testing.T) {
	const rules = "../../docs/deploy/alerts.yaml"
	promtool := func(stdin string, args ...string) {
		cmd := exec.Command("promtool", args...)
		cmd.Stdin = strings.NewReader(stdin)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %v: %v\n%s", args, err, out)
		}
	}
	promtool("", "check", "rules", rules)
	promtool("", "test", "rules", "testdata/alerts_test.yaml")

	h, _, _ := watching(newHost(t, rig.NewServices(t, nil, demo.Options{}).Env()...))
	p := h.serve()
	h.awaitGauge(p, "audit_whole 1")
	served := strings.Join(regexp.MustCompile(`(?m)^(# \w+ )?github_backup_.*\n`).FindAllString(h.scrape(p), -1), "")
	promtool(served, "check", "metrics")
	for _, file := range []string{rules, "../../docs/watch.md"} {
		names := regexp.MustCompile(`github_backup_\w+`).FindAllString(string(rig.Must(os.ReadFile(file))(t)), -1)
		if len(names) == 0 {
			t.Errorf("%s names no gauge", file)
		}
		for _, name := range names {
			wantIn(t, served, "# TYPE "+name+" gauge\n")
		}
	}
}
