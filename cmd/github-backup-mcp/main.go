// Command github-backup-mcp is an MCP gateway through which AI agents watch,
// diagnose, verify and repair a GitHub backup system. See README.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/redact"
)

const program = "github-backup-mcp"

var version = "dev" // set with -ldflags "-X main.version=..."

const (
	exitFailure = 1
	exitUsage   = 2
	exitAtRisk  = 3
)

// exitStatus ends a command that has already said what there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// usageError is a command line that cannot be understood.
type usageError struct{ error }

func badUsage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills at once
	// A reader that leaves must not kill us halfway through a write, or before the audit trail is flushed.
	signal.Ignore(syscall.SIGPIPE)

	env := new(setting.Env)
	err := dispatch(ctx, env, args)
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, flag.ErrHelp):
		fmt.Print(usage)
		return 0
	case errors.Is(err, syscall.EPIPE) && errors.As(err, new(*os.PathError)): // as under `| head`
		return exitFailure
	}
	// An error may quote what was typed in the wrong place.
	message, _ := redact.New(env.Secrets()).String(err.Error())
	fmt.Fprintf(os.Stderr, "%s: %s\n", program, indented(redact.Visible(message), "  "))
	if _, ok := errors.AsType[usageError](err); ok {
		fmt.Fprintf(os.Stderr, "See %s --help.\n", program)
		return exitUsage
	}
	return exitFailure
}

func dispatch(ctx context.Context, env *setting.Env, args []string) error {
	name := "serve"
	if len(args) > 0 && (!strings.HasPrefix(args[0], "-") || args[0] == "--version") {
		name, args = args[0], args[1:]
	}
	switch name {
	case "serve":
		return serve(ctx, env, args, false)
	case "demo":
		return serve(ctx, env, args, true)
	case "call":
		return call(ctx, env, args)
	case "doctor":
		return doctor(ctx, env, args)
	case "config":
		return clientConfig(env, args)
	case "token":
		return token(ctx, env, args)
	case "approvals":
		return approvals(ctx, env, args)
	case "policy":
		return policyCommand(ctx, env, args)
	case "health":
		return health(ctx, env, args)
	case "version", "--version":
		fmt.Println(program, version)
		return nil
	case "help":
		return flag.ErrHelp
	}
	return badUsage("there is no command %q", name)
}
