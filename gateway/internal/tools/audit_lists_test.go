package tools_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

func TestSinceAndMinSeverityChangeOnlyTheList(t *testing.T) {
	t.Parallel()
	r := twoRepositories(t, "", "remove_file web.tar.gz")
	r.Call(auditTool, `{"since":"7 days ago"}`).Want("findings.*.change", "unknown").Says("warnings", "no whole audit is on record from before")
	since := arguments("since", r.Call(auditTool, "").Get("audited_at"))
	r.Call(auditTool, since).Want("verdict", "at_risk", "findings", "[]", "resolved", "[]", "total_findings", "1", "not_listed", "1")
	r.Call(auditTool, `{"min_severity":"HIGH"}`).Want("verdict", "at_risk", "findings", "[]", "not_listed", "1")

	r.Sidecar.Inject(rig.Refuse(http.StatusForbidden))
	r.Call(auditTool, since).Want("verdict", "unknown", "resolved", "[]")
	r.Sidecar.Inject(nil)

	r.Steps("check_out_file web.tar.gz", "delete acme/api", "run")
	r.Call(auditTool, since).Want("findings.*.change", "new", "findings.0.kind", "removed_from_backup", "resolved.*.kind", "archive_missing", "resolved.0.repository", "acme/web")
	r.Call(auditTool, `{"since":"last week"}`).Fails("invalid_argument", "since")
	r.Call(auditTool, arguments("since", inDays(2))).Fails("invalid_argument", "future")
}

func TestAnAuditOfSomeRepositories(t *testing.T) {
	t.Parallel()
	r := twoRepositories(t, "", "create globex/cli", "run", "remove_file web.tar.gz")
	r.Call(auditTool, `{"repository":"ACME/*"}`).Want("verdict", "at_risk", "repositories_checked", "2")
	r.Call(auditTool, `{"repository":"globex/*"}`).Want("verdict", "ok", "findings", "[]").Says("summary", "matching globex/*")
	r.Call(auditTool, `{"repository":"globx/*"}`).Want("verdict", "unknown").Says("checks_skipped", "globx/*")
	r.Call(auditTool, `{"repository":"globex/*","verify_archives":true}`).Want("archives.*.archive", "cli.tar.gz")
}

func verifications(r *rig.Rig) int { return strings.Count(fmt.Sprint(r.Sidecar.Requests()), "/verify") }

func TestVerificationsAreKeptUntilTheFileChanges(t *testing.T) {
	t.Parallel()
	const verify = `{"verify_archives":true}`
	r := twoRepositories(t, "")
	for i, step := range []struct {
		steps []string
		reads int
	}{{nil, 2}, {[]string{"run"}, 0}, {[]string{"commit acme/api", "run"}, 1}} {
		r.Steps(step.steps...)
		r.Call(auditTool, verify).Want("verdict", "ok", "archives.*.outcome", "VALID_UNCOMPROMISED,VALID_UNCOMPROMISED")
		if n := verifications(r); n != step.reads {
			t.Errorf("audit %d read %d archives, want %d", i, n, step.reads)
		}
	}
	r.Call("list_archive_versions", `{"repo_name":"acme/api"}`).Want("versions.0.integrity_status", "VALID_UNCOMPROMISED").Absent("versions.1.integrity_status")

	r.Steps("truncate_file web.tar.gz")
	r.Call(auditTool, verify).Want("findings.0.kind", "archive_corrupt")
	r.Call(auditTool, "").Want("findings.0.kind", "archive_corrupt", "findings.0.severity", "critical")
	r.Steps("check_out_file web.tar.gz")
	r.Call(auditTool, "").Want("verdict", "ok")
}

func TestVerifyingGoesOnInTheNextCall(t *testing.T) {
	t.Parallel()
	const verify = `{"verify_archives":true}`
	r := twoRepositories(t, "")
	var reads atomic.Int32
	r.Sidecar.Inject(func(w http.ResponseWriter, req *http.Request, service http.Handler) {
		if strings.HasSuffix(req.URL.Path, "/verify") && reads.Add(1) == 2 {
			<-req.Context().Done()
			return
		}
		service.ServeHTTP(w, req)
	})
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second) // in place of the tool's four minutes
	defer cancel()
	raw, _ := r.Gateway.Call(ctx, rig.Agent, auditTool, json.RawMessage(verify))
	rig.Parse(t, raw).Want("verdict", "unknown", "complete", "false", "archives_left", "1").Says("warnings", "call again")
	if r.Call(auditTool, verify).Want("verdict", "ok"); reads.Load() != 3 {
		t.Errorf("%d reads, want one more for the archive that was cut off", reads.Load())
	}
}

func TestMissingContentStandsUntilANewArchiveIsVerified(t *testing.T) {
	t.Parallel()
	const api = `{"repo_name":"acme/api"}`
	r := twoRepositories(t, "", "add_lfs_pointer acme/api", "run")
	r.Call("verify_archive_integrity", api).Says("not_included", "LFS")
	r.Steps("force_push acme/api assets/model.bin", "run")
	r.Call(auditTool, "").Want("verdict", "at_risk", "findings.*.kind", "content_incomplete").Says("findings.0.next_step", "verify_archive_integrity")
	r.Call("verify_archive_integrity", api).Lacks("LFS file")
	r.Call(auditTool, "").Want("verdict", "ok")
}

func TestARunExcusesNoDamageFromBeforeIt(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{Worker: &demo.WorkerOptions{Start: time.Now().Add(-2 * time.Minute)}, Steps: []string{"create acme/api acme/web", "run", "remove_file web.tar.gz"}})
	r.Call(auditTool, "").Want("findings.*.severity", "medium")
	r.Steps("run_killed", "remove_file api.tar.gz")
	r.Call(auditTool, "").Want("verdict", "at_risk", "findings.*.severity", "medium,low", "findings.*.repository", "acme/web,acme/api")
}

func TestANameWithASecretIsNotStored(t *testing.T) {
	t.Parallel()
	r := twoRepositories(t, "", "create acme/"+demo.SampleToken(), "run", "truncate_file "+demo.SampleToken()+".tar.gz")
	r.Call(auditTool, `{"verify_archives":true}`).Want("findings.0.kind", "archive_corrupt")
	stored := slices.Collect(rig.Must(r.State.Verifications(t.Context()))(t).All())
	if open := rig.Must(r.State.FindingLog(t.Context()))(t).Open; len(stored) != 2 || len(open) != 0 {
		t.Errorf("%d verifications and %d findings are stored, want only the other two archives'", len(stored), len(open))
	}
}
