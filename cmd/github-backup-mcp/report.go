package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github-backup-mcp/cmd/internal/cli"
	"github-backup-mcp/cmd/internal/report"
	"github-backup-mcp/cmd/internal/setting"
)

type reportArguments struct {
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	Cursor string `json:"cursor,omitempty"`
}

func newReportCommand(env *setting.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Write the recovery report as Markdown, CSV or HTML",
		Long: `Write what could have been recovered in a period, by default the last 30 days: each
repository's newest recovery point, longest gap, last verification and proof, failures
and fixes, and then restores and accepted risks. docs/reports.md defines the figures.`,
		Example: `  github-backup-mcp report --demo
  github-backup-mcp report --from 2026-01-01 --to 2026-03-31 --output q1.html
  github-backup-mcp report --url https://mcp.example.com --format csv`,
		Args: exactArgs(0),
	}
	var period reportArguments
	cmd.Flags().StringVar(&period.From, "from", "", "the period's first `DATE` or time, by default 30 days before its end")
	cmd.Flags().StringVar(&period.To, "to", "", "its last `DATE` or time, by default now")
	format := cmd.Flags().String("format", "", "the `FORMAT`: markdown, csv or html; by default as --output's name ends, or else markdown")
	output := cmd.Flags().String("output", "", "write to this `FILE` instead of standard output")
	completeFlag(cmd, "format", "markdown", "csv", "html")
	demo, url := addDemoFlag(cmd), addURLFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		render := renderer(cmp.Or(*format, strings.TrimPrefix(filepath.Ext(*output), "."), "markdown"))
		if render == nil {
			return cli.UsageErrorf("give --format markdown, csv or html")
		}
		r, err := fetchReport(cmd.Context(), env, period, callOptions{demo: *demo, url: url()})
		if err != nil {
			return err
		}
		if !r.Whole() {
			fmt.Fprintln(os.Stderr, "Warning: the report is NOT COMPLETE; its notes say why.")
		}
		if *output != "" && *output != "-" {
			return os.WriteFile(*output, render(r), 0o600)
		}
		_, err = os.Stdout.Write(render(r))
		return err
	}
	return cmd
}

// renderer returns nil for an unknown format.
func renderer(format string) func(*report.Report) []byte {
	switch strings.ToLower(format) {
	case "markdown", "md":
		return (*report.Report).Markdown
	case "csv":
		return (*report.Report).CSV
	case "html", "htm":
		return (*report.Report).HTML
	}
	return nil
}

// fetchReport reads every page, so that a failure leaves no half of a report.
func fetchReport(ctx context.Context, env *setting.Env, args reportArguments, opts callOptions) (*report.Report, error) {
	callTool, done, err := openCaller(ctx, env, reportTool, opts)
	if err != nil {
		return nil, err
	}
	defer done()
	for r := new(report.Report); ; {
		arguments, _ := json.Marshal(args) // strings always encode
		doc, failed := callTool(ctx, reportTool, arguments)
		if failed {
			var result toolResult
			if err := json.Unmarshal(doc, &result); err != nil {
				return nil, err
			}
			return nil, result.failure()
		}
		if args.Cursor, err = r.Add(doc); err != nil || args.Cursor == "" {
			return r, err
		}
	}
}
