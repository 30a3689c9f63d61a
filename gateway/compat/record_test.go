//go:build record && redis

package compat

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/tools/txtar"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/policy"
	"github-backup-mcp/upstream/demo"
)

var checkout = flag.String("release", "", "a checkout of the release, with its programs built in bin/")

const gatewayProgram, sidecarProgram = "github-backup-mcp", "github-backup-sidecar"

// TestRecord writes testdata/release. Run it through .ci/record-release.
func TestRecord(t *testing.T) {
	if *checkout == "" {
		t.Fatal("run .ci/record-release")
	}
	t.Run("api", func(t *testing.T) {
		loaded := loadPackages(t, *checkout, publicPackages...)
		for _, name := range publicPackages {
			writeFixture(t, apiFixture(name), exportAPI(t, loaded[module+"/"+name]))
		}
	})
	t.Run("mcp", recordMCP)
	t.Run("verdicts", recordVerdicts)
	t.Run("run queue", recordRunQueue)
	t.Run("directory", recordDirectory)
	t.Run("redis", recordRedis)
}

func writeFixture(t *testing.T, name string, data []byte) {
	path := filepath.Join(releaseDir, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, data, 0o644))
}

func indented(t *testing.T, value any) []byte {
	return append(rig.Must(json.MarshalIndent(value, "", " "))(t), '\n')
}

// oneEachLine returns a JSON list with an item on each line.
func oneEachLine[T any](t *testing.T, items []T) []byte {
	var lines [][]byte
	for _, item := range items {
		lines = append(lines, encode(t, item))
	}
	return fmt.Appendf(nil, "[\n%s\n]\n", bytes.Join(lines, []byte(",\n")))
}

// An installation runs the release's programs against the stand-ins.
type installation struct {
	t        *testing.T
	services *rig.Services
	env      []string
}

func install(t *testing.T) installation {
	services := rig.NewServices(t, nil, demo.Options{})
	return installation{t, services, services.Env()}.with("HOME="+t.TempDir(), "PATH="+os.Getenv("PATH"),
		"MCP_AUTH_TOKEN="+services.JWTSecret+"-agent", "MCP_PORT=0", "MCP_CALLER_RATE_LIMIT=0", "BACKEND_RATE_LIMIT=0")
}

func (in installation) with(env ...string) installation {
	in.env = slices.Concat(in.env, env)
	return in
}

func (in installation) withPolicy(text string) installation {
	path := filepath.Join(in.t.TempDir(), "policy.yaml")
	check(in.t, os.WriteFile(path, []byte(text), 0o600))
	return in.with("MCP_POLICY_FILE=" + path)
}

func (in installation) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(*checkout, "bin", program), args...)
	cmd.Env = in.env
	return cmd
}

