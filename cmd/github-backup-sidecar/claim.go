package main

import (
	"context"
	"errors"
	"os"

	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/upstream/sidecar"
)

func claim(ctx context.Context) int {
	var env setting.Env
	dir := stateDir(&env)
	if err := env.Err(); err != nil {
		return fail(exitClaimFailure, err)
	}
	claimed, err := sidecar.Claim(ctx, dir, os.Stdout)
	switch {
	case errors.Is(err, sidecar.ErrUnusedState):
		return fail(exitFailure, err)
	case err == nil && claimed == 0:
		return exitFailure
	}
	return fail(exitClaimFailure, err)
}
