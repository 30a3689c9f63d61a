package tools_test

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/demo"
)

const triggerTool = "trigger_backup_run"

const allowWrites = `{version: 1, rules: [{tools: [trigger_backup_run, record_backup_fix, send_backup_report], decision: allow}]}`

func TestTriggerQueuesOncePerTarget(t *testing.T) {
	r := rig.New(t, rig.Options{Policy: allowWrites})
	first := r.Call("trigger_backup_run", `{"target_repo":"ACME/API","reason":"token renewed"}`).
		Want("executed", "true", "status", "pending", "target_repo", "acme/api", "requested_by", "mcp", "caller", "env", "force", "false", "reason", "token renewed", "already_queued", "false").
		Says("warnings", "polled the queue")
	r.Call("trigger_backup_run", `{"target_repo":"acme/api"}`).Want("already_queued", "true", "request_id", first.Get("request_id"))
	r.Call("trigger_backup_run", "").Want("already_queued", "false", "target_repo", "null")
}

func TestFixIsStoredRedactedAndLinked(t *testing.T) {
	for _, june := range []bool{true, false} {
		r := rig.New(t, rig.Options{Policy: allowWrites, Demo: demo.Options{June: june}})
		const fix = `{"title":"Renew the token","author":"ops","commit_hash":"abc123","affected_run_id":45}`
		id := r.Call("record_backup_fix", rig.With(fix, "description", "was "+demo.SampleToken())).Want("status", "RECORDED_IN_DATABASE").Says("warnings", "secret").Get("id")
		r.Call("get_backup_run_details", `{"run_id":45}`).Want("run.fixes.0.id", id, "run.fixes.0.commit_hash", "abc123")
		r.Update(func(h *demo.History) {
			if got := h.Fixes[len(h.Fixes)-1].Description; got != "was [REDACTED:github-token]" {
				t.Errorf("stored %q, want a marker for the token", got)
			}
		})

		r.Observatory.Requests()
		r.Call("record_backup_fix", `{"title":"t","description":"d","author":"a","affected_run_id":999}`).Fails("not_found", "999")
		if got := r.Observatory.Requests(); len(got) > 0 {
			t.Errorf("a fix for no run led to %v", got)
		}
	}
}

func TestReport(t *testing.T) {
	r := rig.New(t, rig.Options{Policy: allowWrites})
	r.Call("send_backup_report", rig.With(`{"subject":"Weekly"}`, "content_markdown", "<img src=x> "+demo.SampleToken())).Want("status", "SENT")
	if got := r.Observatory.Requests(); !slices.Equal(got, []string{"POST /reports/send", "POST /api/tools/execute"}) {
		t.Errorf("requests = %v, want the specified route and then the working one", got)
	}
	r.Call("send_backup_report", `{"subject":"a\r\nBcc: x@example.com","content_markdown":"b"}`).Fails("invalid_argument", "subject")
	r.Call("send_backup_report", `{"subject":"a","content_markdown":"b","recipients":["x@example.com"]}`).Fails("invalid_argument", "recipients")
	r.SetMailFails(true)
	r.Call("send_backup_report", `{"subject":"a","content_markdown":"b"}`).Fails("upstream_rejected", "could not mail")
	if mails := r.Mails(); len(mails) != 1 || mails[0].Recipients != nil || !strings.HasPrefix(mails[0].Markdown, "&lt;img src=x&gt; [REDACTED") {
		t.Errorf("mails = %+v, want one, escaped and redacted, with no recipients of ours", mails)
	}
	rig.New(t, rig.Options{Policy: allowWrites, Demo: demo.Options{June: true}}).
		Call("send_backup_report", `{"subject":"a","content_markdown":"b"}`).Fails("upstream_unsupported", "nothing was sent")
}

func TestForce(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{Worker: new(demo.WorkerOptions)})
	r.Steps("create acme/api acme/docs globex/docs", "run")
	r.Call(triggerTool, `{"force":true}`).Says("approval.preview", "Force: ", "EVERY repository")
	r.Call(triggerTool, `{"force":true,"target_repo":"api"}`).Says("approval.preview", "Force: ", "under every owner")
	r.Call(triggerTool, `{"force":true,"target_repo":"acme/api"}`).Says("approval.preview", "Force: ", "even if it is unchanged", "deletes").Lacks("same file name", "no run has seen")
	r.Call(triggerTool, `{"force":true,"target_repo":"acme/docs"}`).Says("approval.preview", "replace the archive of globex/docs,")
	plain := r.Call(triggerTool, `{"target_repo":"acme/api"}`).Lacks("Force")
	r.Call(triggerTool, `{"target_repo":"acme/api","force":false}`).Want("approval.id", plain.Get("approval.id"))

	// This is the rule that docs/policy.md suggests.
	rig.Must(r.Gateway.LoadPolicy("p", `{version: 1, rules: [{args: {force: true, target_repo: "*/docs"}, decision: approve}, {decision: allow}]}`))(t)
	r.Call(triggerTool, `{"target_repo":"acme/docs","force":true}`).Want("status", "approval_required")
	r.Call(triggerTool, `{"target_repo":"acme/api"}`).Want("force", "false")
	r.Call(triggerTool, `{"target_repo":"acme/api","force":"true"}`).Want("force", "true", "already_queued", "false")
}

