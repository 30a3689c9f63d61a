package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The exit statuses that both programs use.
const (
	ExitFailure = 1
	ExitUsage   = 2
)

// An ExitError ends the program with Status. Any other error means ExitFailure.
type ExitError struct {
	Status int
	Err    error // nil if there is nothing more to print
}

func (e *ExitError) Error() string {
	if e.Err == nil {
		return fmt.Sprint("exit status ", e.Status)
	}
	return e.Err.Error()
}

func (e *ExitError) Unwrap() error { return e.Err }

// Exit returns an error that sets the exit status and prints nothing.
func Exit(status int) error { return &ExitError{Status: status} }

// UsageErrorf returns the error of a running command that finds its command
// line wrong. Errors from parsing flags and from Args count as such already.
func UsageErrorf(format string, args ...any) error {
	return &ExitError{Status: ExitUsage, Err: fmt.Errorf(format, args...)}
}

// HintOnUnknownFlag adds hint to the error for a flag that cmd does not have.
// It applies to the subcommands of cmd too.
func HintOnUnknownFlag(cmd *cobra.Command, hint string) {
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if _, ok := errors.AsType[*pflag.NotExistError](err); ok {
			return fmt.Errorf("%s; %s", withoutFlagValue(err).Error(), hint)
		}
		return err
	})
}

// withoutFlagValue rewords the errors in which pflag quotes a flag's value. The
// value may be a secret that the redactor does not know, as in -password=hunter2.
func withoutFlagValue(err error) error {
	if e, ok := errors.AsType[*pflag.NotExistError](err); ok && e.GetSpecifiedShortnames() != "" {
		return fmt.Errorf("unknown flag: -%s", e.GetSpecifiedName())
	}
	if e, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return fmt.Errorf("the value of --%s is not a valid %s", e.GetFlag().Name, e.GetFlag().Value.Type())
	}
	if _, ok := errors.AsType[*pflag.InvalidSyntaxError](err); ok {
		return errors.New("bad flag syntax; write --name or --name=value")
	}
	return err
}

// RequireSubcommand is the RunE of a command that only groups others. Without
// it, cobra answers a misspelt subcommand with help and exit status 0.
func RequireSubcommand(cmd *cobra.Command, _ []string) error {
	return UsageErrorf("%s needs one of these subcommands: %s", cmd.Name(), Subcommands(cmd))
}

// Subcommands lists the names of the commands directly below cmd, for a message.
func Subcommands(cmd *cobra.Command) string {
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	return strings.Join(names, ", ")
}
