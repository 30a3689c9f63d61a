// Command github-backup-sidecar serves the worker's archives and a queue of run
// requests to the gateway. See docs/sidecar.md.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github-backup-mcp/cmd/internal/setting"
)

const program = "github-backup-sidecar"

var version = "dev" // set with -ldflags "-X main.version=..."

const usage = `github-backup-sidecar lets the github-backup-mcp gateway check and read backup
archives, and queues its requests for a run. Start it where the archives are.

Usage:
  github-backup-sidecar [serve]   serve until SIGINT, SIGTERM or SIGHUP
  github-backup-sidecar claim     print the pending run requests as JSON lines and mark
                                  them claimed; exit 0 if any, 1 if none, 255 on error
  github-backup-sidecar health    exit 0 if the server answers, else 1
  github-backup-sidecar version

Settings, from the environment:
  BACKUP_ARCHIVE_PATH    the worker's _Repos folder, which is only read (required)
  UPSTREAM_SIGNING_KEY   32 or more bytes, the same as the gateway's
  INTERNAL_SECRET        stands in for that key, on loopback only
  SIDECAR_HOST           address to listen on (127.0.0.1)
  SIDECAR_PORT           port to listen on (8091)
  SIDECAR_STATE_DIR      queue and scratch space (github-backup-sidecar in the
                         user's config directory); the only setting of claim
  LOG_LEVEL              debug, info, warn or error (info)
Either secret may be in a file, named by UPSTREAM_SIGNING_KEY_FILE or INTERNAL_SECRET_FILE.

Example:
  BACKUP_ARCHIVE_PATH=/srv/backup/_Repos UPSTREAM_SIGNING_KEY_FILE=key github-backup-sidecar
Then give the gateway the same key and SIDECAR_URL=http://127.0.0.1:8091.
`

const (
	exitFailure = 1
	exitUsage   = 2
	// Systemd takes 1 to 254 from an ExecCondition as "skip", and 255 as a failure.
	exitClaimFailure = 255
)

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills at once

	if slices.ContainsFunc(args, func(arg string) bool { return slices.Contains([]string{"help", "-h", "-help", "--help"}, arg) }) {
		fmt.Print(usage)
		return 0
	}
	if len(args) > 1 {
		return fail(exitUsage, fmt.Errorf("too many arguments: settings come from the environment; see %s --help", program))
	}
	switch append(args, "serve")[0] {
	case "serve":
		return fail(exitFailure, serve(ctx))
	case "claim":
		return claim(ctx)
	case "health":
		return fail(exitFailure, health(ctx))
	case "version", "--version":
		fmt.Println(program, version)
		return 0
	default:
		return fail(exitUsage, fmt.Errorf("unknown command; the commands are serve, claim, health and version; see %s --help", program))
	}
}

// fail prints err and returns code, or returns 0 if err is nil.
func fail(code int, err error) int {
	if err == nil {
		return 0
	}
	fmt.Fprintf(os.Stderr, "%s: %v\n", program, err)
	return code
}

func stateDir(env *setting.Env) string {
	dir := env.StateDir("SIDECAR_STATE_DIR", program)
	if dir == "" {
		env.Fail("SIDECAR_STATE_DIR", "is required for a user without a home directory")
	}
	return dir
}
