package e2e

import (
	"crypto/rand"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

func TestCommands(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.file("good.yaml", "version: 1\nrules:\n  - callers: [\"token:ci\"]\n    tools: [trigger_backup_run]\n    args: {target_repo: acme/*}\n    decision: allow\n")
	h.file("bad.yaml", "version: 1\nrules:\n  - tools: [trigger_run]\n    decision: allow\n")
	h.file("prefix.yaml", "version: 1\nrules:\n  - {tools: [inspect_archive_contents], args: {prefix: keys/*}, decision: deny}\n")
	for _, c := range []struct {
		line   string // settings, then arguments
		status int
		says   []string
	}{
		{"version", 0, []string{"github-backup-mcp dev"}},
		{"--help", 0, []string{"demo", "BACKEND_URL"}},
		{"token mint -h", 0, []string{"--label"}},
		{"frobnicate", 2, []string{`no command "frobnicate"`, "--help"}},
		{"--port 1 demo", 2, []string{"a command comes first"}},
		{"health --port 1", 1, []string{"refused"}},

		{"call --demo list_backup_runs limit=1", 0, []string{"ID  STATUS", "45  failed", "sample data", "cursor="}},
		{"call get_backup_run_details run_id=45 --demo", 0, []string{"  - id: 249\n", "[REDACTED:github-token]"}},
		{"call --demo get_backup_run_details run_id=x limit=1", 1, []string{"invalid_argument", "run_id", "limit"}},
		{"call --demo --json get_backup_run_details run_id=999", 1, []string{`{"error":{"code":"not_found"`}},
		{"call --demo list_backup_runs 5", 2, []string{"name=value"}},
		{"call --demo nothing", 1, []string{"list_backup_runs"}},
		{"call --demo trigger_backup_run", 0, []string{"Nothing has been done", "ALL repositories", "approval_token="}},
		{"call --demo audit_backup_coverage", 0, []string{"AT RISK", "globex/partner-portal: never_backed_up", "Next: "}},
		{"call --demo audit_backup_coverage --fail-on-risk --json", 3, []string{`"verdict":"at_risk"`}},
		{"call --demo list_backup_runs --fail-on-risk", 2, []string{"audit_backup_coverage"}},

		{"policy check good.yaml", 0, []string{"1 rule", "token:ci"}},
		{"policy check bad.yaml", 1, []string{"bad.yaml:3", "trigger_run"}},
		{"MCP_POLICY_FILE=bad.yaml", 1, []string{"bad.yaml:3"}},
		{"MCP_POLICY_FILE=good.yaml policy explain trigger_backup_run --caller token:ci target_repo=ACME/api", 0, []string{"allow: ", "good.yaml:3"}},
		{"MCP_POLICY_FILE=good.yaml policy explain trigger_backup_run --caller token:ci", 0, []string{"approve: "}},
		{"MCP_POLICY_FILE=prefix.yaml policy explain inspect_archive_contents repo_name=a/b prefix=ke", 0, []string{"deny: "}},
		{"policy explain trigger_backup_run --caller stdio", 0, []string{"confirm: "}},
		{"policy explain trigger_backup_run --caller oidc:x --role reader", 0, []string{"deny: "}},

		{"MCP_READ_ONLY=maybe MCP_CACHE_TTL=5 BACKEND_URL=localhost:8080", 1, []string{"MCP_READ_ONLY", "MCP_CACHE_TTL", "BACKEND_URL"}},
		{"MCP_PORT=x --port 99999 --transport grpc", 1, []string{`--port: "99999"`, "--transport", "stdio, http or sse"}},
		{"UPSTREAM_SIGNING_KEY=short", 1, []string{"UPSTREAM_SIGNING_KEY", "32"}},
		{"INTERNAL_SECRET_FILE=misplaced", 1, []string{"INTERNAL_SECRET_FILE: the file that it names cannot be read: no such file"}},
		{"MCP_REDIS_URL=localhost", 1, []string{"MCP_REDIS_URL"}},
		{"MCP_OIDC_ISSUER=https://id.example.com", 1, []string{"MCP_OIDC_AUDIENCE"}},
		{"UPSTREAM_CA_FILE=good.yaml", 1, []string{"no certificate"}},
		{"PORT=x SERVER_PORT=x DATABASE_URL=postgres://db/x BACKUP_ARCHIVE_PATH=/x", 0, []string{"Set BACKEND_URL instead", "set SIDECAR_URL instead", "unsigned"}},
		{"BACKEND_URL=http://backend.invalid INTERNAL_SECRET=12345678", 0, []string{"BACKEND_URL is plain HTTP"}},
	} {
		args, on := strings.Fields(c.line), h
		for len(args) > 0 && strings.Contains(args[0], "=") {
			args, on = args[1:], on.with(args[0])
		}
		stdout, stderr := on.run(c.status, args...)
		t.Log(c.line)
		wantIn(t, stdout+stderr, c.says...)
		wantNotIn(t, stdout+stderr, demo.SampleToken(), "misplaced")
	}
}

func TestCronAuditReadsALongHistory(t *testing.T) {
	t.Parallel()
	h := newHost(t, rig.NewServices(t, demo.Generate(time.Now(), 4000, 162, 1), demo.Options{}).Env()...)
	once, _ := h.run(0, "call", "audit_backup_coverage")
	wantIn(t, once, "NOT COMPLETE")
	whole, _ := h.run(3, "call", "audit_backup_coverage", "--fail-on-risk") // no archive is there
	wantNotIn(t, whole, "NOT COMPLETE")
}

func TestConfiguredSecretsAreRedacted(t *testing.T) {
	t.Parallel()
	services := rig.NewServices(t, nil, demo.Options{})
	smtp, database, filed, custom := rand.Text(), rand.Text()+"@/", rand.Text(), "acme-"+rand.Text()
	services.Update(func(h *demo.History) {
		h.Logs[len(h.Logs)-1].Message = strings.Join([]string{"saw", smtp, database, filed, custom, services.JWTSecret}, " ")
	})
	h := newHost(t, services.Env()...)
	stdout, _ := h.with(
		"SMTP_PASSWORD="+smtp, "DATABASE_URL=postgresql+asyncpg://app:"+url.QueryEscape(database)+"@db/app",
		"INTERNAL_SECRET=", "INTERNAL_SECRET_FILE="+h.file("secret", "\ufeff"+filed+"\r\n"),
		"MCP_REDACT_PATTERNS_FILE="+h.file("patterns", "# ours\r\nacme-[A-Z2-7]{26}\r\n"),
	).run(0, "call", "get_execution_logs", "limit=1", "--json")
	if got := rig.Parse(t, []byte(stdout)).Get("logs.0.message"); strings.Count(got, " [REDACTED:") != 5 || !strings.HasSuffix(got, "]") {
		t.Errorf("message = %q, want five markers", got)
	}
}

func TestPrivateCAAndPathPrefix(t *testing.T) {
	t.Parallel()
	services := rig.NewServices(t, nil, demo.Options{})
	backend := httptest.NewTLSServer(http.StripPrefix("/backup", services.System.Backend()))
	defer backend.Close()
	h := newHost(t, "BACKEND_URL="+backend.URL+"/backup/")
	stdout, _ := h.run(1, "doctor")
	wantIn(t, stdout, "certificate")
	ca := h.file("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: backend.Certificate().Raw})))
	h.with("UPSTREAM_CA_FILE="+ca).run(0, "call", "list_backup_runs")
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	services := rig.NewServices(t, nil, demo.Options{})
	h := newHost(t, services.Env()...)
	stdout, _ := h.run(0, "doctor")
	for name := range sampleCalls {
		wantIn(t, stdout, "\nyes   "+name+"\n")
	}
	for _, request := range services.Backend.Requests() {
		if !strings.HasPrefix(request, "GET /api/logs?") && request != "GET /api/internal/health/ready" {
			t.Errorf("%s may close a stale run", request)
		}
	}
	if _, err := os.Stat(filepath.Join(h.home, ".config")); err == nil {
		t.Error("doctor wrote state")
	}

	wrong := rand.Text() + rand.Text()
	june := rig.NewServices(t, nil, demo.Options{June: true})
	for _, c := range []struct {
		env    []string
		status int
		says   []string
	}{
		{[]string{"JWT_SECRET=" + wrong}, 1, []string{"FAIL  Observatory", "JWT_SECRET", "no    record_backup_fix"}},
		{[]string{"INTERNAL_SECRET=" + wrong}, 0, []string{"warn  Backend      refuses INTERNAL_SECRET"}},
		{[]string{"UPSTREAM_SIGNING_KEY=" + wrong}, 1, []string{"FAIL  sidecar", "same UPSTREAM_SIGNING_KEY", "no    extract_backup_file"}},
		{[]string{"BACKEND_URL=" + services.Sidecar.URL + "/x"}, 1, []string{"FAIL  Backend", "no    list_backup_runs"}},
		{[]string{"MCP_TRANSPORT=http", "MCP_AUTH_TOKEN="}, 1, []string{"FAIL  callers"}},
		{[]string{"MCP_STATE_DIR=" + h.file("file", "")}, 1, []string{"FAIL  state"}},
		{[]string{"MCP_MAX_STALE=soon", "LOG_LEVEL=loud"}, 1, []string{"FAIL  settings     MCP_MAX_STALE", "FAIL  settings     LOG_LEVEL"}},
		{[]string{"OBSERVATORY_URL=", "SIDECAR_URL="}, 0, []string{"no    search_backup_knowledge", "set OBSERVATORY_URL", "run github-backup-sidecar"}},
		{june.Env(), 0, []string{"no    send_backup_report", "yes   record_backup_fix", "upgrade"}},
	} {
		stdout, _ := h.with(c.env...).run(c.status, "doctor")
		wantIn(t, stdout, c.says...)
		wantNotIn(t, stdout, wrong)
	}
}
