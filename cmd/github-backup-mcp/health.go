package main

import (
	"context"

	"github-backup-mcp/cmd/internal/probe"
	"github-backup-mcp/cmd/internal/setting"
)

// health is for a container's check, where there is no curl.
func health(ctx context.Context, env *setting.Env, args []string) error {
	f := newFlags()
	listenFlags(f, env)
	if err := f.alone(args); err != nil {
		return err
	}
	address := readAddress(env)
	if err := env.Err(); err != nil {
		return err
	}
	return probe.Health(ctx, address)
}
