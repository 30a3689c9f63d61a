// Package cli runs a tree of cobra commands in the way that both programs
// share: the same exit statuses, redacted errors, and the version, help and
// completion commands.
//
// A command prints its result to standard output, and returns its error for
// [Program.Run] to print. Give each command an Example; a test runs them all.
//
// Do not call cobra's SetHelpTemplate, SetUsageTemplate or SetVersionTemplate.
// They use text/template, which stops the linker from dropping unused methods.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github-backup-mcp/redact"
)

// A Program is a root command, and what is needed to run it.
type Program struct {
	Root    *cobra.Command
	Version string
	// Redactor is called when there is an error to print. An error may quote
	// a secret that was typed in the wrong place.
	Redactor func() *redact.Redactor
}

// Run runs the command that args name, prints its error if it fails, and
// returns the exit status.
func (p Program) Run(ctx context.Context, args []string) int {
	cobra.MousetrapHelpText = "" // on Windows, a shortcut may start a server

	root := p.Root
	root.SilenceErrors, root.SilenceUsage = true, true
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	addBuiltinCommands(root, p.Version)

	// Whatever fails before a command starts is an error in the command line.
	started := false
	Walk(root, func(cmd *cobra.Command) {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				started = true
				return run(cmd, args)
			}
		}
	})

	if len(args) > 0 && args[0] == "--version" {
		args = slices.Concat([]string{"version"}, args[1:])
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !started {
		err = &ExitError{Status: ExitUsage, Err: withoutFlagValue(err)}
	}
	return p.report(cmd, err)
}

// report prints the error of cmd and returns the exit status.
func (p Program) report(cmd *cobra.Command, err error) int {
	status := ExitFailure
	if exit, ok := errors.AsType[*ExitError](err); ok {
		status, err = exit.Status, exit.Err
	}
	if err == nil || isClosedOutput(err) {
		return status
	}
	message, _ := p.Redactor().String(err.Error())
	message = strings.ReplaceAll(redact.Visible(message), "\n", "\n  ")
	fmt.Fprintf(os.Stderr, "%s: %s\n", p.Root.Name(), message)
	if status == ExitUsage {
		fmt.Fprintf(os.Stderr, "See %s --help.\n", cmd.CommandPath())
	}
	return status
}

// isClosedOutput reports whether the reader of our output has gone, as under `| head`.
func isClosedOutput(err error) bool {
	_, isFile := errors.AsType[*os.PathError](err) // a broken socket is a real failure
	return isFile && errors.Is(err, syscall.EPIPE)
}

// Walk calls visit for cmd and for every command below it.
func Walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		Walk(sub, visit)
	}
}
