package compat

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/tools/txtar"

	"github-backup-mcp/gateway"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
)

// The recording replaces the random part of each secret with a plain word, so
// that no real token is committed.
const (
	sampleCookie = "sample"
	sampleNonce  = "sample"
)

func sampleToken(label string) string { return "gbmcp_" + label }

// statePolicy is in force both in the recording and in the test.
const statePolicy = `
version: 1
rules:
  - {callers: "token:desk", decision: confirm}
  - {tools: extract_backup_file, decision: approve}
`

// A manifest says what a recorded store holds. It is the comment of its archive.
type manifest struct {
	RecordedAt time.Time          `json:"recorded_at"`
	Approvals  []recordedApproval `json:"approvals"`
}

type recordedApproval struct {
	ID        string       `json:"id"`
	Label     string       `json:"label"` // of the token that asked
	Tool      string       `json:"tool"`
	Arguments string       `json:"arguments"`
	Status    state.Status `json:"status"`
	Elicited  bool         `json:"elicited,omitempty"` // the token was sent as a requestState
	// Outcome is the result or error of a finished write.
	Outcome json.RawMessage `json:"outcome,omitempty"`
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)

// loadStore returns a recorded store with its times moved, as if the release
// had stopped half an hour ago. Otherwise it would all have expired.
func loadStore(t *testing.T, name string) (manifest, []txtar.File) {
	data := readFixture(t, name)
	shift := time.Since(decode[manifest](t, txtar.Parse(data).Comment).RecordedAt) - 30*time.Minute
	archive := txtar.Parse(timestamp.ReplaceAllFunc(data, func(text []byte) []byte {
		return rig.Must(time.Parse(time.RFC3339, string(text)))(t).Add(shift).AppendFormat(nil, time.RFC3339Nano)
	}))
	for i, file := range archive.Files {
		if day, err := time.Parse("audit/2006-01-02.jsonl", file.Name); err == nil {
			archive.Files[i].Name = day.Add(shift).Format("audit/2006-01-02.jsonl")
		}
	}
	return decode[manifest](t, archive.Comment), archive.Files
}

func unpack(t *testing.T, dir string, files []txtar.File) {
	check(t, os.CopyFS(dir, rig.Must(txtar.FS(&txtar.Archive{Files: files}))(t)))
}

func TestStateDirectory(t *testing.T) {
	m, files := loadStore(t, "state-dir.txtar")
	dir := t.TempDir()
	unpack(t, dir, files)
	testStore(t, state.Config{Dir: dir}, m, files)
}

func testStore(t *testing.T, config state.Config, m manifest, files []txtar.File) {
	store := rig.Must(state.Open(config))(t)
	t.Cleanup(func() { store.Close() })

	// These only read, and come first because calls change the store.
	t.Run("audit trail", func(t *testing.T) { testAuditTrail(t, store, files) })
	t.Run("every field", func(t *testing.T) { testRecordFields(t, store, files) })

	r := rig.New(t, rig.Options{Policy: statePolicy, Gateway: func(c *gateway.Config) { c.State = store }})
	for label, want := range map[string]int{"bot": 200, "alice": 200, "viewer": 200, "revoked": 401, "expired": 401} {
		if got := r.Client(sampleToken(label)).Post(rig.Message(1, "tools/list", "{}")).Status; got != want {
			t.Errorf("the token %s: got HTTP %d, want %d", label, got, want)
		}
	}
	approver, err := store.Session(t.Context(), sampleCookie)
	if want := (policy.Caller{ID: "token:alice", Role: policy.Approver}); approver != want {
		t.Errorf("the session: got %v, %v, want %v", approver, err, want)
	}
	pending := rig.Must(store.Pending(t.Context()))(t)
	for _, a := range m.Approvals {
		t.Run(string(a.Status)+" "+a.Tool, func(t *testing.T) {
			if got := rig.Must(store.Approval(t.Context(), a.ID))(t).Status; got != a.Status {
				t.Fatalf("got the status %s", got)
			}
			if listed := slices.ContainsFunc(pending, func(p state.Approval) bool { return p.ID == a.ID }); listed != (a.Status == state.Pending) {
				t.Errorf("listed as pending: %t", listed)
			}
			testApproval(t, r, store, approver, a)
		})
	}
}

