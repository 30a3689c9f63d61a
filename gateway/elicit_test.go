package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
)

// modern makes a request of revision 2026-07-28. Params is a JSON object with members.
func modern(c rig.Client, method, name, params, capabilities string) rig.Doc {
	c.T.Helper()
	meta := `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientInfo":{"name":"test","version":"1"},"io.modelcontextprotocol/clientCapabilities":` + capabilities + "}}"
	return c.RPC(method, strings.TrimSuffix(params, "}")+meta, "Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", method, "Mcp-Name", name)
}

const (
	forms    = `{"elicitation":{}}`
	yes      = `{"action":"accept","content":{"confirm":true}}`
	declined = `{"action":"decline"}`
)

// answered calls the fix tool with an answer to its question.
func answered(r *rig.Rig, arguments, requestState, answer string) rig.Doc {
	params := fmt.Sprintf(`{"name":%q,"arguments":%s,"requestState":%q,"inputResponses":{"consent":%s}}`, fixTool, arguments, requestState, answer)
	return modern(r.Client(r.Token), "tools/call", fixTool, params, forms)
}

func question(r *rig.Rig) string {
	return modern(r.Client(r.Token), "tools/call", fixTool, rig.ToolCall(fixTool, aFix), forms).
		Want("result.resultType", "input_required", "result.inputRequests.consent.params.requestedSchema.required.0", "confirm").
		Says("result.inputRequests.consent.params.message", "Renew the token").
		Get("result.requestState")
}

const text = "result.content.0.text"

func TestConfirmByQuestion(t *testing.T) {
	r := rig.New(t, rig.Options{Policy: rule(fixTool, "confirm")})
	for _, no := range []string{declined, `{"action":"accept"}`, `{"action":"accept","content":{"confirm":false}}`} {
		answered(r, aFix, question(r), no).Inner(text).Fails("approval_denied")
	}
	asked := question(r)
	answered(r, aFix, "", yes).Want("result.resultType", "input_required")
	answered(r, aFix, "forged", yes).Inner(text).Fails("approval_invalid")
	answered(r, strings.Replace(aFix, "ops", "opz", 1), asked, yes).Inner(text).Fails("approval_invalid")
	r.Call(fixTool, rig.With(aFix, "approval_token", asked)).Fails("approval_invalid")
	wantFixes(t, r, 0)

	answered(r, aFix, asked, yes).Inner(text).Want("executed", "true")
	answered(r, aFix, asked, yes).Inner(text).Want("replayed", "true")
	wantFixes(t, r, 1)
}

func TestDismissedQuestionIsAskedAgain(t *testing.T) {
	r := rig.New(t, rig.Options{Policy: rule(fixTool, "confirm")})
	asked := question(r)
	answered(r, aFix, asked, `{"action":"cancel"}`).Lacks(asked).Absent("result.isError").
		Inner(text).AnswerOf(fixTool).Want("executed", "false", "status", "dismissed").Absent("approval")
	wantFixes(t, r, 0)
	r.Call("get_recent_activity", "").Want("activity.0.outcome", "dismissed")

	answered(r, aFix, question(r), yes).Inner(text).Want("executed", "true")
	wantFixes(t, r, 1)
}

func TestEarlierYesDoesNotAnswerALaterQuestion(t *testing.T) {
	r := rig.New(t, rig.Options{Policy: rule(fixTool, "confirm")})
	fix := strings.Replace(aFix, "{", `{"affected_run_id":45,`, 1)
	ask := func() string {
		return modern(r.Client(r.Token), "tools/call", fixTool, rig.ToolCall(fixTool, fix), forms).Get("result.requestState")
	}
	// The check of the run fails, so a confirmed write never leaves.
	refuse := func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadRequest) }

	asked := ask()
	r.Backend.Inject(refuse)
	answered(r, fix, asked, yes).Inner(text).Fails("upstream_rejected", "can still be used")
	r.Backend.Inject(nil)
	answered(r, fix, ask(), `"no answer"`).Want("result.resultType", "input_required")
	answered(r, fix, ask(), declined).Inner(text).Fails("approval_denied")
	answered(r, fix, asked, yes).Inner(text).Fails("approval_denied")

	// The same, if the no comes while the yes is being acted on.
	asked = ask()
	no := make(chan rig.Doc)
	r.Backend.Inject(func(w http.ResponseWriter, req *http.Request, service http.Handler) {
		r.Backend.Inject(nil)
		go func() { no <- answered(r, fix, asked, declined) }()
		time.Sleep(100 * time.Millisecond) // for the no to find it running
		refuse(w, req, service)
	})
	answered(r, fix, asked, yes).Inner(text).Fails("upstream_rejected")
	(<-no).Inner(text).Fails("approval_denied")
	wantFixes(t, r, 0)
}

func TestClientThatCannotBeAskedGetsAToken(t *testing.T) {
	r := rig.New(t, rig.Options{Policy: rule(fixTool, "confirm")})
	c := r.Client(r.Token)
	for _, capabilities := range []string{`{}`, `{"elicitation":{"url":{}}}`} {
		modern(c, "tools/call", fixTool, rig.ToolCall(fixTool, aFix), capabilities).Inner(text).Want("approval.mode", "confirm")
	}
	c.RPC("initialize", `{"protocolVersion":"2025-11-25","capabilities":`+forms+`,"clientInfo":{"name":"test","version":"1"}}`)
	token := c.Call(fixTool, aFix).Want("approval.mode", "confirm").Get("approval.token")
	wantFixes(t, r, 0)
	c.Call(fixTool, rig.With(aFix, "approval_token", token)).Want("executed", "true")
}

func TestSayingYesApprovesNothing(t *testing.T) {
	r := rig.New(t, rig.Options{})
	token := answered(r, aFix, "", yes).Inner(text).Want("approval.mode", "approve").Get("approval.token")
	answered(r, aFix, token, yes).Inner(text).Fails("approval_invalid")
	answered(r, rig.With(aFix, "approval_token", token), "", yes).Inner(text).Want("executed", "false")
	wantFixes(t, r, 0)
}
