package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// addBuiltinCommands adds version, and cobra's own help and completion with examples.
func addBuiltinCommands(root *cobra.Command, version string) {
	name := root.Name()
	ignoreUnknownFlags := cobra.FParseErrWhitelist{UnknownFlags: true}
	root.AddCommand(&cobra.Command{
		Use:                "version",
		Short:              "Print the version",
		Example:            fmt.Sprintf("  %[1]s version\n  %[1]s --version", name),
		FParseErrWhitelist: ignoreUnknownFlags,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Println(name, version)
			return err
		},
	})

	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = fmt.Sprintf("  %s help health", name)
			cmd.FParseErrWhitelist = ignoreUnknownFlags
		case "completion":
			cmd.Short = "Print a completion script for bash, zsh, fish or PowerShell"
			cmd.Example = fmt.Sprintf("  %s completion bash", name)
			cmd.Args, cmd.RunE = cobra.ArbitraryArgs, RequireSubcommand
			for _, shell := range cmd.Commands() {
				shell.Example = "  " + shell.CommandPath()
			}
		}
	}
}
