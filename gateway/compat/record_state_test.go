//go:build record && redis

package compat

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/tools/txtar"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/policy/state"
)

func recordDirectory(t *testing.T) {
	dir := t.TempDir()
	recording := useRelease(t, "MCP_STATE_DIR="+dir)
	var files []txtar.File
	for _, name := range rig.Must(fs.Glob(os.DirFS(dir), "*/*"))(t) {
		files = append(files, txtar.File{Name: name, Data: rig.Must(fs.ReadFile(os.DirFS(dir), name))(t)})
	}
	recording.save("state-dir.txtar", files)
}

func recordRedis(t *testing.T) {
	url, client := startRedis(t)
	recording, ctx := useRelease(t, "MCP_REDIS_URL="+url), t.Context()
	var files []txtar.File
	for _, key := range slices.Sorted(slices.Values(rig.Must(client.Keys(ctx, "*").Result())(t))) {
		switch {
		case client.TTL(ctx, key).Val() >= 0: // the request budget, which lasts a minute
		case client.Type(ctx, key).Val() == "stream":
			for _, message := range rig.Must(client.XRange(ctx, key, "-", "+").Result())(t) {
				for field, value := range message.Values {
					files = append(files, txtar.File{Name: key + "/" + message.ID + "/" + field, Data: []byte(value.(string))})
				}
			}
		default:
			hash := rig.Must(client.HGetAll(ctx, key).Result())(t)
			for _, field := range slices.Sorted(maps.Keys(hash)) {
				files = append(files, txtar.File{Name: key + "/" + field, Data: []byte(hash[field])})
			}
		}
	}
	recording.save("state-redis.txtar", files)
}

// A storeRecording is the use of one store by the release.
type storeRecording struct {
	installation
	manifest     manifest
	url          string            // of the running gateway
	tokens       map[string]string // by label
	replacements map[string]string // of what was derived from a real secret
}

// useRelease has the release store tokens, a session, an approval in each
// status, and the audit trail of all that.
func useRelease(t *testing.T, storeSetting string) *storeRecording {
	r := &storeRecording{installation: install(t).withPolicy(statePolicy).with(storeSetting), tokens: map[string]string{}, replacements: map[string]string{}}
	r.mint("bot", "agent")
	r.mint("desk", "agent", "--expires", "30d")
	r.mint("alice", "approver")
	r.mint("viewer", "reader")
	r.mint("revoked", "agent")
	r.run(gatewayProgram, "token", "revoke", "revoked")
	delete(r.replacements, sha256Hex(r.tokens["revoked"]))
	r.mint("expired", "agent", "--expires", "10m")

	const fix, report, run = "record_backup_fix", "send_backup_report", "trigger_backup_run"
	aFix := func(title string) string { return fmt.Sprintf(`{"title":%q,"description":"d","author":"a"}`, title) }
	var stop func(os.Signal)
	r.url, stop = r.with("MCP_APPROVAL_TTL=10m").serve(gatewayProgram, "--transport", "http")
	r.ask("bot", fix, aFix("expired"), state.Expired)
	stop(syscall.SIGTERM)

	r.url, stop = r.with("MCP_APPROVAL_TTL=2h").serve(gatewayProgram, "--transport", "http")
	r.signIn("alice")
	r.ask("bot", fix, aFix("pending"), state.Pending)
	r.ask("desk", fix, aFix("to confirm"), state.Pending)
	elicited := recordedApproval{Label: "desk", Tool: fix, Arguments: aFix("elicited"), Status: state.Pending, Elicited: true}
	r.add(elicited, callWithElicitation(r.client("desk"), elicited, "").Get("result.requestState"))
	r.ask("bot", fix, aFix("denied"), state.Denied)

	// Each tool with few and with all of its arguments, in spellings that a digest must treat as before.
	r.ask("bot", run, `{}`, state.Approved)
	r.ask("bot", run, `{"reason":"Renewed <the> key & \"token\" für CI\u2028","target_repo":"https://github.com/Acme/CLI.git","context":" nightly <job> "}`, state.Approved)
	r.ask("bot", fix, aFix("approved"), state.Approved)
	r.ask("bot", fix, `{"affected_run_id":"44","commit_hash":"abc123","author":" Ops ","description":"Line one\n\tline two 😀","title":"All","context":"chat"}`, state.Approved)
	r.ask("bot", fix, aFix("Was pass"+"word=changed-today"), state.Approved) // redacted, but the digest is of what was typed
	r.ask("bot", report, `{"subject":"Weekly","content_markdown":"# Report\r\n\n<b>ok</b> \\ done\n"}`, state.Approved)
	r.ask("bot", "extract_backup_file", `{"repo_name":"Acme/cli","file_path":"./README.md"}`, state.Approved)

	r.finish(run, `{"target_repo":"acme/cli"}`)
	r.finish(fix, aFix("done"))
	r.finish(report, `{"subject":"Done","content_markdown":"text"}`)
	r.services.Observatory.Inject(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusInternalServerError)
	})
	r.finish(report, `{"subject":"Failed","content_markdown":"text"}`)

	// The gateway dies while the Observatory has its write.
	arguments := r.ask("bot", fix, aFix("running"), state.Running)
	r.services.Observatory.Inject(func(http.ResponseWriter, *http.Request, http.Handler) { stop(syscall.SIGKILL) })
	if _, err := r.client("bot").Do(t.Context(), http.MethodPost, rig.Message(1, "tools/call", rig.ToolCall(fix, arguments))); err == nil {
		t.Fatal("the killed gateway answered")
	}
	return r
}

