package tools_test

import (
	"slices"
	"strings"
	"testing"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

const allowWrites = `{version: 1, rules: [{tools: [trigger_backup_run, record_backup_fix, send_backup_report], decision: allow}]}`

func TestTriggerQueuesOncePerTarget(t *testing.T) {
	r := rig.New(t, rig.Options{Policy: allowWrites})
	first := r.Call("trigger_backup_run", `{"target_repo":"ACME/API","reason":"token renewed"}`).
		Want("executed", "true", "status", "pending", "target_repo", "acme/api", "requested_by", "mcp", "reason", "token renewed", "already_queued", "false").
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
