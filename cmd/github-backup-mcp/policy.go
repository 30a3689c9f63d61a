package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github-backup-mcp/cmd/internal/cli"
	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/gateway"
	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
)

func newPolicyCommand(env *setting.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Check a policy file, or explain what it decides",
		Long:  "Check a policy file, or explain what it decides. docs/policy.md describes the rules.",
		Example: `  github-backup-mcp policy check policy.yaml
  github-backup-mcp policy explain trigger_backup_run`,
		Args: rejectUnknownCommand,
		RunE: cli.RequireSubcommand,
	}
	demo := addDemoFlag(cmd)
	acceptUnusedFlags(cmd, "caller", "role")
	cmd.AddCommand(newPolicyCheckCommand(env, demo), newPolicyExplainCommand(env, demo))
	return cmd
}

func newPolicyCheckCommand(env *setting.Env, demo *bool) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Check a policy file, and list its rules",
		Long:  "Check a policy file, and say what each rule does. FILE defaults to MCP_POLICY_FILE.",
		Example: `  github-backup-mcp policy check policy.yaml
  MCP_POLICY_FILE=policy.yaml github-backup-mcp policy check --json`,
		Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return nil, cobra.ShellCompDirectiveDefault // file names
		},
	}
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 1 {
			if strings.TrimSpace(args[0]) == "" { // policy check "$FILE" must fail if FILE is unset
				return cli.UsageErrorf("the file name is blank")
			}
			env.Set("MCP_POLICY_FILE", args[0])
		}
		a, err := openQuietApp(env, readSettings(env, *demo))
		if err != nil {
			return err
		}
		defer a.close()
		summary := policySummary{File: a.policyFile, Rules: []ruleInfo{}, ReadOnly: a.gateway.ReadOnly}
		for _, description := range a.rules.Describe() {
			summary.Rules = append(summary.Rules, ruleInfo{description})
		}
		if *asJSON {
			return printJSON(summary)
		}
		return printText(summary.String())
	}
	return cmd
}

// policySummary is the output of policy check.
type policySummary struct {
	File     string     `json:"file,omitempty"`
	Rules    []ruleInfo `json:"rules"`
	ReadOnly bool       `json:"read_only"`
}

type ruleInfo struct {
	Description string `json:"description"`
}

func (s policySummary) String() string {
	var b strings.Builder
	if s.File == "" {
		b.WriteString("MCP_POLICY_FILE is not set, so there are no rules.\n")
	} else {
		fmt.Fprintf(&b, "%s is good, with %d rule(s).\n", s.File, len(s.Rules))
	}
	for _, rule := range s.Rules {
		b.WriteString(rule.Description + "\n")
	}
	b.WriteString("Where no rule matches, reads are allowed, and writes need an approver (on stdio, a confirmation).\n")
	if s.ReadOnly {
		b.WriteString("MCP_READ_ONLY is on, so every write is refused whatever the rules say.\n")
	}
	return b.String()
}

func newPolicyExplainCommand(env *setting.Env, demo *bool) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain TOOL [name=value ...]",
		Short: "Say what policy would decide about a call",
		Long: `Say whether MCP_POLICY_FILE would allow a call, deny it, or ask for consent, and which
rule decides. The call is not made.`,
		Example: `  github-backup-mcp policy explain trigger_backup_run --caller token:ci target_repo=acme/api
  github-backup-mcp policy explain list_backup_runs --caller oidc:ana --role reader --json`,
		ValidArgsFunction: completeFirstArg(toolNames()),
	}
	callerID := cmd.Flags().String("caller", "env", "the `CALLER`: token:LABEL, oidc:SUBJECT, stdio, or env for MCP_AUTH_TOKEN")
	completeFlag(cmd, "caller", "env", "stdio")
	role := addRoleFlag(cmd, "the caller's `ROLE` (default the role of its token, or else agent)")
	asJSON := addJSONFlag(cmd)
	cli.HintOnUnknownFlag(cmd, toolArgumentHint)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a, err := openQuietApp(env, readSettings(env, *demo))
		if err != nil {
			return err
		}
		defer a.close()
		e, err := a.explain(cmd.Context(), *callerID, *role, args)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(e)
		}
		return printText(e.String())
	}
	return cmd
}

// explanation is the output of policy explain.
type explanation struct {
	Decision    policy.Decision `json:"decision"`
	Reason      string          `json:"reason"`
	Caller      string          `json:"caller"`
	Role        policy.Role     `json:"role"`
	RoleAssumed bool            `json:"role_assumed"`
	File        string          `json:"file,omitempty"` // with Line, the rule that decided, if one did
	Line        int             `json:"line,omitempty"`
}

func (e explanation) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\nThe caller is %s, with the role %s", e.Decision, e.Reason, e.Caller, e.Role)
	if e.RoleAssumed {
		b.WriteString(" (assumed; name another with --role)")
	}
	b.WriteString(".\n")
	if e.Line > 0 {
		fmt.Fprintf(&b, "The rule is at %s:%d.\n", e.File, e.Line)
	}
	return b.String()
}

func (a *app) explain(ctx context.Context, callerID, role string, args []string) (explanation, error) {
	name, arguments, err := parseToolCall(args)
	if err != nil {
		return explanation{}, err
	}
	caller, assumed, err := a.resolveCaller(ctx, callerID, role)
	if err != nil {
		return explanation{}, err
	}
	verdict, err := a.gw.Explain(caller, name, arguments)
	if err != nil {
		return explanation{}, err
	}
	e := explanation{Decision: verdict.Decision, Reason: verdict.Reason, Caller: caller.ID, Role: caller.Role, RoleAssumed: assumed}
	if verdict.Line > 0 {
		e.File, e.Line = a.policyFile, verdict.Line
	}
	return e, nil
}

// resolveCaller returns the caller with this id. Its role is the given one, or
// else that of its token. If neither is known, the role is assumed to be agent.
func (a *app) resolveCaller(ctx context.Context, id, role string) (c policy.Caller, assumed bool, err error) {
	c = policy.Caller{ID: id, Role: policy.Agent}
	alwaysAgent := id == "env" || id == gateway.Stdio.ID
	switch {
	case !alwaysAgent && !strings.HasPrefix(id, "token:") && !strings.HasPrefix(id, "oidc:"):
		return c, false, cli.UsageErrorf("--caller: %q is not token:LABEL, oidc:SUBJECT, env or stdio", id)
	case role != "":
		c.Role, err = policy.ParseRole(role)
		if err != nil {
			return c, false, cli.UsageErrorf("--role: %v", err)
		}
		return c, false, nil
	case alwaysAgent:
		return c, false, nil
	}
	tokens, err := a.store.Tokens(ctx)
	if i := slices.IndexFunc(tokens, func(t state.Token) bool { return strings.EqualFold(t.Caller().ID, id) }); i >= 0 {
		return tokens[i].Caller(), false, nil
	}
	return c, true, err
}
