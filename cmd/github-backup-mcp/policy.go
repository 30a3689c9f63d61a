package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/gateway"
	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/redact"
)

func policyCommand(ctx context.Context, env *setting.Env, args []string) error {
	f := newFlags()
	f.hint = argumentHint
	demo, caller, role := f.Bool("demo", false, ""), f.String("caller", "env", ""), f.String("role", "", "")
	operands, err := f.operands(args)
	switch {
	case err != nil:
		return err
	case is(operands, "check", 1) && strings.TrimSpace(operands[1]) != "": // an unset $FILE must not pass
		env.Set("MCP_POLICY_FILE", operands[1])
	case !is(operands, "check", 0) && (len(operands) == 0 || operands[0] != "explain"):
		return badUsage("write policy check [FILE], or policy explain TOOL --caller C [name=value ...]")
	}
	a, err := open(env, readSettings(env, *demo), true)
	if err != nil {
		return err
	}
	defer a.close()
	if operands[0] == "explain" {
		return a.explain(ctx, *caller, *role, operands[1:])
	}

	sentences := a.rules.Describe()
	if a.policyFile == "" {
		fmt.Println("MCP_POLICY_FILE is not set, so there are no rules.")
	} else {
		fmt.Printf("%s is good, with %d rule(s).\n", a.policyFile, len(sentences))
	}
	for _, sentence := range sentences {
		fmt.Println(redact.Visible(sentence))
	}
	fmt.Println("Where no rule matches, reads are allowed, and writes need an approver (on stdio, a confirmation).")
	if a.gateway.ReadOnly {
		fmt.Println("MCP_READ_ONLY is on, so every write is refused whatever the rules say.")
	}
	return nil
}

func (a *app) explain(ctx context.Context, id, role string, operands []string) error {
	name, arguments, err := toolCall(operands)
	if err != nil {
		return err
	}
	caller, assumed, err := a.callerNamed(ctx, id, role)
	if err != nil {
		return err
	}
	verdict, err := a.gw.Explain(caller, name, arguments)
	if err != nil {
		return err
	}
	fmt.Printf("%s: %s\n", verdict.Decision, verdict.Reason)
	fmt.Printf("The caller is %s, with the role %s", caller.ID, caller.Role)
	if assumed {
		fmt.Print(" (assumed; name another with --role)")
	}
	if fmt.Println("."); verdict.Line > 0 {
		fmt.Printf("The rule is at %s:%d.\n", a.policyFile, verdict.Line)
	}
	return nil
}

// callerNamed gives a caller the role asked for, else the one that it is known to have.
func (a *app) callerNamed(ctx context.Context, id, role string) (c policy.Caller, assumed bool, err error) {
	c = policy.Caller{ID: id, Role: policy.Agent}
	fixed := id == "env" || id == gateway.Stdio.ID
	switch {
	case !fixed && !strings.HasPrefix(id, "token:") && !strings.HasPrefix(id, "oidc:"):
		return c, false, badUsage("--caller: %q is not token:LABEL, oidc:SUBJECT, env or stdio", id)
	case role != "":
		if c.Role, err = policy.ParseRole(role); err != nil {
			return c, false, badUsage("--role: %v", err)
		}
		return c, false, nil
	case fixed:
		return c, false, nil
	}
	tokens, err := a.store.Tokens(ctx)
	if i := slices.IndexFunc(tokens, func(t state.Token) bool { return strings.EqualFold(t.Caller().ID, id) }); i >= 0 {
		return tokens[i].Caller(), false, nil
	}
	return c, true, err
}
