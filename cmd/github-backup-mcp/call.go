package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github-backup-mcp/cmd/internal/cli"
	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/gateway"
	"github-backup-mcp/redact"
)

const (
	exitAtRisk       = 3
	restoreTool      = "restore_repository"
	toolArgumentHint = "write a tool's arguments as name=value, with no dashes"
)

type callOptions struct {
	demo, asJSON, failOnRisk bool
	url                      *string // nil for a local call
}

func newCallCommand(env *setting.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call TOOL [name=value ...]",
		Short: "Call one tool and print its result",
		Long: `Call one tool as the caller "stdio", and print its result. Policy applies, and the
call is recorded in the audit trail. docs/tools.md lists the tools and their arguments.

With --url, a running gateway makes the call, as the holder of the token in
MCP_AUTH_TOKEN or MCP_AUTH_TOKEN_FILE. No other setting is needed:
  github-backup-mcp call --url https://mcp.example.com audit_backup_coverage

A write that needs consent prints a preview and an approval token, does nothing else,
and exits 0. A script should look for "executed" in the output of --json.`,
		Example: `  github-backup-mcp call list_backup_runs status=failed limit=5
  github-backup-mcp call --demo get_backup_run_details run_id=45 --json

  # For cron: exit 3 unless the verdict is ok.
  github-backup-mcp call audit_backup_coverage --fail-on-risk`,
		ValidArgsFunction: completeFirstArg(toolNames()),
	}
	demo, asJSON, url := addDemoFlag(cmd), addJSONFlag(cmd), addURLFlag(cmd)
	failOnRisk := cmd.Flags().Bool("fail-on-risk", false, "with "+auditTool+", exit 3 unless the verdict is ok")
	cli.HintOnUnknownFlag(cmd, toolArgumentHint)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return call(cmd.Context(), env, args, callOptions{demo: *demo, asJSON: *asJSON, failOnRisk: *failOnRisk, url: url()})
	}
	return cmd
}

func call(ctx context.Context, env *setting.Env, args []string, opts callOptions) error {
	name, arguments, err := parseToolCall(args)
	if err != nil {
		return err
	}
	if opts.failOnRisk && name != auditTool {
		return cli.UsageErrorf("--fail-on-risk works only with %s", auditTool)
	}
	callTool, done, err := openCaller(ctx, env, name, opts)
	if err != nil {
		return err
	}
	defer done()
	doc, failed := callTool(ctx, name, arguments)
	var result toolResult
	if err := json.Unmarshal(doc, &result); err != nil {
		return err
	}
	switch {
	case opts.asJSON:
		_, err = fmt.Println(redact.VisibleJSON(doc))
	case failed:
		return result.failure()
	default:
		err = printResult(os.Stdout, name, doc, &result)
	}
	switch {
	case failed:
		return cli.Exit(cli.ExitFailure)
	case opts.failOnRisk && result.Verdict != "ok":
		return cli.Exit(exitAtRisk)
	}
	return err
}

// A toolCaller returns a tool's result, or its error if failed is true.
type toolCaller func(ctx context.Context, name string, arguments json.RawMessage) (doc json.RawMessage, failed bool)

// openCaller prepares calls of a tool, in this process or at opts.url. Call done after the last.
func openCaller(ctx context.Context, env *setting.Env, tool string, opts callOptions) (_ toolCaller, done func(), _ error) {
	if opts.url != nil {
		if opts.demo {
			return nil, nil, cli.UsageErrorf("give --demo or --url, not both; a running demo needs only --url")
		}
		r, err := openRemote(env, *opts.url)
		if err != nil {
			return nil, nil, err
		}
		return r.call, func() {}, nil
	}
	a, err := openQuietApp(env, readSettings(env, opts.demo))
	if err != nil {
		return nil, nil, err
	}
	if readsHistory(tool) {
		a.preloadHistory(ctx)
	}
	return func(ctx context.Context, name string, arguments json.RawMessage) (json.RawMessage, bool) {
		doc, failed := a.gw.Call(ctx, gateway.Stdio, name, arguments)
		var result toolResult
		if opts.demo && name == restoreTool && json.Unmarshal(doc, &result) == nil && result.JobID != "" && !result.Replayed {
			return a.awaitDemoJob(ctx, result.JobID)
		}
		return doc, failed
	}, a.close, nil
}

// parseToolCall parses TOOL [name=value ...]. Every value becomes a JSON string,
// which tools accept for an argument of any type.
func parseToolCall(args []string) (name string, arguments json.RawMessage, err error) {
	if len(args) == 0 {
		return "", nil, cli.UsageErrorf("name a tool, such as %s; docs/tools.md lists them", auditTool)
	}
	var members [][]byte // a map would hide from the tool that a name was given twice
	for _, arg := range args[1:] {
		key, value, ok := strings.Cut(arg, "=")
		if !ok {
			return "", nil, cli.UsageErrorf("%q is not name=value; put a value that has spaces in quotes", arg)
		}
		object, _ := json.Marshal(map[string]string{key: value}) // strings always encode
		members = append(members, object[1:len(object)-1])
	}
	return args[0], fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}
