package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github-backup-mcp/cmd/internal/cli"
	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/openapi"
	"github-backup-mcp/upstream/sidecar/offline"
)

type restoreCommand struct {
	offline.Options
	at          string
	all, asJSON bool
}

func newRestoreCommand(env *setting.Env) *cobra.Command {
	var c restoreCommand
	cmd := &cobra.Command{
		Use:   "restore (NAME | --all) --to DIR",
		Short: "Make a git repository of a stored archive, or of each",
		Long: `Make a git repository of a stored archive, even one that has been removed.
DIR becomes the repository, and must be missing or empty. With --all, it holds
one for each archive, and a bad archive is named and does not stop the others.

` + storeHelp + `
So --history may mix repositories of the same name.

Exit status: 0 if all was restored, 1 if anything failed or is incomplete.
docs/restore.md is the runbook.`,
		Example: `  # Get the newest backup of cli.
  github-backup-sidecar restore cli --to cli

  # Get api as it was at the end of a day, with a commit for each backup until then.
  github-backup-sidecar restore api --to api --at 2026-06-01 --history

  # Get everything that was ever stored.
  github-backup-sidecar restore --all --to restored`,
		Args: c.check,
		RunE: func(cmd *cobra.Command, args []string) error {
			return withStore(cmd.Context(), env, func(store *offline.Store) error { return c.run(cmd.Context(), store, args) })
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&c.Dir, "to", "", "the `DIR` to restore to")
	flags.StringVar(&c.Version, "version", "", "a `VERSION` that the versions command lists")
	flags.StringVar(&c.at, "at", "", "the newest version by this ISO date or `TIME`; UTC unless it has a zone")
	flags.BoolVar(&c.History, "history", false, "make a commit of each earlier version too")
	flags.BoolVar(&c.all, "all", false, "restore every archive, removed ones included")
	flags.BoolVar(&c.asJSON, "json", false, "print JSON, a line for each archive")
	_ = cmd.MarkFlagDirname("to") // the flag exists
	return cmd
}

// check also parses --at.
func (c *restoreCommand) check(cmd *cobra.Command, args []string) (err error) {
	hasVersion, hasAt := cmd.Flags().Changed("version"), cmd.Flags().Changed("at")
	switch {
	case c.all && len(args) > 0 || !c.all && len(args) != 1:
		return errors.New("give one NAME, or --all")
	case c.Dir == "":
		return errors.New("give --to DIR, the folder to restore to")
	case hasVersion && hasAt:
		return errors.New("give --version or --at, not both")
	case hasVersion && c.all:
		return errors.New("a version belongs to one archive; with --all, use --at")
	case hasVersion && c.Version == "": // an unset shell variable must not mean the newest
		return errors.New("--version is empty")
	case hasAt:
		if c.At, err = openapi.ParseTime(c.at); err != nil {
			return fmt.Errorf("--at: %w", err)
		}
	}
	return nil
}

func (c *restoreCommand) run(ctx context.Context, store *offline.Store, args []string) error {
	progress := newProgressLine(os.Stderr)
	c.Progress = progress.update
	if c.all {
		progress.archives = store.Len()
		return c.runAll(ctx, store, progress)
	}
	out, err := store.Restore(ctx, args[0], c.Options)
	if err != nil {
		return err
	}
	progress.finish(func() { c.print(out) })
	if out.Status != offline.Restored {
		return cli.Exit(cli.ExitFailure)
	}
	return nil
}

func (c *restoreCommand) runAll(ctx context.Context, store *offline.Store, progress *progressLine) error {
	archives := map[string][]string{} // by status
	err := store.RestoreAll(ctx, c.Options, func(out offline.Outcome) {
		archives[out.Status] = append(archives[out.Status], printable(out.Archive))
		progress.finish(func() { c.print(out) })
	})
	if len(archives) == 0 {
		return err
	}
	if !c.asJSON {
		fmt.Printf("\nRestored %d of %d archives in full.\n", len(archives[offline.Restored]), store.Len())
	}
	for _, status := range []string{offline.Incomplete, offline.Failed} {
		if names := archives[status]; len(names) > 0 {
			slices.Sort(names)
			err = errors.Join(err, fmt.Errorf("%s: %s", status, strings.Join(names, ", ")))
		}
	}
	if len(archives[offline.Skipped]) == store.Len() {
		return errors.New("nothing had been stored by then")
	}
	return err
}

func (c *restoreCommand) print(out offline.Outcome) {
	name := printable(out.Archive)
	switch {
	case c.asJSON:
		printJSON(out)
		return
	case out.Status == offline.Failed:
		fmt.Fprintf(os.Stderr, "Failed to restore %s: %s\n", name, printable(out.Error))
		return
	case out.Status == offline.Skipped:
		fmt.Printf("Skipped %s: %s\n", name, out.Error)
		return
	case out.Status == offline.Incomplete:
		name = "only part of " + name
	}
	fmt.Printf("Restored %s to %s\n  Version %s, stored %s: %s, %s.\n", name, printable(out.Path),
		shortVersion(*out.Version), out.StoredAt.Format(time.RFC3339), count(out.Files, "file"), count(out.Commits, "commit"))
	for _, warning := range out.Warnings {
		fmt.Printf("  Warning: %s\n", warning)
	}
	for _, lack := range out.NotIncluded {
		fmt.Printf("  Not included: %s\n", printable(lack))
	}
}
