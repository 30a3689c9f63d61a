package gateway_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github-backup-mcp/gateway"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/upstream/demo"
)

const (
	fixTool = "record_backup_fix"
	aFix    = `{"title":"Renew the token","description":"It had expired.","author":"ops"}`
)

var approver = policy.Caller{ID: "cli:operator", Role: policy.Approver}

func rule(tool, decision string) string {
	return fmt.Sprintf("{version: 1, rules: [{tools: [%s], decision: %s}]}", tool, decision)
}

// approved asks for a call, has it approved, and returns the arguments that run it.
func approved(t *testing.T, r *rig.Rig, name, arguments string) string {
	t.Helper()
	asked := r.Call(name, arguments).Want("status", "approval_required", "executed", "false")
	rig.Must(r.State.Decide(t.Context(), asked.Get("approval.id"), approver, true, ""))(t)
	return rig.With(arguments, "approval_token", asked.Get("approval.token"))
}

// wantFixes counts the fixes that have reached the Observatory since it was last asked.
func wantFixes(t *testing.T, r *rig.Rig, want int) {
	t.Helper()
	if got := strings.Count(strings.Join(r.Observatory.Requests(), "\n"), "POST /backup-fixes"); got != want {
		t.Errorf("%d writes arrived, want %d", got, want)
	}
}

func TestAgentCannotApproveItself(t *testing.T) {
	r := rig.New(t, rig.Options{})
	asked := r.Call(fixTool, aFix).Want("approval.mode", "approve").Says("message", "Nothing has been done")
	id := asked.Get("approval.id")
	asked.Want("approval.url", r.URL+"/approvals/"+id)
	r.Call(fixTool, aFix).Want("approval.id", id, "approval.token", asked.Get("approval.token"))
	r.Call(fixTool, rig.With(aFix, "approval_token", asked.Get("approval.token"))).Want("status", "approval_required", "approval.id", id)
	r.CallAs(approver, fixTool, aFix).Fails("forbidden")
	wantFixes(t, r, 0)
}

func TestApprovalIsBoundToTheCall(t *testing.T) {
	r := rig.New(t, rig.Options{})
	arguments := approved(t, r, fixTool, aFix)
	token := rig.Parse(t, []byte(arguments)).Get("approval_token")
	_, other := r.Mint("other", policy.Agent)

	r.CallAs(other, fixTool, arguments).Fails("approval_invalid")
	r.Call(fixTool, strings.Replace(arguments, "expired.", "expired!", 1)).Fails("approval_invalid")
	r.Call(fixTool, rig.With(arguments, "context", "another job")).Fails("approval_invalid")
	r.Call(fixTool, rig.With(aFix, "approval_token", token[:len(token)-1]+"0")).Fails("approval_invalid")
	r.Call("trigger_backup_run", rig.With("", "approval_token", token)).Fails("approval_invalid")
	wantFixes(t, r, 0)

	done := r.Call(fixTool, arguments).Want("executed", "true").Absent("replayed")
	r.Call(fixTool, arguments).Want("executed", "true", "replayed", "true", "id", done.Get("id"))
	wantFixes(t, r, 1)
}

func TestDeniedAndExpired(t *testing.T) {
	r := rig.New(t, rig.Options{})
	asked := r.Call(fixTool, aFix)
	rig.Must(r.State.Decide(t.Context(), asked.Get("approval.id"), approver, false, "wrong run"))(t)
	r.Call(fixTool, rig.With(aFix, "approval_token", asked.Get("approval.token"))).Fails("approval_denied", "wrong run", approver.ID)
	wantFixes(t, r, 0)

	r = rig.New(t, rig.Options{Policy: rule(fixTool, "confirm"), Gateway: func(c *gateway.Config) { c.ApprovalTTL = time.Millisecond }})
	asked = r.Call(fixTool, aFix)
	time.Sleep(2 * time.Millisecond)
	r.Call(fixTool, rig.With(aFix, "approval_token", asked.Get("approval.token"))).Fails("approval_expired")
	wantFixes(t, r, 0)
}

