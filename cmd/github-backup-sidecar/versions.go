package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/upstream/sidecar/offline"
)

const storeHelp = `It needs only git and BACKUP_ARCHIVE_PATH: the worker's _Repos folder, or a fresh
or bare clone of its remote. NAME is the archive's short name, such as api for
api.tar.gz. The store alone cannot tell two owners apart.`

func newVersionsCommand(env *setting.Env) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "versions NAME",
		Short: "List the stored versions of an archive",
		Long:  "List the stored versions of an archive, newest first, even if it has been removed.\n\n" + storeHelp,
		Example: `  github-backup-sidecar versions api
  github-backup-sidecar versions api --json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one NAME, such as api")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return withStore(cmd.Context(), env, func(store *offline.Store) error {
				file, versions, err := store.Versions(cmd.Context(), args[0])
				switch {
				case err != nil:
					return err
				case asJSON:
					printJSON(versionList{file, versions})
					return nil
				}
				return printVersions(versions)
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

type versionList struct {
	Archive  string            `json:"archive"`
	Versions []offline.Version `json:"versions"`
}

func printVersions(versions []offline.Version) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "VERSION\tSTORED\tBYTES\tREMOVED")
	for _, v := range versions {
		size, removed := fmt.Sprint(v.SizeBytes), "-"
		if v.Missing {
			size = "missing"
		}
		if v.RemovedAt != nil {
			removed = v.RemovedAt.Format(time.RFC3339)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", shortVersion(v), v.StoredAt.Format(time.RFC3339), size, removed)
	}
	return table.Flush()
}

func shortVersion(v offline.Version) string {
	if v.Commit == "" {
		return offline.Uncommitted
	}
	return fmt.Sprintf("%.12s", v.Commit)
}

// withStore calls use with the store in BACKUP_ARCHIVE_PATH.
func withStore(ctx context.Context, env *setting.Env, use func(*offline.Store) error) error {
	dir := env.Path("BACKUP_ARCHIVE_PATH")
	if dir == "" {
		env.Fail("BACKUP_ARCHIVE_PATH", "is required; name the worker's _Repos folder, or a clone of its remote")
	}
	if err := env.Err(); err != nil {
		return err
	}
	limitMemory()
	store, err := offline.Open(ctx, dir)
	if err != nil {
		return err
	}
	defer store.Close()
	return use(store)
}
