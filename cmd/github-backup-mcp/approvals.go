package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github-backup-mcp/cmd/internal/cli"
	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
)

// approvalCommands holds what the approvals subcommands share.
type approvalCommands struct {
	env          *setting.Env
	demo, asJSON *bool
}

func newApprovalsCommand(env *setting.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approvals",
		Short: "List, approve and deny the writes that agents ask for",
		Long: `List, approve and deny the writes that agents ask for. With no subcommand, list them.
A decision is recorded under the name cli:USER.

` + storeHelp,
		Example: `  github-backup-mcp approvals list
  github-backup-mcp approvals approve ID`,
		Args: rejectUnknownCommand,
	}
	c := approvalCommands{env: env, demo: addDemoFlag(cmd), asJSON: cmd.PersistentFlags().Bool("json", false, "print JSON")}
	cmd.RunE = c.list
	acceptUnusedFlags(cmd, "reason")

	deny := &cobra.Command{
		Use:     "deny ID --reason TEXT",
		Short:   "Deny a request",
		Example: `  github-backup-mcp approvals deny ID --reason "wait for the nightly run"`,
		Args:    exactArgs(1),
		RunE:    c.deny,
	}
	deny.Flags().String("reason", "", "`TEXT` that tells the agent why (required)")
	cmd.AddCommand(deny,
		&cobra.Command{
			Use:   "list",
			Short: "List the requests that wait for an approver",
			Example: `  github-backup-mcp approvals list
  github-backup-mcp approvals list --json`,
			Args: exactArgs(0),
			RunE: c.list,
		},
		&cobra.Command{
			Use:     "show ID",
			Short:   "Show a request in full, with its status",
			Example: "  github-backup-mcp approvals show ID",
			Args:    exactArgs(1),
			RunE:    c.show,
		},
		&cobra.Command{
			Use:     "approve ID",
			Short:   "Approve a request",
			Long:    "Approve a request. The write runs when the agent repeats its call.",
			Example: "  github-backup-mcp approvals approve ID",
			Args:    exactArgs(1),
			RunE:    c.approve,
		})
	return cmd
}

func (c approvalCommands) list(cmd *cobra.Command, _ []string) error {
	return withStore(c.env, *c.demo, func(s store) error { return listApprovals(cmd.Context(), s, *c.asJSON) })
}

func (c approvalCommands) show(cmd *cobra.Command, args []string) error {
	return c.printApproval(func(s store) (state.Approval, error) { return s.Approval(cmd.Context(), args[0]) })
}

func (c approvalCommands) approve(cmd *cobra.Command, args []string) error {
	if cmd.Flag("reason").Value.String() != "" {
		return cli.UsageErrorf("approve takes no reason; did you mean approvals deny ID --reason TEXT?")
	}
	return c.printApproval(func(s store) (state.Approval, error) {
		return s.Decide(cmd.Context(), args[0], operator(), true, "")
	})
}

func (c approvalCommands) deny(cmd *cobra.Command, args []string) error {
	reason := cmd.Flag("reason").Value.String()
	if strings.TrimSpace(reason) == "" {
		return cli.UsageErrorf("a denial needs a reason; write approvals deny ID --reason TEXT")
	}
	return c.printApproval(func(s store) (state.Approval, error) {
		// The reason is stored, so redact every secret that this user's settings reveal.
		redacted, _ := readSettings(c.env, *c.demo).secrets.String(reason)
		return s.Decide(cmd.Context(), args[0], operator(), false, redacted)
	})
}

