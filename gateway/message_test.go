package gateway_test

import (
	"net/http"
	"strings"
	"testing"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

func TestNoEchoCarriesASecretOut(t *testing.T) {
	r := rig.New(t, rig.Options{})
	c, secret := r.Client(r.Token), demo.SampleToken()
	r.Backend.Inject(func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
		http.Error(w, `{"error":"bad header `+req.Header.Get("X-Internal-Secret")+`"}`, http.StatusBadRequest)
	})
	for _, call := range [][2]string{
		{secret, "{}"},
		{"completion/complete", `{"ref":` + rig.With("", "type", secret) + `}`},
		{"tools/call", rig.ToolCall(secret, "")},
		{"tools/call", rig.ToolCall("list_backup_runs", "")},
		{"tools/call", rig.ToolCall("list_backup_runs", rig.With("", secret, secret))},
		{"tools/call", rig.ToolCall("trigger_backup_run", rig.With(rig.With("", "reason", secret), "context", secret))},
		{"tools/call", rig.ToolCall("get_recent_activity", "")},
		{"resources/read", rig.With("", "uri", "backup://"+secret)},
		{"resources/read", rig.With("", "uri", "backup://runs/"+secret)},
		{"resources/read", `{"uri":"backup://runs/latest"}`},
		{"prompts/get", rig.With("", "name", secret)},
		{"prompts/get", `{"name":"audit-backup-health"}`},
	} {
		c.RPC(call[0], call[1], "X-Request-Id", secret).Lacks(secret, r.InternalSecret)
	}
	modern(c, "tools/call", "another", rig.ToolCall(secret, ""), "{}").Says("error.message", "mismatch").Lacks(secret)
	unknown := rig.Message(1, secret, "{}")
	rig.Parse(t, c.Post("["+rig.Message(2, "tools/list", "{}")+","+unknown+"]").Body).Want("*.id", "2,1").Lacks(secret)
	for _, body := range []string{ping, "[" + ping + "]"} {
		if got := string(c.Post(body, "Mcp-Protocol-Version", secret).Body); !strings.Contains(got, "version: [REDACTED:github-token]") {
			t.Errorf("%s got %q, want the version refused and redacted", body, got)
		}
	}
	// An id is the client's own, whatever it looks like.
	const id = "token=0123456789abcdef"
	var stdout rig.Buffer
	if err := r.Gateway.ServeStdio(t.Context(), strings.NewReader(strings.Replace(unknown, "1", `"`+id+`"`, 1)), &stdout); err != nil {
		t.Error(err)
	}
	rig.Parse(t, []byte(stdout.String())).Want("id", id, "error.code", "-32601").Lacks(secret)
	if log := r.Log.String(); strings.Contains(log, secret) || strings.Contains(log, r.InternalSecret) {
		t.Errorf("a secret is in the log:\n%s", log)
	}
}

func TestCallThatReachesNoToolIsAudited(t *testing.T) {
	r := rig.New(t, rig.Options{})
	r.Client(r.Token).RPC("tools/call", rig.ToolCall("made_up", ""))
	r.Client(r.Token).RPC("tools/call", `{"name":5}`)
	r.Call("made_up", "").Fails("not_found")
	r.Call("get_recent_activity", "").Want("activity.*.outcome", "not_found,invalid_argument,not_found")
}
