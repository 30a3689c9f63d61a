package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
)

func token(ctx context.Context, env *setting.Env, args []string) error {
	f := newFlags()
	demo, label, role, expires := f.Bool("demo", false, ""), f.String("label", "", ""), f.String("role", "", ""), f.String("expires", "", "")
	operands, err := f.operands(args)
	if err != nil {
		return err
	}
	store, where, err := openStore(env, *demo)
	if err != nil {
		return err
	}
	defer store.Close()
	switch {
	case is(operands, "mint", 0):
		return mintToken(ctx, store, where, *label, *role, *expires)
	case is(operands, "list", 0):
		return listTokens(ctx, store, where)
	case is(operands, "revoke", 1):
		revoked, err := store.RevokeToken(ctx, operands[1])
		if errors.Is(err, state.ErrNotFound) {
			return fmt.Errorf("no token in %s has that id or label; see `%s token list`", where, program)
		} else if err != nil {
			return err
		}
		fmt.Printf("Revoked %s. Running gateways refuse it within 5 seconds.\n", revoked.Caller().ID)
		return nil
	}
	return badUsage("write token mint --label L --role R, token list, or token revoke ID")
}

func mintToken(ctx context.Context, store *state.State, where, label, roleName, expires string) error {
	if label == "" || roleName == "" {
		return badUsage("token mint needs --label, which names the holder, and --role: reader, agent or approver")
	}
	role, err := policy.ParseRole(roleName)
	if err != nil {
		return badUsage("--role: %v", err)
	}
	var ttl time.Duration
	if expires != "" {
		if ttl, err = setting.ParseDuration(expires); err != nil || ttl <= 0 {
			return badUsage("--expires: %q is not a length of time; write it like 12h or 30d", expires)
		}
	}
	secret, minted, err := store.MintToken(ctx, label, role, ttl)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Minted %s (id %s, role %s) in %s. It is shown only this once:\n", minted.Caller().ID, minted.ID, role, where)
	if _, err := fmt.Println(secret); err != nil {
		if _, revokeErr := store.RevokeToken(ctx, minted.ID); revokeErr != nil {
			return errors.Join(err, revokeErr)
		}
		return fmt.Errorf("the token could not be shown, so it is revoked: %s", err.Error())
	}
	return nil
}

func listTokens(ctx context.Context, store *state.State, where string) error {
	tokens, err := store.Tokens(ctx)
	if err != nil {
		return err
	}
	if len(tokens) == 0 {
		fmt.Printf("There is no token in %s.\n", where)
		return nil
	}
	rows := make([][]string, len(tokens))
	for i, t := range tokens {
		rows[i] = []string{t.ID, t.Label, string(t.Role), when(t.CreatedAt), when(t.ExpiresAt), when(t.LastUsedAt)}
	}
	fmt.Print(table([]string{"id", "label", "role", "created", "expires", "last used"}, rows))
	return nil
}
