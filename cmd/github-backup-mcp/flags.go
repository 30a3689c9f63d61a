package main

import (
	"errors"
	"flag"
	"io"
)

// flags is a flag set that prints nothing, and takes flags after operands too.
type flags struct {
	*flag.FlagSet
	hint string // follows the error for a bad flag
}

func newFlags() flags {
	set := flag.NewFlagSet(program, flag.ContinueOnError)
	set.SetOutput(io.Discard)
	return flags{FlagSet: set}
}

// operands parses args and returns those that are not flags.
func (f flags) operands(args []string) (operands []string, err error) {
	for {
		switch err := f.Parse(args); {
		case errors.Is(err, flag.ErrHelp):
			return nil, err
		case err != nil:
			return nil, badUsage("%v%s", err, f.hint)
		case f.NArg() == 0:
			return operands, nil
		}
		operands, args = append(operands, f.Arg(0)), f.Args()[1:]
	}
}

// alone parses args, all of which must be flags.
func (f flags) alone(args []string) error {
	operands, err := f.operands(args)
	if len(operands) > 0 {
		return badUsage("%q is not expected here; a command comes first, before any flag", operands[0])
	}
	return err
}

// is reports whether operands are the subcommand name and n more.
func is(operands []string, name string, n int) bool {
	return len(operands) == n+1 && operands[0] == name
}
