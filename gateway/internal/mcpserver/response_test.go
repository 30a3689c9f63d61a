package mcpserver

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"

	"github-backup-mcp/redact"
)

func decode(t *testing.T, doc []byte) (value any) {
	t.Helper()
	if err := json.Unmarshal(doc, &value); err != nil {
		t.Errorf("%v in %s", err, doc)
	}
	return value
}

// However mcp-go might write a placeholder, the client gets the real result.
func TestResultSurvivesAnyWayOfWriting(t *testing.T) {
	replace := func(old, with string) func(string) string {
		return func(s string) string { return strings.ReplaceAll(s, old, with) }
	}
	encode := func(result *mcp.CallToolResult) []byte {
		doc, _ := json.Marshal(mcp.NewJSONRPCResultResponse(mcp.NewRequestId("a"), result))
		return doc
	}
	for name, c := range map[string]struct {
		change  func(string) string
		spliced bool
	}{
		"as today":       {strings.Clone, true},
		"with spaces":    {replace(`":`, `": `), false},
		"escaped":        {replace(placeholder, fmt.Sprintf(`\u%04x%s`, placeholder[0], placeholder[1:])), false},
		"in base64":      {replace(placeholder, base64.StdEncoding.EncodeToString([]byte(placeholder))), false},
		"once more":      {replace(`"id"`, `"copy":"`+placeholder+`","id"`), false},
		"another member": {replace(`"text":`, `"body":`), false},
	} {
		for _, isError := range []bool{false, true} {
			for _, framing := range []string{"%s\n", "event: message\ndata: %s\n\n"} {
				var log bytes.Buffer
				client := httptest.NewRecorder()
				r := &response{server: &Server{secrets: redact.New(nil), log: slog.New(slog.NewTextHandler(&log, nil))}, w: client, requestID: "a"}
				if strings.HasPrefix(framing, "event") {
					r.Header().Set("Content-Type", "text/event-stream")
				}
				result := toolResult{json: json.RawMessage(`{"a":"\"é\\\n<"}`), isError: isError}
				r.hold(result)
				for _, b := range fmt.Appendf(nil, framing, c.change(string(encode(result.placeholder())))) {
					r.Write([]byte{b}) //nolint:errcheck // it only buffers
					r.Flush()
				}
				r.finish()

				got := bytes.TrimPrefix(client.Body.Bytes(), []byte("event: message\ndata: "))
				if want := encode(result.full()); !reflect.DeepEqual(decode(t, got), decode(t, want)) {
					t.Errorf("%s: got %s, want %s", name, got, want)
				}
				if spliced := log.Len() == 0; spliced != c.spliced {
					t.Errorf("%s: spliced = %v, want %v", name, spliced, c.spliced)
				}
			}
		}
	}
}

func TestOnlyErrorsAreCleaned(t *testing.T) {
	const secret = "a-value-that-is-secret"
	secrets := redact.New([]string{secret})
	for message, wantRedacted := range map[string]bool{
		`{"jsonrpc":"2.0","id":1,"error":{"code":-1,"message":"%s"}}`:                 true,
		`{"jsonrpc":"2.0","id":1,"error":{"code":-1,"message":"","data":["%s"]}}`:     true,
		`{"jsonrpc":"2.0","id":"\",\"result\":{","error":{"code":-1,"message":"%s"}}`: true,
		`{ "error" : {"message":"%s", "code":-1}, "id":1, "jsonrpc":"2.0" }`:          true,
		`{"error":"%s"}`: true,
		`plain text %s`:  true,
		`{"jsonrpc":"2.0","id":",\"error\":{","result":{"a":"%s"}}`: false,
		`{"jsonrpc":"2.0","method":"m","params":{"error":"%s"}}`:    false,
		`{"jsonrpc":"2.0","id":1,"result":%s is never scanned`:      false,
	} {
		got := string(cleanMessage(secrets, fmt.Appendf(nil, message, secret), false))
		if redacted := !strings.Contains(got, secret); redacted != wantRedacted {
			t.Errorf("%s became %s, want redacted = %v", message, got, wantRedacted)
		}
	}
}