func sha256Hex(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func (r *storeRecording) mint(label, role string, flags ...string) {
	r.tokens[label] = r.run(gatewayProgram, append([]string{"token", "mint", "--label", label, "--role", role}, flags...)...)
	r.replacements[sha256Hex(r.tokens[label])] = sha256Hex(sampleToken(label))
}

func (r *storeRecording) client(label string) rig.Client {
	return rig.Client{T: r.t, URL: r.url + "/mcp", Token: r.tokens[label]}
}

func (r *storeRecording) signIn(label string) {
	browser := &http.Client{Jar: rig.Must(cookiejar.New(nil))(r.t)}
	page := rig.Must(url.Parse(r.url + "/approvals/sign-in"))(r.t)
	response, err := browser.Get(page.String())
	check(r.t, err)
	defer response.Body.Close()
	hidden := regexp.MustCompile(`type="hidden" name="(\w+)" value="([^"]+)"`).FindStringSubmatch(string(rig.Must(io.ReadAll(response.Body))(r.t)))
	signedIn, err := browser.PostForm(page.String(), url.Values{hidden[1]: {hidden[2]}, "token": {r.tokens[label]}})
	check(r.t, err)
	defer signedIn.Body.Close()
	for _, cookie := range browser.Jar.Cookies(page) {
		if cookie.Name == "approver_session" {
			r.replacements[sha256Hex(cookie.Value)] = sha256Hex(sampleCookie)
		}
	}
}

// ask makes a call that needs consent, and decides it as its final status
// requires. It returns the arguments with the approval's token.
func (r *storeRecording) ask(label, tool, arguments string, status state.Status) string {
	token := r.client(label).Call(tool, arguments).Want("status", "approval_required").Get("approval.token")
	id := r.add(recordedApproval{Label: label, Tool: tool, Arguments: arguments, Status: status}, token)
	switch status {
	case state.Denied:
		r.run(gatewayProgram, "approvals", "deny", id, "--reason", "Not during the migration")
	case state.Approved, state.Running, state.Done:
		r.run(gatewayProgram, "approvals", "approve", id)
	}
	return rig.With(arguments, "approval_token", token)
}

func (r *storeRecording) add(a recordedApproval, token string) (id string) {
	parts := regexp.MustCompile(`^gbmok_(\w{8})(\w+)$`).FindStringSubmatch(token)
	if parts == nil {
		r.t.Fatalf("%s %s gave no approval token", a.Tool, a.Arguments)
	}
	a.ID = parts[1]
	r.replacements[strings.ToUpper(parts[2])] = strings.ToUpper(sampleNonce)
	r.manifest.Approvals = append(r.manifest.Approvals, a)
	return a.ID
}

// finish runs an approved write, and notes what the release's own replay says.
func (r *storeRecording) finish(tool, arguments string) {
	arguments = r.ask("bot", tool, arguments, state.Done)
	r.client("bot").Call(tool, arguments)
	r.manifest.Approvals[len(r.manifest.Approvals)-1].Outcome = r.client("bot").Call(tool, arguments).Raw
}

func (r *storeRecording) save(name string, files []txtar.File) {
	r.manifest.RecordedAt = time.Now().UTC().Truncate(time.Second)
	data := txtar.Format(&txtar.Archive{Comment: indented(r.t, r.manifest), Files: files})
	for stored, sample := range r.replacements {
		if !bytes.Contains(data, []byte(stored)) {
			r.t.Fatalf("the store lacks %s, so the release keeps secrets in another way", stored)
		}
		data = bytes.ReplaceAll(data, []byte(stored), []byte(sample))
	}
	writeFixture(r.t, name, data)
}