// printApproval opens the store, and prints the approval that get returns.
func (c approvalCommands) printApproval(get func(store) (state.Approval, error)) error {
	return withStore(c.env, *c.demo, func(s store) error {
		a, err := get(s)
		switch {
		case errors.Is(err, state.ErrNotFound):
			return fmt.Errorf("no approval in %s has that id; run this as the gateway's user and with its MCP_STATE_DIR, or with --demo for the demo", s.location)
		case errors.Is(err, state.ErrAlreadyDecided):
			return fmt.Errorf("%w, by %s, and is now %s", err, a.DecidedBy, a.Status)
		case err != nil:
			return err
		case *c.asJSON:
			return printJSON(newApprovalInfo(&a))
		}
		return printText(formatApproval(&a))
	})
}

// approvalList is the output of approvals list --json.
type approvalList struct {
	Approvals []approvalInfo `json:"approvals"`
}

// approvalInfo is what --json shows of an approval. It never holds the approval token.
type approvalInfo struct {
	ID        string       `json:"id"`
	Caller    string       `json:"caller"`
	Tool      string       `json:"tool"`
	Preview   string       `json:"preview"`
	Context   string       `json:"context,omitempty"`
	Status    state.Status `json:"status"`
	CreatedAt time.Time    `json:"created_at"`
	ExpiresAt time.Time    `json:"expires_at"`
	DecidedBy string       `json:"decided_by,omitempty"`
	DecidedAt time.Time    `json:"decided_at,omitzero"`
	Reason    string       `json:"reason,omitempty"`
}

func newApprovalInfo(a *state.Approval) approvalInfo {
	return approvalInfo{
		ID: a.ID, Caller: a.Caller, Tool: a.Tool, Preview: a.Preview, Context: a.Context,
		Status: a.Status, CreatedAt: a.CreatedAt.UTC(), ExpiresAt: a.ExpiresAt.UTC(),
		DecidedBy: a.DecidedBy, DecidedAt: a.DecidedAt.UTC(), Reason: a.Reason,
	}
}

func listApprovals(ctx context.Context, s store, asJSON bool) error {
	pending, err := s.Pending(ctx)
	if err != nil {
		return err
	}
	// The others wait for their own caller's confirmation.
	pending = slices.DeleteFunc(pending, func(a state.Approval) bool { return a.Mode != policy.Approve })
	if asJSON {
		list := approvalList{Approvals: make([]approvalInfo, len(pending))}
		for i, a := range pending {
			list.Approvals[i] = newApprovalInfo(&a)
		}
		return printJSON(list)
	}
	if len(pending) == 0 {
		return printText(fmt.Sprintf("Nothing in %s awaits an approver.\n", s.location))
	}
	rows := make([][]string, len(pending))
	for i, a := range pending {
		action, _, _ := strings.Cut(a.Preview, "\n")
		rows[i] = []string{a.ID, a.Caller, a.Tool, timeLeft(&a), action}
	}
	table := formatTable([]string{"id", "caller", "tool", "time left", "action"}, rows)
	return printText(fmt.Sprintf("%s\nRead one in full with `%s approvals show ID`.\n", table, program))
}

func timeLeft(a *state.Approval) string { return time.Until(a.ExpiresAt).Round(time.Second).String() }

// formatApproval indents the text that the agent wrote, so that it cannot fake
// a line such as "Status: approved".
func formatApproval(a *state.Approval) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Approval %s: %s asks to run %s.\n\n    %s\n\n", a.ID, a.Caller, a.Tool, hangingIndent(a.Preview, "    "))
	if a.Context != "" {
		fmt.Fprintf(&b, "Context, in the agent's words:\n    %s\n\n", hangingIndent(a.Context, "    "))
	}
	fmt.Fprintf(&b, "Status: %s", a.Status)
	if a.Status == state.Pending || a.Status == state.Approved {
		fmt.Fprintf(&b, ", for %s more", timeLeft(a))
	}
	if a.DecidedBy != "" {
		fmt.Fprintf(&b, "\nDecided by %s at %s", a.DecidedBy, formatTime(a.DecidedAt))
	}
	if a.Reason != "" {
		fmt.Fprintf(&b, "\nReason: %s", a.Reason)
	}
	return b.String() + "\n"
}
