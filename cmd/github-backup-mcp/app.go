package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/gateway"
	"github-backup-mcp/policy"
	"github-backup-mcp/policy/state"
	"github-backup-mcp/upstream"
)

// app is a gateway wired to all that its settings name.
type app struct {
	*settings
	log     *slog.Logger
	store   *state.State
	clients *upstream.Clients
	gw      *gateway.Gateway
	rules   *policy.Rules // as loaded at the start

	cleanups []func()
}

// open wires an app, which must be closed. It makes no request. With quiet,
// the log holds only errors unless LOG_LEVEL asks for more.
func open(env *setting.Env, s *settings, quiet bool) (_ *app, err error) {
	if quiet && env.String("LOG_LEVEL", "") == "" {
		s.logLevel = slog.LevelError
	}
	a := &app{settings: s, log: slog.New(slog.NewJSONHandler(s.secrets.Writer(os.Stderr), &slog.HandlerOptions{Level: s.logLevel}))}
	slog.SetDefault(a.log) // so that no library logs past the redactor
	defer func() {
		if err != nil {
			a.close()
		}
	}()
	if s.demo {
		if err := a.startStandIns(); err != nil {
			return nil, fmt.Errorf("starting the demo's services: %w", err)
		}
	}

	s.state.Log, s.upstream.Log = a.log, a.log
	var storeErr, upstreamErr error
	if a.store, storeErr = openState(s.state); storeErr == nil {
		a.cleanups = append(a.cleanups, a.closeStore)
		if a.store.Shared() {
			s.upstream.Shared = a.store.Spend
		}
	}
	a.clients, upstreamErr = upstream.New(s.upstream)
	if err := errors.Join(env.Err(), storeErr, upstreamErr); err != nil {
		return nil, err
	}
	s.gateway.Upstream, s.gateway.State, s.gateway.Secrets, s.gateway.Log = a.clients, a.store, s.secrets, a.log
	a.gw = gateway.New(s.gateway)
	a.rules, err = a.loadPolicy()
	return a, err
}

func (a *app) close() {
	for _, cleanup := range slices.Backward(a.cleanups) {
		cleanup()
	}
}

func (a *app) closeStore() {
	if err := a.store.Close(); err != nil {
		a.log.Error("the audit trail may lack its last entries", "error", err)
	}
}

// loadPolicy puts the policy file in force, if there is one.
func (a *app) loadPolicy() (*policy.Rules, error) {
	if a.policyFile == "" {
		return nil, nil
	}
	text, err := setting.ReadText(a.policyFile)
	if err != nil {
		return nil, fmt.Errorf("MCP_POLICY_FILE: %w", err)
	}
	return a.gw.LoadPolicy(a.policyFile, text)
}

// openStore is for the commands that need nothing else, and so must not fail
// on a setting of the server's.
func openStore(env *setting.Env, demo bool) (store *state.State, where string, err error) {
	config := readState(env, demo)
	if err := env.Err(); err != nil {
		return nil, "", err
	}
	config.Operator = operator().ID
	store, err = openState(config)
	return store, placeOf(config), err
}

// openState names the one setting that readState leaves unchecked.
func openState(c state.Config) (*state.State, error) {
	store, err := state.Open(c)
	if err != nil {
		return nil, fmt.Errorf("MCP_REDIS_URL: %w", err)
	}
	return store, nil
}

func placeOf(c state.Config) string {
	if c.RedisURL != "" {
		return "Redis"
	}
	return c.Dir
}
