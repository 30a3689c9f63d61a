package mcpserver

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github-backup-mcp/redact"
)

func TestAPanicInABatchFailsOnlyItsMessage(t *testing.T) {
	var log, out bytes.Buffer
	s := &Server{secrets: redact.New(nil), log: slog.New(slog.NewTextHandler(&log, nil)), mcp: server.NewMCPServer("test", "1")}
	s.mcp.AddPrompt(mcp.Prompt{Name: "broken"}, func(context.Context, mcp.GetPromptRequest) (*mcp.GetPromptResult, error) { panic("a bug") })
	conn := &stdioConn{server: s, ctx: t.Context(), out: &out}
	conn.serveBatch([]byte(`[{"jsonrpc":"2.0","id":"a","method":"prompts/get","params":{"name":"broken"}},{"jsonrpc":"2.0","id":"b","method":"ping"}]`))
	got := out.String()
	if !strings.Contains(got, `"id":"a","error":{"code":-32603`) || !strings.Contains(got, `"id":"b","result"`) || strings.Contains(got, "a bug") || !strings.Contains(log.String(), "a bug") {
		t.Errorf("want an internal error and a result, and the cause only in the log; got %s\nlog: %s", got, &log)
	}
}