func testAuditTrail(t *testing.T, store *state.State, files []txtar.File) {
	var lines []string
	for _, file := range files {
		if strings.Contains(file.Name, "audit/") {
			lines = slices.AppendSeq(lines, strings.Lines(string(file.Data)))
		}
	}
	entries := rig.Must(store.Activity(t.Context(), "", "", 1000))(t).Entries
	if len(entries) != len(lines) || len(lines) == 0 {
		t.Fatalf("got %d entries, want %d", len(entries), len(lines))
	}
	slices.Reverse(entries)
	for i, line := range lines {
		want := decode[map[string]any](t, []byte(line))
		delete(want, "version")
		wantFields(t, "audit entry", entries[i], want)
	}
}

// testRecordFields checks that no stored field of a token or an approval is lost.
func testRecordFields(t *testing.T, store *state.State, files []txtar.File) {
	tokens := map[any]state.Token{}
	for _, token := range rig.Must(store.Tokens(t.Context()))(t) {
		tokens[token.ID] = token
	}
	type record struct{ Data map[string]any }
	for _, file := range files {
		switch {
		case strings.Contains(file.Name, "tokens/"):
			want := decode[record](t, file.Data).Data
			delete(want, "secret_sha256")
			if want["label"] != "expired" {
				wantFields(t, "token", tokens[want["id"]], want)
			}
		case strings.Contains(file.Name, "approvals/"):
			want := decode[record](t, file.Data).Data
			delete(want, "nonce")
			delete(want, "claim")
			delete(want, "status") // "expired" is not stored
			wantFields(t, "approval", rig.Must(store.Approval(t.Context(), want["id"].(string)))(t), want)
		}
	}
}

// testApproval repeats a recorded call with its approval, and counts the writes
// that reach an upstream.
func testApproval(t *testing.T, r *rig.Rig, store *state.State, approver policy.Caller, a recordedApproval) {
	client := rig.Client{T: t, URL: r.URL + "/mcp", Token: sampleToken(a.Label)}
	token := "gbmok_" + a.ID + sampleNonce
	repeat := func() rig.Doc {
		if a.Elicited {
			answer := `,"requestState":"` + token + `","inputResponses":{"consent":{"action":"accept","content":{"confirm":true}}}`
			return callWithElicitation(client, a, answer).Inner("result.content.0.text")
		}
		return client.Call(a.Tool, rig.With(a.Arguments, "approval_token", token))
	}
	wantWrites := 0
	switch a.Status {
	case state.Denied:
		repeat().Fails("approval_denied", "Not during the migration")
	case state.Expired:
		repeat().Fails("approval_expired")
	case state.Running:
		repeat().Fails("outcome_unknown")
	case state.Done:
		wantFields(t, "replay", json.RawMessage(repeat().Raw), a.Outcome)
	case state.Pending, state.Approved:
		if a.Status == state.Pending && a.Label == "bot" {
			client.Call(a.Tool, a.Arguments).Want("status", "approval_required", "approval.id", a.ID)
			rig.Must(store.Decide(t.Context(), a.ID, approver, true, ""))(t)
		}
		if a.Tool == "extract_backup_file" {
			repeat().Says("content", "cli")
			break
		}
		repeat().Want("executed", "true").Lacks(`"replayed":true`)
		repeat().Want("executed", "true", "replayed", "true")
		wantWrites = 1
	}
	writes := slices.DeleteFunc(slices.Concat(r.Observatory.Requests(), r.Sidecar.Requests()), func(request string) bool {
		// For a report, the gateway first tries /reports/send, which refuses and sends nothing.
		return !strings.HasPrefix(request, "POST ") || request == "POST /reports/send"
	})
	if len(writes) != wantWrites {
		t.Errorf("got the writes %q, want %d", writes, wantWrites)
	}
}

// callWithElicitation calls as a 2026 client that can show its user a form.
func callWithElicitation(client rig.Client, a recordedApproval, moreParams string) rig.Doc {
	const meta = `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
		`"io.modelcontextprotocol/clientInfo":{"name":"test","version":"1"},"io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}`
	params := strings.TrimSuffix(rig.ToolCall(a.Tool, a.Arguments), "}") + meta + moreParams + "}"
	return client.RPC("tools/call", params, "Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", a.Tool)
}
