package main

import (
	"github.com/spf13/cobra"

	"github-backup-mcp/cmd/internal/probe"
	"github-backup-mcp/cmd/internal/setting"
)

func newHealthCommand(env *setting.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Check that a gateway is up",
		Long: `Exit 0 if a gateway answers at the configured host and port, and 1 otherwise.
Use it as a container's health check. It does not check the upstreams; doctor does.`,
		Example: "  github-backup-mcp health",
		Args:    exactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			address := readAddress(env)
			if err := env.Err(); err != nil {
				return err
			}
			return probe.Health(cmd.Context(), address)
		},
	}
	addListenFlags(cmd, env)
	cmd.Flag("transport").Hidden = true // accepted, so that the server's flags can be reused
	return cmd
}