// olderSidecar answers as the first release does: it has no store, and refuses the members that came later.
func olderSidecar(w http.ResponseWriter, r *http.Request, service http.Handler) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	switch {
	case strings.HasPrefix(r.URL.Path, "/api/store"), strings.HasPrefix(r.URL.Path, "/api/restore"):
		http.NotFound(w, r)
	case bytes.Contains(body, []byte(`"caller":`)), bytes.Contains(body, []byte(`"force":`)):
		http.Error(w, `{"error":{"code":"invalid_argument","message":"the body must be one JSON object"}}`, http.StatusBadRequest)
	default:
		service.ServeHTTP(w, r)
	}
}

func TestTriggerWithAnOlderSidecar(t *testing.T) {
	t.Parallel()
	const forced = `{"target_repo":"o/a","force":true}`
	r := rig.New(t, rig.Options{History: healthy()})
	r.Sidecar.Inject(olderSidecar)
	r.Call(triggerTool, forced).Fails("upstream_unsupported", "nothing was queued", "upgrade")
	rig.Must(r.Gateway.LoadPolicy("p", allowWrites))(t)
	r.Call(triggerTool, forced).Fails("upstream_unsupported", "nothing was queued", "upgrade")
	r.Call(triggerTool, `{"target_repo":"o/a"}`).Want("request_id", "1", "already_queued", "false").Absent("caller")

	r = rig.New(t, rig.Options{History: healthy(), Policy: allowWrites})
	r.Sidecar.Inject(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/json")
		w.Write([]byte(`{"already_queued":false,"request":{"id":2,"status":"pending","requested_by":"mcp","created_at":"2026-01-01T00:00:00Z"}}`))
	})
	r.Call(triggerTool, forced).Want("force", "false").Says("warnings", "dropped force")
}

func TestARefusedRunRequestIsNotSentAgain(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{History: healthy(), Policy: allowWrites})
	var sent atomic.Int32
	r.Sidecar.Inject(func(w http.ResponseWriter, req *http.Request, sidecar http.Handler) {
		if req.Method == http.MethodPost {
			sent.Add(1)
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		sidecar.ServeHTTP(w, req)
	})
	r.Call(triggerTool, `{}`).Fails("upstream_rejected")
	if n := sent.Load(); n != 1 {
		t.Errorf("the request was sent %d times, want once", n)
	}
}

func TestUnsupportedWriteAsksNobody(t *testing.T) {
	t.Parallel()
	const fix, report = `{"title":"t","description":"d","author":"a"}`, `{"subject":"a","content_markdown":"b"}`
	bare := rig.New(t, rig.Options{History: healthy(), Upstream: func(c *upstream.Config) { c.SidecarURL, c.ObservatoryURL = "", "" }})
	bare.Call(triggerTool, "").Fails("upstream_unsupported", "SIDECAR_URL")
	bare.Call("record_backup_fix", fix).Fails("not_configured", "OBSERVATORY_URL")
	bare.Call("send_backup_report", report).Fails("not_configured", "OBSERVATORY_URL")
	june := rig.New(t, rig.Options{History: healthy(), Demo: demo.Options{June: true}})
	june.Call("send_backup_report", report).Fails("upstream_unsupported", "cannot mail")
	bare.Call("get_recent_activity", "").Want("pending_approvals", "[]")
	june.Call("get_recent_activity", "").Want("pending_approvals", "[]")
	june.Call("record_backup_fix", fix).Want("status", "approval_required")
}

func TestRepositoryThatNoRunHasSeen(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{History: rig.Dataset(t)})
	untilComplete(t, r, diagnoseTool, "")
	for typed, nearest := range map[string]string{
		"acme/biling-service": "acme/billing-service", "acme/billing": "acme/billing-service", "acme/biling": "acme/billing-service",
		"acme/mobile-app": "globex/mobile-app", "monolit": "acme/monolith",
	} {
		warning := "no run has seen " + typed + "; the nearest name is " + nearest
		r.Call("get_execution_logs", rig.With("", "repository", typed)).Want("logs", "[]").Says("warnings", warning)
		r.Call(triggerTool, rig.With("", "target_repo", typed)).Says("warnings", warning).Says("approval.preview", warning)
		r.Call("record_backup_fix", rig.With(`{"title":"t","description":"d","author":"a"}`, "repository", typed)).Says("warnings", warning)
		r.Call("get_repository_history", rig.With("", "repo_name", typed)).Fails("not_found", nearest)
	}
	r.Call("get_execution_logs", `{"repository":"acme/monolith","run_id":20}`).Want("logs", "[]").Absent("warnings")

	// The Backend's failure must not stop a write that does not need it.
	down := rig.New(t, rig.Options{History: healthy(), Policy: allowWrites})
	down.SetDatabaseDown(true)
	down.Call(triggerTool, `{"target_repo":"o/a"}`).Want("executed", "true").Says("warnings", "could not be checked")
}

// A write's approval is found by its arguments, so the same id shows that they were read alike.
func TestPlaceholdersInWritesAreLeftOut(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{History: healthy()})
	for name, c := range map[string]struct{ plain, padded string }{
		triggerTool: {`{}`, `{"target_repo":"null","force":"null","reason":"","toolCallId":"call_1"}`},
		"record_backup_fix": {
			`{"title":"t","description":"d","author":"a"}`,
			`{"title":"t","description":"d","author":"a","repository":"null","affected_run_id":0,"commit_hash":"null"}`,
		},
	} {
		first := r.Call(name, c.plain).Want("status", "approval_required")
		r.Call(name, c.padded).Want("approval.id", first.Get("approval.id"))
	}
}
