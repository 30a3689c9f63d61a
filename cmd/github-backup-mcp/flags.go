package main

import (
	"github.com/spf13/cobra"

	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/policy"
)

// addListenFlags adds the flags that override where and how the gateway listens.
func addListenFlags(cmd *cobra.Command, env *setting.Env) {
	env.Flag(cmd.Flags(), "transport", "MCP_TRANSPORT", "the `TRANSPORT`: stdio, http or sse")
	env.Flag(cmd.Flags(), "host", "MCP_HOST", "the gateway's `ADDRESS`, by default 127.0.0.1")
	env.Flag(cmd.Flags(), "port", "MCP_PORT", "the gateway's `PORT`, by default 8090")
	completeFlag(cmd, "transport", transports...)
}

// addDemoFlag adds --demo to cmd and its subcommands.
func addDemoFlag(cmd *cobra.Command) *bool {
	return cmd.PersistentFlags().Bool("demo", false, "use the demo's sample data and state")
}

// addURLFlag adds --url. The function that it returns gives nil unless the flag is
// there, so that a blank URL, as from an unset variable, is an error and not a local call.
func addURLFlag(cmd *cobra.Command) func() *string {
	url := cmd.Flags().String("url", "", "ask the running gateway at this `URL`, with MCP_AUTH_TOKEN")
	return func() *string {
		if !cmd.Flags().Changed("url") {
			return nil
		}
		return url
	}
}

func addJSONFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print JSON")
}

func addRoleFlag(cmd *cobra.Command, usage string) *string {
	role := cmd.Flags().String("role", "", usage)
	completeFlag(cmd, "role",
		cobra.CompletionWithDesc(string(policy.Reader), "calls the read tools"),
		cobra.CompletionWithDesc(string(policy.Agent), "also asks for writes"),
		cobra.CompletionWithDesc(string(policy.Approver), "also approves the writes of others"))
	return role
}

// completeFlag makes shells offer these values for a flag that cmd already has.
func completeFlag(cmd *cobra.Command, name string, values ...cobra.Completion) {
	err := cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
	if err != nil {
		panic(err)
	}
}

// completeFirstArg makes shells offer these values for the first argument.
func completeFirstArg(values []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return values, cobra.ShellCompDirectiveNoFileComp
	}
}
