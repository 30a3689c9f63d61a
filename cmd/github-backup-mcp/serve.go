package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/gateway"
)

// gcPercent suits a live heap of a few MiB, which the default would collect every few dozen calls.
const gcPercent = 200

func serve(ctx context.Context, env *setting.Env, args []string, demo bool) error {
	f := newFlags()
	f.hint = "; the server takes --transport, --host and --port, and any other command comes before its flags"
	listenFlags(f, env)
	if err := f.alone(args); err != nil {
		return err
	}
	var madeToken string
	if demo && env.String("MCP_AUTH_TOKEN", env.String("MCP_AUTH_TOKEN_FILE", "")) == "" {
		madeToken = rand.Text()
		env.Set("MCP_AUTH_TOKEN", madeToken)
	}
	a, err := open(env, readSettings(env, demo), false)
	if err != nil {
		return err
	}
	defer a.close()
	if err := a.checkWayIn(ctx); err != nil {
		return err
	}
	for _, warning := range a.warnings(env) {
		a.log.Warn(warning)
	}
	a.reloadOnHangUp(ctx)

	if a.transport == "stdio" {
		if demo {
			a.log.Warn(sampleNotice)
		}
		a.log.Info("serving MCP on standard input; for other uses see --help", "version", version)
		return a.gw.ServeStdio(ctx, os.Stdin, os.Stdout)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	l, err := net.Listen("tcp", a.address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --host and --port, or MCP_HOST and MCP_PORT", err)
	}
	defer l.Close()
	if demo {
		a.welcome(ctx, gateway.LocalURL(l), madeToken)
	}
	a.log.Info("listening", "url", gateway.LocalURL(l), "transport", a.transport, "version", version, "state", placeOf(a.state))
	go func() {
		for _, warning := range a.store.Warnings(ctx) {
			a.log.Warn(warning)
		}
	}()
	return a.gw.Serve(ctx, l, a.http)
}

// reloadOnHangUp reads the policy file again at each SIGHUP, until ctx ends.
func (a *app) reloadOnHangUp(ctx context.Context) {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-hangUps:
			}
			switch rules, err := a.loadPolicy(); {
			case err != nil:
				a.log.Error("the new policy is bad, so the old one stays", "error", err)
			case rules == nil:
				a.log.Warn("there is no MCP_POLICY_FILE to reload")
			default:
				a.log.Info("policy reloaded", "file", a.policyFile)
			}
		}
	}()
}

var errNoWayIn = errors.New("nobody could authenticate: set MCP_AUTH_TOKEN (say, to the output of `openssl rand -hex 32`), " +
	"or run `" + program + " token mint --label NAME --role agent`, or set MCP_OIDC_ISSUER")

// checkWayIn makes sure that a network transport could admit somebody.
func (a *app) checkWayIn(ctx context.Context) error {
	if a.demo || a.transport == "stdio" || a.http.Token != "" || a.http.OIDCIssuer != "" {
		return nil
	}
	tokens, err := a.store.Tokens(ctx)
	switch {
	case err != nil && a.store.Shared():
		return nil // Redis may come up after us, and until then no token is admitted
	case err != nil:
		return err
	case len(tokens) == 0:
		return errNoWayIn
	}
	return nil
}
