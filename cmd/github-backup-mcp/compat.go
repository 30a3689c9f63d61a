package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github-backup-mcp/cmd/internal/cli"
)

// normalizeArgs rewrites the forms that this program accepts and cobra does not.
// They are those of Go's flag package, and scripts depend on them:
//
//   - A flag may have one dash or two: -port 80 is --port=80. So no flag can
//     have a one-letter shorthand.
//   - "--" makes only the next word an argument, and flags may follow that word.
//   - A line that starts with a flag means serve.
//   - Nothing after a help flag is read.
func normalizeArgs(root *cobra.Command, args []string) []string {
	if len(args) == 0 || slices.Contains([]string{"--version", cobra.ShellCompRequestCmd, cobra.ShellCompNoDescRequestCmd}, args[0]) {
		return args
	}
	var line []string
	if strings.HasPrefix(args[0], "-") && !isHelpFlag(args[0]) {
		line = append(line, "serve")
	}

	// For cobra, an argument that starts with a dash must come after every flag,
	// behind "--". Later arguments follow it there, to stay in order.
	var tail []string
	addArgument := func(arg string) {
		if len(tail) > 0 || strings.HasPrefix(arg, "-") {
			tail = append(tail, arg)
		} else {
			line = append(line, arg)
		}
	}
	for i := 0; i < len(args); i++ {
		arg, isLast := args[i], i == len(args)-1
		switch {
		case arg == "--":
			if !isLast {
				i++
				addArgument(args[i])
			}
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			addArgument(arg)
		case isHelpFlag(arg):
			return append(line, "--help")
		default:
			flag := trimDashes(arg)
			if !isLast && takesValue(root, flag) {
				i++
				flag += "=" + args[i]
			}
			line = append(line, "--"+flag)
		}
	}
	if len(tail) > 0 {
		line = append(line, "--")
	}
	return append(line, tail...)
}

func trimDashes(flag string) string { return strings.TrimPrefix(strings.TrimPrefix(flag, "-"), "-") }

func isHelpFlag(flag string) bool {
	name, _, _ := strings.Cut(trimDashes(flag), "=")
	return name == "h" || name == "help"
}

// takesValue reports whether any command has a flag of this name that needs a
// value. A flag is a switch in every command that has it, or in none.
func takesValue(root *cobra.Command, name string) bool {
	found := false
	cli.Walk(root, func(cmd *cobra.Command) {
		if flag := cmd.Flag(name); flag != nil && flag.NoOptDefVal == "" {
			found = true
		}
	})
	return found
}

// acceptUnusedFlags lets every subcommand of cmd accept these flags, as in
// `token list --role agent`, which scripts may depend on. A subcommand that uses
// one defines it again; the others ignore it and leave it out of their help.
func acceptUnusedFlags(cmd *cobra.Command, names ...string) {
	flags := cmd.PersistentFlags()
	for _, name := range names {
		flags.String(name, "", "")
		flags.Lookup(name).Hidden = true
	}
}