func (in installation) run(program string, args ...string) string {
	in.t.Helper()
	var stderr bytes.Buffer
	cmd := in.command(in.t.Context(), program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		in.t.Fatalf("%s %.200q: %v\n%s%s", program, args, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

var listening = regexp.MustCompile(`"msg":"listening".*?(127\.0\.0\.1:\d+)`)

// serve starts a server, and returns its URL and a function that stops it.
func (in installation) serve(program string, args ...string) (url string, stop func(os.Signal)) {
	var log rig.Buffer
	cmd := in.command(in.t.Context(), program, args...)
	cmd.Stderr = &log
	check(in.t, cmd.Start())
	stop = func(signal os.Signal) { _, _ = cmd.Process.Signal(signal), cmd.Wait() } // it may have stopped already
	in.t.Cleanup(func() { stop(syscall.SIGKILL) })
	rig.Eventually(in.t, program+" listens", func() bool { return listening.MatchString(log.String()) })
	return "http://" + listening.FindStringSubmatch(log.String())[1], stop
}

func recordMCP(t *testing.T) {
	in := install(t)
	url, _ := in.serve(gatewayProgram, "--transport", "http")
	client := rig.Client{T: t, URL: url + "/mcp", Token: in.services.JWTSecret + "-agent"}
	released := listAll(t, client)
	writeFixture(t, "catalog.json", indented(t, released))

	// An unknown argument keeps the call from running, and the error lists every fault.
	for _, tool := range released.Tools {
		for _, arguments := range extremeArguments(tool) {
			arguments["unknown"] = true
			client.Call(tool.Name, string(encode(t, arguments))).Want("error.fields.*.field", "unknown")
		}
	}

	var exchanges []exchange
	for line := range strings.Lines(string(rig.Must(os.ReadFile("testdata/requests.txt"))(t))) {
		method, params, _ := strings.Cut(line, " ")
		exchanges = append(exchanges, send(t, client, method, json.RawMessage(params)))
	}
	writeFixture(t, "exchanges.json", oneEachLine(t, exchanges))
}

func recordVerdicts(t *testing.T) {
	in := install(t).with("MCP_POLICY_FILE=" + policyFile)
	decidingLine := regexp.MustCompile(`policy\.yaml:(\d+)`)
	var verdicts []verdict
	for _, caller := range []policy.Caller{
		{ID: "stdio", Role: policy.Agent}, {ID: "token:ci-bot", Role: policy.Agent}, {ID: "oidc:carol", Role: policy.Agent}, {ID: "token:viewer", Role: policy.Reader},
	} {
		for _, call := range [][]string{
			{"extract_backup_file", "repo_name=acme/cli", "file_path=README.md"},
			{"extract_backup_file", "repo_name=acme/cli", "file_path=app/.env"},
			{"extract_backup_file", "repo_name=acme/cli", "file_path=./deploy/keys/a"},
			{"extract_backup_file", "repo_name=ACME__secret-plans", "file_path=a"},
			{"extract_backup_file", "repo_name=anyone/vault", "file_path=a"},
			{"inspect_archive_contents", "repo_name=cli"},
			{"inspect_archive_contents", "repo_name=acme/cli", "prefix=deploy/"},
			{"inspect_archive_contents", "repo_name=acme/cli", "prefix=src/"},
			{"trigger_backup_run", "context=nightly"},
			{"trigger_backup_run", "target_repo=acme/cli"},
			{"trigger_backup_run", "target_repo=acme/cli", "context=nightly"},
			{"send_backup_report", "subject=a", "content_markdown=b", "context=drill 7"},
			{"record_backup_fix", "title=a", "description=b", "author=c"},
			{"search_backup_knowledge", "query=a"},
			{"search_backup_knowledge", "query=a", "source_types=investigation"},
			{"get_execution_logs", "level=ERROR"},
			{"get_execution_logs", "level=info"},
			{"get_backup_run_details", "run_id=7"},
			{"get_backup_run_details", "run_id=70"},
		} {
			out := in.run(gatewayProgram, append([]string{"policy", "explain", "--caller", caller.ID, "--role", string(caller.Role)}, call...)...)
			decision, _, _ := strings.Cut(out, ":")
			v := verdict{Caller: caller, Tool: call[0], Arguments: map[string]string{}, Decision: policy.Decision(decision)}
			for _, argument := range call[1:] {
				name, value, _ := strings.Cut(argument, "=")
				v.Arguments[name] = value
			}
			if match := decidingLine.FindStringSubmatch(out); match != nil {
				v.Line = rig.Must(strconv.Atoi(match[1]))(t)
			}
			verdicts = append(verdicts, v)
		}
	}
	writeFixture(t, "verdicts.json", oneEachLine(t, verdicts))
}

func recordRunQueue(t *testing.T) {
	dir := t.TempDir()
	in := install(t).withPolicy("{version: 1, rules: [{decision: allow}]}")
	in = in.with("SIDECAR_STATE_DIR="+dir, "SIDECAR_PORT=0", "BACKUP_ARCHIVE_PATH="+in.services.ArchiveDir)
	url, _ := in.serve(sidecarProgram)
	in = in.with("SIDECAR_URL=" + url)

	in.run(gatewayProgram, "call", "trigger_backup_run", "target_repo=acme/cli")
	in.run(sidecarProgram, "claim")
	in.run(gatewayProgram, "call", "trigger_backup_run", "target_repo=acme/cli", `reason=Renewed the <key> & "token" für CI`)
	in.run(gatewayProgram, "call", "trigger_backup_run")
	const name = "run-requests.json"
	queue := txtar.File{Name: name, Data: rig.Must(os.ReadFile(filepath.Join(dir, name)))(t)}
	writeFixture(t, "run-queue.txtar", txtar.Format(&txtar.Archive{Comment: []byte(in.run(sidecarProgram, "claim")), Files: []txtar.File{queue}}))
}
