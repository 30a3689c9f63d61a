package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github-backup-mcp/cmd/internal/cli"
	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
)

func newTokenCommand(env *setting.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Mint, list and revoke bearer tokens",
		Long:  "Mint, list and revoke the bearer tokens that callers send over HTTP.\n\n" + storeHelp,
		Example: `  github-backup-mcp token mint --label my-agent --role agent
  github-backup-mcp token list`,
		Args: rejectUnknownCommand,
		RunE: cli.RequireSubcommand,
	}
	demo := addDemoFlag(cmd)
	acceptUnusedFlags(cmd, "label", "role", "expires")
	cmd.AddCommand(newTokenMintCommand(env, demo), newTokenListCommand(env, demo), newTokenRevokeCommand(env, demo))
	return cmd
}

func newTokenMintCommand(env *setting.Env, demo *bool) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mint --label LABEL --role ROLE",
		Short: "Create a token and print it",
		Long: `Create a token and print it. It cannot be shown again. Only the token goes to
standard output, so you can redirect it to a file.`,
		Example: `  github-backup-mcp token mint --label ci --role agent --expires 30d
  github-backup-mcp token mint --label prometheus --role reader > token.txt`,
		Args: exactArgs(0),
	}
	label := cmd.Flags().String("label", "", "a `LABEL` for the holder; policy and the audit trail call it token:LABEL")
	roleName := addRoleFlag(cmd, "the holder's `ROLE`: reader, agent or approver")
	expires := cmd.Flags().String("expires", "", "the token's lifetime, a `DURATION` like 12h or 30d (default no limit)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *label == "" || *roleName == "" {
			return cli.UsageErrorf("token mint needs --label, which names the holder, and --role: reader, agent or approver")
		}
		role, err := policy.ParseRole(*roleName)
		if err != nil {
			return cli.UsageErrorf("--role: %v", err)
		}
		var ttl time.Duration
		if *expires != "" {
			ttl, err = setting.ParseDuration(*expires)
			if err != nil || ttl <= 0 {
				return cli.UsageErrorf("--expires: %q is not a duration; write it like 12h or 30d", *expires)
			}
		}
		return withStore(env, *demo, func(s store) error { return mintToken(cmd.Context(), s, *label, role, ttl) })
	}
	return cmd
}

func mintToken(ctx context.Context, s store, label string, role policy.Role, ttl time.Duration) error {
	secret, minted, err := s.MintToken(ctx, label, role, ttl)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Minted %s (id %s, role %s) in %s. It is shown only this once:\n", minted.Caller().ID, minted.ID, role, s.location)
	if _, err := fmt.Println(secret); err != nil {
		if _, revokeErr := s.RevokeToken(ctx, minted.ID); revokeErr != nil {
			return fmt.Errorf("the token could not be shown (%s), and revoking it failed: %w", err.Error(), revokeErr)
		}
		// Not wrapped, because an error that wraps a broken pipe is not printed.
		return fmt.Errorf("the token could not be shown, so it is revoked: %s", err.Error())
	}
	return nil
}

func newTokenListCommand(env *setting.Env, demo *bool) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the tokens, without their secrets",
		Example: `  github-backup-mcp token list
  github-backup-mcp token list --json`,
		Args: exactArgs(0),
	}
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return withStore(env, *demo, func(s store) error { return listTokens(cmd.Context(), s, *asJSON) })
	}
	return cmd
}

// tokenList is the output of token list --json.
type tokenList struct {
	Tokens []tokenInfo `json:"tokens"`
}

// tokenInfo is separate from state.Token, so that the stored format can change
// without changing the output.
type tokenInfo struct {
	ID         string      `json:"id"`
	Label      string      `json:"label"`
	Role       policy.Role `json:"role"`
	CreatedAt  time.Time   `json:"created_at"`
	ExpiresAt  time.Time   `json:"expires_at,omitzero"`
	LastUsedAt time.Time   `json:"last_used_at,omitzero"`
}

func listTokens(ctx context.Context, s store, asJSON bool) error {
	tokens, err := s.Tokens(ctx)
	if err != nil {
		return err
	}
	if asJSON {
		list := tokenList{Tokens: make([]tokenInfo, len(tokens))}
		for i, t := range tokens {
			list.Tokens[i] = tokenInfo{t.ID, t.Label, t.Role, t.CreatedAt.UTC(), t.ExpiresAt.UTC(), t.LastUsedAt.UTC()}
		}
		return printJSON(list)
	}
	if len(tokens) == 0 {
		return printText(fmt.Sprintf("There is no token in %s.\n", s.location))
	}
	rows := make([][]string, len(tokens))
	for i, t := range tokens {
		rows[i] = []string{t.ID, t.Label, string(t.Role), formatTime(t.CreatedAt), formatTime(t.ExpiresAt), formatTime(t.LastUsedAt)}
	}
	return printText(formatTable([]string{"id", "label", "role", "created", "expires", "last used"}, rows))
}

func newTokenRevokeCommand(env *setting.Env, demo *bool) *cobra.Command {
	return &cobra.Command{
		Use:     "revoke ID",
		Short:   "Revoke a token",
		Long:    "Revoke the token with this id or label. Running gateways refuse it within 5 seconds.",
		Example: "  github-backup-mcp token revoke ci",
		Args:    exactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withStore(env, *demo, func(s store) error { return revokeToken(cmd.Context(), s, args[0]) })
		},
	}
}

func revokeToken(ctx context.Context, s store, idOrLabel string) error {
	revoked, err := s.RevokeToken(ctx, idOrLabel)
	if errors.Is(err, state.ErrNotFound) {
		return fmt.Errorf("no token in %s has that id or label; see `%s token list`", s.location, program)
	}
	if err != nil {
		return err
	}
	fmt.Printf("Revoked %s. Running gateways refuse it within 5 seconds.\n", revoked.Caller().ID)
	return nil
}
