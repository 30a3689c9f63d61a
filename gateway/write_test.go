package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github-backup-mcp/gateway"
	"github-backup-mcp/gateway/internal/rig"
)

func TestWriteWhoseResultDoesNotFitSaysThatItRan(t *testing.T) {
	r := rig.New(t, rig.Options{Policy: rule(fixTool, "allow"), Gateway: func(c *gateway.Config) { c.MaxResultBytes = 2000 }})
	fix := fmt.Sprintf(`{"title":%q,"description":%q,"author":%q}`, strings.Repeat("語", 200), strings.Repeat("語", 500), strings.Repeat("語", 100))
	r.Call(fixTool, fix).Want("executed", "true", "complete", "false").Says("warnings", "carried out")
	wantFixes(t, r, 1)
}

func TestReplayIsTheSameResult(t *testing.T) {
	r := rig.New(t, rig.Options{})
	arguments := approved(t, r, fixTool, `{"title":"t","author":"a","description":"`+strings.Repeat("<&>", 3000)+`"}`)
	first, again := r.Call(fixTool, arguments).Raw, r.Call(fixTool, arguments).Raw
	if string(again) != `{"replayed":true,`+string(first[1:]) {
		t.Errorf("the replay has %d bytes, and the result had %d", len(again), len(first))
	}
}

func TestLongArgumentsAreAuditedWholeOnce(t *testing.T) {
	r := rig.New(t, rig.Options{})
	long := strings.Repeat("word ", 1999) + "end"
	r.Call(fixTool, approved(t, r, fixTool, rig.With(`{"title":"t","author":"a"}`, "description", long))).Want("executed", "true")
	entries := rig.Must(r.State.Activity(t.Context(), rig.Agent.ID, "", 9))(t).Entries
	rig.Parse(t, rig.Must(json.Marshal(entries))(t)).Want("*.outcome", "executed,started,approval_required", "*.arguments.description", long).
		Says("2.arguments.cut_short", `{"title":"t","description":"word word`)
}

func TestCancelledWriteDoesNotStart(t *testing.T) {
	r := rig.New(t, rig.Options{Policy: rule(fixTool, "allow")})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	doc, _ := r.Gateway.Call(ctx, rig.Agent, fixTool, json.RawMessage(aFix))
	rig.Parse(t, doc).Fails("timeout")
	wantFixes(t, r, 0)
}

func TestWriteCancelledInTheStdioQueueDoesNotStart(t *testing.T) {
	r := rig.New(t, rig.Options{Policy: rule(fixTool, "allow")})
	release := make(chan struct{})
	r.Backend.Inject(func(w http.ResponseWriter, req *http.Request, service http.Handler) {
		select {
		case <-release:
			service.ServeHTTP(w, req)
		case <-req.Context().Done():
		}
	})
	stdin, client := io.Pipe()
	var stdout rig.Buffer
	served := make(chan error)
	go func() { served <- r.Gateway.ServeStdio(t.Context(), stdin, &stdout) }()

	const workers = 64
	for id := range workers {
		fmt.Fprintln(client, rig.Message(id, "tools/call", rig.ToolCall("get_backup_run_details", `{"run_id":45}`)))
	}
	fmt.Fprintln(client, rig.Message(100, "tools/call", rig.ToolCall(fixTool, aFix)))
	fmt.Fprintln(client, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":100}}`)
	fmt.Fprintln(client, rig.Message(101, "ping", "{}"))
	answers := func(id int) func() bool {
		return func() bool { return strings.Contains(stdout.String(), fmt.Sprintf(`"id":%d,`, id)) }
	}
	rig.Eventually(t, "the cancellation has been read", answers(101))
	close(release)
	rig.Eventually(t, "the write is answered", answers(100))
	client.Close()
	if err := <-served; err != nil {
		t.Error(err)
	}
	wantFixes(t, r, 0)
}

func TestWriteOutlastsItsCaller(t *testing.T) {
	r := rig.New(t, rig.Options{})
	arguments := approved(t, r, fixTool, aFix)
	ctx, leave := context.WithCancel(t.Context())
	r.Observatory.Inject(func(w http.ResponseWriter, req *http.Request, service http.Handler) {
		leave()
		time.Sleep(50 * time.Millisecond) // for the gateway to notice
		service.ServeHTTP(w, req)
	})
	if _, err := r.Client(r.Token).Do(ctx, http.MethodPost, rig.Message(1, "tools/call", rig.ToolCall(fixTool, arguments))); err == nil {
		t.Error("the caller did not leave")
	}
	r.Call(fixTool, arguments).Want("executed", "true", "replayed", "true")
	wantFixes(t, r, 1)
}
