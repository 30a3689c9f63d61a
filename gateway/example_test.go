package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github-backup-mcp/gateway"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/redact"
	"github-backup-mcp/upstream"
)

// This example builds a gateway, gives it a policy, and asks what that says of
// a call. A server would go on to call ServeStdio or Serve.
func Example() {
	secret := os.Getenv("INTERNAL_SECRET")
	secrets := redact.New([]string{secret})
	logger := slog.New(slog.NewJSONHandler(secrets.Writer(os.Stderr), nil))

	clients, err := upstream.New(upstream.Config{BackendURL: "http://localhost:8080", InternalSecret: secret, Log: logger})
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "state")
	if err != nil {
		log.Fatal(err)
	}
	store, err := state.Open(state.Config{Dir: dir, Log: logger})
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	defer store.Close()

	g := gateway.New(gateway.Config{
		Version: "1.0.0", Upstream: clients, State: store, Secrets: secrets, Log: logger,
		MaxResultBytes: 40000, ApprovalTTL: 10 * time.Minute,
	})
	if _, err := g.LoadPolicy("policy.yaml", "{version: 1, rules: [{tools: [trigger_backup_run], decision: deny}]}"); err != nil {
		fmt.Println(err)
		return
	}

	verdict, err := g.Explain(gateway.Stdio, "trigger_backup_run", json.RawMessage(`{}`))
	fmt.Println(verdict.Decision, err)
	_, failed := g.Call(context.Background(), gateway.Stdio, "trigger_backup_run", json.RawMessage(`{}`))
	fmt.Println("failed:", failed)
	// Output:
	// deny <nil>
	// failed: true
}