func TestPolicyIsAskedAgainWhenTheCallRuns(t *testing.T) {
	r := rig.New(t, rig.Options{Policy: rule(fixTool, "confirm")})
	confirmed := rig.With(aFix, "approval_token", r.Call(fixTool, aFix).Want("approval.mode", "confirm").Get("approval.token"))
	rig.Must(r.Gateway.LoadPolicy("p", rule(fixTool, "approve")))(t)
	r.Call(fixTool, confirmed).Fails("approval_invalid", "approver")

	arguments := approved(t, r, fixTool, aFix)
	rig.Must(r.Gateway.LoadPolicy("p", rule(fixTool, "deny")))(t)
	r.Call(fixTool, arguments).Fails("forbidden")
	wantFixes(t, r, 0)

	rig.Must(r.Gateway.LoadPolicy("p", rule(fixTool, "allow")))(t)
	r.Call(fixTool, arguments).Want("executed", "true")
	r.Call(fixTool, arguments).Want("replayed", "true")
	wantFixes(t, r, 1)

	rig.Must(r.Gateway.LoadPolicy("p", rule(fixTool, "deny")))(t)
	r.Call(fixTool, arguments).Fails("forbidden", "an earlier one").Lacks("Nothing was done")
}

func TestConcurrentUsesWriteOnce(t *testing.T) {
	r := rig.New(t, rig.Options{})
	arguments := approved(t, r, fixTool, aFix)
	var uses sync.WaitGroup
	replays := make([]string, 32)
	for i := range replays {
		uses.Go(func() {
			replays[i] = r.Client(r.Token).Call(fixTool, arguments).Want("executed", "true").Get("replayed")
		})
	}
	uses.Wait()
	if got := strings.Count(strings.Join(replays, ""), "true"); got != 31 {
		t.Errorf("%d answers were replays, want 31", got)
	}
	wantFixes(t, r, 1)
}

func TestLostAnswerIsNeverSentAgain(t *testing.T) {
	r := rig.New(t, rig.Options{})
	arguments := approved(t, r, fixTool, aFix)
	r.Observatory.Inject(func(_ http.ResponseWriter, req *http.Request, service http.Handler) {
		service.ServeHTTP(httptest.NewRecorder(), req)
		panic(http.ErrAbortHandler)
	})
	r.Call(fixTool, arguments).Fails("outcome_unknown", "recent_fixes")
	r.Observatory.Inject(nil)
	r.Call(fixTool, arguments).Fails("outcome_unknown")
	wantFixes(t, r, 1)
}

func TestApprovalOutlivesAWriteThatWasNeverSent(t *testing.T) {
	r := rig.New(t, rig.Options{})
	arguments := approved(t, r, fixTool, strings.Replace(aFix, "{", `{"affected_run_id":45,`, 1))
	r.SetDatabaseDown(true) // so the run cannot be checked
	r.Call(fixTool, arguments).Fails("upstream_unavailable", "can still be used")
	r.SetDatabaseDown(false)
	r.Call(fixTool, arguments).Want("executed", "true").Absent("replayed")
	wantFixes(t, r, 1)

	arguments = approved(t, r, fixTool, aFix)
	r.Observatory.Close()
	r.Call(fixTool, arguments).Fails("upstream_unavailable", "can still be used")
}

func TestWriteIsAuditedBeforeItIsSent(t *testing.T) {
	r := rig.New(t, rig.Options{})
	arguments := approved(t, r, fixTool, rig.With(`{"title":"t","author":"a","context":"nightly"}`, "description", demo.SampleToken()))
	r.Observatory.Inject(func(w http.ResponseWriter, req *http.Request, service http.Handler) {
		page, err := r.State.Activity(req.Context(), "", "", 1)
		entries, _ := json.Marshal(page.Entries)
		rig.Parse(t, rig.Must(entries, err)(t)).Want("0.outcome", "started", "0.approved_by", approver.ID, "0.context", "nightly",
			"0.arguments.description", "[REDACTED:github-token]", "0.request_id", req.Header.Get("X-Request-Id"))
		service.ServeHTTP(w, req)
	})
	r.Call(fixTool, arguments).Want("executed", "true")
	wantFixes(t, r, 1)
}

func TestNoAuditNoWrite(t *testing.T) {
	r := rig.New(t, rig.Options{Policy: rule(fixTool, "allow"), Gateway: func(c *gateway.Config) {
		c.State = rig.Must(state.Open(state.Config{Dir: os.DevNull + "/state"}))(t)
		t.Cleanup(func() { c.State.Close() })
	}})
	r.Call(fixTool, aFix).Fails("internal", "did nothing")
	r.Call("list_backup_runs", "").Absent("error")
	wantFixes(t, r, 0)
}

