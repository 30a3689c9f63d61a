package e2e

import (
	"flag"
	"path/filepath"
	"strings"
	"testing"

	"github-backup-mcp/gateway/internal/rig"
)

var releasedPrograms = flag.String("released-programs", "",
	"run TestReleased... on the two programs in this `directory`, built from the released commit, to check the tests themselves")

// released returns h with the named program: the current one, unless -released-programs is set.
func (h *host) released(name string) *host {
	if *releasedPrograms != "" {
		return h.using(filepath.Join(*releasedPrograms, name))
	}
	return h.using(programPath(h.t, name))
}

// A commandLine is a line and what the released program did with it. Each of
// stdout and stderr is text that the stream holds, or "" if the stream is empty.
type commandLine struct {
	line           string // settings, then arguments; '' is an empty argument
	status         int
	stdout, stderr string
}

// check runs the lines in order, so a line sees the state that the earlier ones left.
func (h *host) check(lines []commandLine) {
	for _, c := range lines {
		on, args := h.parse(c.line)
		stdout, stderr := on.run(c.status, args...)
		for _, stream := range []struct{ name, got, want string }{{"stdout", stdout, c.stdout}, {"stderr", stderr, c.stderr}} {
			if !strings.Contains(stream.got, stream.want) || stream.want == "" && stream.got != "" {
				h.t.Errorf("%s: %s = %.1000q, want %q", c.line, stream.name, stream.got, stream.want)
			}
		}
	}
}

func TestReleasedGatewayCommandLines(t *testing.T) {
	t.Parallel()
	h := newHost(t).released(gatewayProgram)
	h.file("-policy.yaml", "version: 1\nrules:\n  - {tools: [list_backup_runs], decision: deny}\n")
	const versionLine, usage, seeHelp = "github-backup-mcp dev\n", "Usage:", "--help.\n"
	h.check([]commandLine{
		{"version", 0, versionLine, ""},
		{"--version", 0, versionLine, ""},
		{"version --short now", 0, versionLine, ""},
		{"help", 0, usage, ""},
		{"help me --now", 0, usage, ""},
		{"-h", 0, usage, ""},
		{"--h", 0, usage, ""},
		{"-help", 0, usage, ""},
		{"call -help --unknown", 0, usage, ""},

		{"token mint -label ci -role agent -expires 30d", 0, "gbmcp_", "Minted token:ci"},
		{"token --label=two -role=Reader mint", 0, "gbmcp_", "role reader"},
		{"token -role agent mint -label x -label last", 0, "gbmcp_", "Minted token:last"},
		{"token mint --label -demo --role agent", 0, "gbmcp_", "Minted token:-demo"},
		{"token revoke -- -demo --demo=false", 0, "Revoked token:-demo", ""},
		{"token list", 0, "two", ""},
		{"token -- list --role agent", 0, "two", ""},
		{"token -demo list", 0, "There is no token", ""},
		{"token revoke ci", 0, "Revoked token:ci", ""},
		{"token revoke nobody", 1, "", "no token"},

		{"approvals", 0, "Nothing", ""},
		{"approvals -demo", 0, "Nothing", ""},
		{"approvals list -reason unused", 0, "Nothing", ""},
		{"approvals show x", 1, "", "no approval"},
		{"approvals approve x --reason ''", 1, "", "no approval"},
		{"approvals -reason -h deny x", 1, "", "no approval"},

		{"call -demo -json list_backup_runs limit=1", 0, `"id":45`, ""},
		{"call list_backup_runs --demo=1 limit=1 -json=false", 0, "45  failed", ""},
		{"call -- list_backup_runs limit=1 --demo", 0, "45  failed", ""},
		{"call -demo get_backup_run_details run_id=999", 1, "", "not_found"},
		{"call -demo get_backup_run_details run_id=999 -json", 1, `"not_found"`, ""},
		{"call -fail-on-risk -demo audit_backup_coverage", 3, "AT RISK", ""},

		{"policy check", 0, "no rules", ""},
		{"policy -caller env check -- -policy.yaml -role agent", 0, "-policy.yaml is good, with 1 rule", ""},
		{"policy check absent.yaml", 1, "", "absent.yaml"},
		{"policy -caller token:two explain trigger_backup_run", 0, "with the role reader.\n", ""},
		{"policy explain -caller=stdio trigger_backup_run target_repo=a/b -demo", 0, "confirm: ", ""},

		{"config -url mcp.example.com Claude Code", 0, `"https://mcp.example.com/mcp"`, "Add this to"},
		{"config cursor", 0, `"--transport"`, "Add this to"},
		{"doctor -demo -transport http -host localhost -port=0", 0, "the transport is http", ""},
		{"LOG_LEVEL=loud doctor", 1, "FAIL  settings", ""},
		{"-port 99999", 1, "", `--port: "99999"`},
		{"health -transport http -port none", 1, "", `--port: "none"`},

		{"''", 2, "", seeHelp},
		{"-", 2, "", seeHelp},
		{"-version", 2, "", seeHelp},
		{"frobnicate", 2, "", seeHelp},
		{"--port", 2, "", seeHelp},
		{"---port 1", 2, "", seeHelp},
		{"--port 0 demo", 2, "", seeHelp},
		{"serve --demo", 2, "", seeHelp},
		{"doctor now", 2, "", seeHelp},
		{"call", 2, "", seeHelp},
		{"call get_system_health --json=maybe", 2, "", seeHelp},
		{"config", 2, "", seeHelp},
		{"config cursor -url ''", 2, "", seeHelp},
		{"token", 2, "", seeHelp},
		{"token lst", 2, "", seeHelp},
		{"token mint", 2, "", seeHelp},
		{"token revoke a b", 2, "", seeHelp},
		{"approvals show", 2, "", seeHelp},
		{"approvals deny x", 2, "", seeHelp},
		{"approvals -reason no approve x", 2, "", seeHelp},
		{"policy", 2, "", seeHelp},
		{"policy check ''", 2, "", seeHelp},
		{"policy check a b", 2, "", seeHelp},
		{"policy explain", 2, "", seeHelp},
	})
}

