package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/upstream/demo"
)

func TestPipedRequestsAreAnsweredBeforeExit(t *testing.T) {
	services := rig.NewServices(t, nil, demo.Options{})
	services.Backend.Inject(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		time.Sleep(100 * time.Millisecond) // until well after the input has ended
		service.ServeHTTP(w, r)
	})
	call := func(id int) string { return rig.Message(id, "tools/call", rig.ToolCall("list_backup_runs", "")) }
	input := strings.Join([]string{
		"\ufeff" + call(1), "", strings.Repeat("x", 3<<20), strings.Repeat("[", 1000), "not json", "[" + call(2) + "]", call(3), // and no final newline
	}, "\r\n")
	stdout, _ := newHost(t, services.Env()...).with("LOG_LEVEL=debug", "DATABASE_URL=postgres://db/x").pipe(input, 0)

	answers := map[string]int{}
	for line := range strings.Lines(stdout) {
		answer := rig.Parse(t, []byte(strings.Trim(line, "[]\n"))).Want("jsonrpc", "2.0")
		answers[answer.Get("result.structuredContent.runs.0.id")+answer.Get("error.code")]++
	}
	if got := fmt.Sprint(answers); got != "map[-32600:2 -32700:1 45:3]" {
		t.Errorf("answers = %s, want three results and three refusals", got)
	}
	wantIn(t, stdout, "at most 1 MiB", "at most 32 levels")
}

func TestOlderClientOnStdioIsAsked(t *testing.T) {
	services := rig.NewServices(t, nil, demo.Options{})
	cmd := newHost(t, services.Env()...).command(t.Context())
	in, out := rig.Must(cmd.StdinPipe())(t), bufio.NewReader(rig.Must(cmd.StdoutPipe())(t))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exchange := func(message string) rig.Doc {
		fmt.Fprintln(in, message)
		return rig.Parse(t, rig.Must(out.ReadBytes('\n'))(t))
	}
	exchange(rig.Message(1, "initialize", `{"protocolVersion":"2025-06-18","capabilities":{"elicitation":{}},"clientInfo":{"name":"test","version":"1"}}`))
	if got := services.Backend.Requests(); len(got) > 0 {
		t.Errorf("starting made the requests %v", got)
	}
	ask := rig.Message(2, "tools/call", rig.ToolCall("record_backup_fix", aFix))
	id := exchange(ask).Want("method", "elicitation/create").Says("params.message", "Renew the token").Get("id")
	exchange(`{"jsonrpc":"2.0","id":`+id+`,"result":{"action":"accept","content":{"confirm":true}}}`).Want("result.structuredContent.executed", "true")

	// A question that will never be answered does not keep the program alive.
	exchange(ask).Want("method", "elicitation/create")
	in.Close()
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
	wantFixes(t, services, 1)
}
