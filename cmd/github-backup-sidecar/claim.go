package main

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github-backup-mcp/cmd/internal/cli"
	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/upstream/sidecar"
)

// systemd's ExecCondition skips the unit on status 1 to 254, and fails it on 255.
const (
	exitNothingClaimed = 1
	exitClaimFailed    = 255
)

func newClaimCommand(env *setting.Env) *cobra.Command {
	return &cobra.Command{
		Use:   "claim",
		Short: "Print the pending run requests, and mark them claimed",
		Long: `Print the pending run requests as JSON, one a line, and mark them claimed.
Run it as the sidecar's user. It reads only SIDECAR_STATE_DIR, and needs neither
BACKUP_ARCHIVE_PATH nor a key.

Exit status: 0 if a request was claimed, 1 if there was none, 255 on an error.
This suits systemd's ExecCondition.

A request with "force": true asks for a new backup of an unchanged repository,
which the worker would skip. docs/sidecar.md has a script that carries it out.`,
		Example: `  # Start the worker only if a run has been requested. This ignores force.
  github-backup-sidecar claim && ./run-worker`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return claim(cmd.Context(), env) },
	}
}

func claim(ctx context.Context, env *setting.Env) error {
	dir := stateDir(env)
	if err := env.Err(); err != nil {
		return &cli.ExitError{Status: exitClaimFailed, Err: err}
	}
	claimed, err := sidecar.Claim(ctx, dir, os.Stdout)
	switch {
	case errors.Is(err, sidecar.ErrUnusedState):
		return &cli.ExitError{Status: exitNothingClaimed, Err: err}
	case err != nil:
		return &cli.ExitError{Status: exitClaimFailed, Err: err}
	case claimed == 0:
		return cli.Exit(exitNothingClaimed)
	}
	return nil
}