func TestReleasedWaysToServe(t *testing.T) {
	t.Parallel()
	h := newHost(t, "LOG_LEVEL=debug").released(gatewayProgram)
	for _, line := range []string{
		"", "--", "serve", "-transport stdio", "MCP_TRANSPORT=http --transport=stdio", "serve -port 0 --", "demo -transport=stdio",
	} {
		on, args := h.parse(line)
		stdout, stderr := on.pipe(rig.Message(1, "ping", "{}")+"\n", 0, args...)
		parseWhole(t, stdout).Want("jsonrpc", "2.0", "id", "1")
		wantIn(t, stderr, "serving MCP on standard input")
	}

	p := h.serve("-transport", "http", "-host", "127.0.0.1", "-port=0")
	port := p.url[strings.LastIndexByte(p.url, ':')+1:]
	h.check([]commandLine{{"health -port " + port, 0, "", ""}, {"MCP_PORT=" + port + " health", 0, "", ""}})
}

// upstream/sidecar/e2e covers the lines that need a running sidecar.
func TestReleasedSidecarCommandLines(t *testing.T) {
	t.Parallel()
	const versionLine, usage, seeHelp = "github-backup-sidecar dev\n", "Usage:", "--help"
	newHost(t).released(sidecarProgram).check([]commandLine{
		{"version", 0, versionLine, ""},
		{"--version", 0, versionLine, ""},
		{"help", 0, usage, ""},
		{"-h", 0, usage, ""},
		{"-help", 0, usage, ""},
		{"help claim", 0, usage, ""},
		{"claim help", 0, usage, ""},
		{"serve --port 1 -help", 0, usage, ""},
		{"", 1, "", "BACKUP_ARCHIVE_PATH"},
		{"serve", 1, "", "BACKUP_ARCHIVE_PATH"},
		{"SIDECAR_PORT=none health", 1, "", "SIDECAR_PORT"},
		{"claim", 1, "", "no sidecar has ever"},
		{"HOME= claim", 255, "", "SIDECAR_STATE_DIR"},
		{"clam", 2, "", seeHelp},
		{"''", 2, "", seeHelp},
		{"claim now", 2, "", seeHelp},
		{"--port 1", 2, "", seeHelp},
	})
}
