package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/redact"
)

func approvals(ctx context.Context, env *setting.Env, args []string) error {
	f := newFlags()
	demo, reason := f.Bool("demo", false, ""), f.String("reason", "", "")
	operands, err := f.operands(args)
	if err != nil {
		return err
	}
	store, where, err := openStore(env, *demo)
	if err != nil {
		return err
	}
	defer store.Close()

	var a state.Approval
	switch {
	case len(operands) == 0, is(operands, "list", 0):
		return listApprovals(ctx, store, where)
	case is(operands, "show", 1):
		a, err = store.Approval(ctx, operands[1])
	case is(operands, "approve", 1) && *reason == "": // with one, deny may have been meant
		a, err = store.Decide(ctx, operands[1], operator(), true, "")
	case is(operands, "deny", 1) && strings.TrimSpace(*reason) != "":
		// Whichever of the server's secrets can be read here is kept out of the store.
		text, _ := readSettings(env, *demo).secrets.String(*reason)
		a, err = store.Decide(ctx, operands[1], operator(), false, text)
	default:
		return badUsage("write approvals list, approvals show ID, approvals approve ID, or approvals deny ID --reason TEXT")
	}
	switch {
	case errors.Is(err, state.ErrNotFound):
		return fmt.Errorf("no approval in %s has that id; run this as the gateway's user and with its MCP_STATE_DIR, or with --demo for the demo", where)
	case errors.Is(err, state.ErrAlreadyDecided):
		return fmt.Errorf("%w, by %s, and is now %s", err, a.DecidedBy, a.Status)
	case err != nil:
		return err
	}
	fmt.Print(redact.Visible(describe(&a)))
	return nil
}

// operator is whoever runs this command, and so can open the store itself.
func operator() policy.Caller {
	name := strconv.Itoa(os.Getuid())
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	return policy.Caller{ID: "cli:" + name, Role: policy.Approver}
}

func listApprovals(ctx context.Context, store *state.State, where string) error {
	pending, err := store.Pending(ctx)
	if err != nil {
		return err
	}
	pending = slices.DeleteFunc(pending, func(a state.Approval) bool { return a.Mode != policy.Approve })
	if len(pending) == 0 {
		fmt.Printf("Nothing in %s awaits an approver.\n", where)
		return nil
	}
	rows := make([][]string, len(pending))
	for i, a := range pending {
		action, _, _ := strings.Cut(a.Preview, "\n")
		rows[i] = []string{a.ID, a.Caller, a.Tool, timeLeft(&a), action}
	}
	fmt.Print(redact.Visible(table([]string{"id", "caller", "tool", "time left", "action"}, rows)))
	fmt.Printf("\nRead one in full with `%s approvals show ID`.\n", program)
	return nil
}

func timeLeft(a *state.Approval) string { return time.Until(a.ExpiresAt).Round(time.Second).String() }

// describe sets the agent's own words off by a margin, so that they cannot pass for ours.
func describe(a *state.Approval) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Approval %s: %s asks to run %s.\n\n    %s\n\n", a.ID, a.Caller, a.Tool, indented(a.Preview, "    "))
	if a.Context != "" {
		fmt.Fprintf(&b, "Context, in the agent's words:\n    %s\n\n", indented(a.Context, "    "))
	}
	fmt.Fprintf(&b, "Status: %s", a.Status)
	if a.Status == state.Pending || a.Status == state.Approved {
		fmt.Fprintf(&b, ", for %s more", timeLeft(a))
	}
	if a.DecidedBy != "" {
		fmt.Fprintf(&b, "\nDecided by %s at %s", a.DecidedBy, when(a.DecidedAt))
	}
	if a.Reason != "" {
		fmt.Fprintf(&b, "\nReason: %s", a.Reason)
	}
	return b.String() + "\n"
}