func TestPreviewShowsAllThatWillBeSent(t *testing.T) {
	r := rig.New(t, rig.Options{})
	r.Call("trigger_backup_run", `{"reason":"safe\u202egnp.exe\u200b"}`).Says("approval.preview", "ALL repositories", "safe⟨U+202E⟩gnp.exe⟨U+200B⟩")
	long := strings.Repeat("word ", 1500)
	r.Call("send_backup_report", rig.With(`{"subject":"s"}`, "content_markdown", long+"end\nSubject: forged")).Says("approval.preview", long+"end\n│ Subject: forged")

	// Escaping makes this look like a secret. It is mailed, so it is shown.
	id := r.Call("send_backup_report", `{"subject":"s","content_markdown":"password: <and more that is sent>"}`).Get("approval.id")
	if a := rig.Must(r.State.Approval(t.Context(), id))(t); !strings.Contains(a.Preview, "and more that is sent") {
		t.Errorf("the approver sees %q, want all of the text", a.Preview)
	}

	// A text too long for the agent's result is still whole for the approver.
	long = strings.Repeat("word ", 19000) + "end"
	asked := r.Call("send_backup_report", rig.With(`{"subject":"s"}`, "content_markdown", long)).Want("complete", "false")
	if a := rig.Must(r.State.Approval(t.Context(), asked.Get("approval.id")))(t); !strings.HasSuffix(a.Preview, long) {
		t.Errorf("the stored preview has %d bytes, want all %d of the text", len(a.Preview), len(long))
	}
}

func TestPendingApprovalsAreCapped(t *testing.T) {
	r := rig.New(t, rig.Options{})
	for i := range state.MaxPending {
		r.Call(fixTool, rig.With(aFix, "context", fmt.Sprint(i))).Want("status", "approval_required")
	}
	r.Call(fixTool, aFix).Fails("rate_limited")
}

func TestOneConsentCoversEveryPageOfAFile(t *testing.T) {
	r := rig.New(t, rig.Options{Policy: rule("extract_backup_file", "approve")})
	arguments := approved(t, r, "extract_backup_file", `{"repo_name":"acme/docs","file_path":"README.md"}`)
	r.Call("extract_backup_file", arguments).Says("content", "docs")
	r.Call("extract_backup_file", arguments).Says("content", "docs")
	r.Call("extract_backup_file", strings.Replace(arguments, "README.md", ".gitignore", 1)).Fails("approval_invalid")
}

func TestWebhookGetsTheLinkAndNoToken(t *testing.T) {
	notices := make(chan []byte, 2)
	chat := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		notices <- body
		w.WriteHeader(http.StatusInternalServerError)
	}))
	t.Cleanup(chat.Close)
	r := rig.New(t, rig.Options{Gateway: func(c *gateway.Config) { c.WebhookURL, c.PublicURL = chat.URL, "https://mcp.example.com/backup" }})
	asked := r.Client(r.Token).Call(fixTool, aFix).Want("status", "approval_required")
	rig.Parse(t, <-notices).Says("text", "https://mcp.example.com/backup/approvals/"+asked.Get("approval.id")).Lacks(asked.Get("approval.token"))
	rig.Eventually(t, "the failure is logged", func() bool { return strings.Contains(r.Log.String(), "was not notified") })

	r.Call("trigger_backup_run", "") // as the command does, which then exits
	if len(notices) != 1 {
		t.Error("Call returned before its notice was sent")
	}
}

func TestActivityIsOnesOwn(t *testing.T) {
	r := rig.New(t, rig.Options{})
	_, reader := r.Mint("dashboard", policy.Reader)
	id := r.Call(fixTool, rig.With(aFix, "context", "nightly")).Get("approval.id")
	r.Call("list_backup_runs", `{"limit":"x"}`)
	r.CallAs(reader, fixTool, aFix).Fails("forbidden")

	r.Call("get_recent_activity", "").Want("activity.*.outcome", "invalid_argument,approval_required", "activity.1.context", "nightly", "pending_approvals.*.id", id).Lacks(state.ApprovalPrefix)
	r.CallAs(reader, "get_recent_activity", "").Want("activity.*.decision", "deny", "pending_approvals", "[]")
	if callers := r.CallAs(approver, "get_recent_activity", "").All("activity.*.caller"); !slices.Contains(callers, "env") || !slices.Contains(callers, reader.ID) {
		t.Errorf("an approver sees %v, want everyone", callers)
	}
}
