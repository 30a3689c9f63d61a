// Command github-backup-mcp is an MCP gateway through which AI agents watch,
// diagnose, verify, repair and restore from a GitHub backup system. See README.md.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github-backup-mcp/cmd/internal/cli"
	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/redact"
)

const program = "github-backup-mcp"

var version = "dev" // set with -ldflags "-X main.version=..."

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills at once
	// A closed stdout must not kill the process during a write tool, or before the audit trail is flushed.
	signal.Ignore(syscall.SIGPIPE)

	env := new(setting.Env)
	root := newRootCommand(env)
	return cli.Program{
		Root:     root,
		Version:  version,
		Redactor: func() *redact.Redactor { return readSettings(env, false).secrets },
	}.Run(ctx, normalizeArgs(root, args))
}
