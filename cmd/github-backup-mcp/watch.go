package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/gateway"
)

// The settings of the watcher and of webhooks, and doctor's checks of them.

// unquoted drops the quotes that Docker's --env-file leaves round a value.
func unquoted(value string) string { return strings.TrimSpace(strings.Trim(value, `"'`)) }

// readSecretURL reads a URL that is itself a credential.
func readSecretURL(env *setting.Env, name string) string {
	address := unquoted(env.Secret(name))
	if address != "" && !setting.IsWebURL(address) {
		env.Fail(name, "is not an http or https URL")
	}
	env.AddSecrets(address)
	return address
}

func readWebhookFormat(env *setting.Env) string {
	format := strings.ToLower(unquoted(env.String("MCP_WEBHOOK_FORMAT", "slack")))
	if !slices.Contains([]string{"slack", "discord", "teams", "ntfy", "json"}, format) {
		env.Fail("MCP_WEBHOOK_FORMAT", "%q is not slack, discord, teams, ntfy or json", format)
	}
	return format
}

// readWatch turns the watcher on if any setting asks for what only it does.
func readWatch(env *setting.Env, demo bool) gateway.Watch {
	w := gateway.Watch{AlertURL: readSecretURL(env, "MCP_ALERT_WEBHOOK_URL"), HeartbeatURL: readSecretURL(env, "MCP_HEARTBEAT_URL")}
	if w.AlertURL != "" || w.HeartbeatURL != "" || env.String("MCP_WATCH_INTERVAL", "") != "" {
		usual := 15 * time.Minute
		if demo {
			usual = 5 * time.Second // nobody tries a demo for a quarter of an hour
		}
		w.Interval = env.Duration("MCP_WATCH_INTERVAL", usual, time.Second)
	}
	if every := strings.ToLower(unquoted(env.String("MCP_VERIFY_EVERY", ""))); every != "off" && every != "0" {
		w.VerifyEvery = env.Duration("MCP_VERIFY_EVERY", 7*day, time.Second)
	}
	return w
}

// watchWarnings describes the settings of the watcher and of webhooks that are probably a mistake.
func (s *settings) watchWarnings(env *setting.Env) (warnings []string) {
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	w, format := s.gateway.Watch, s.gateway.WebhookFormat
	for _, hook := range []struct {
		name, url  string
		hasNotices bool
	}{{"MCP_APPROVAL_WEBHOOK_URL", s.gateway.WebhookURL, true}, {"MCP_ALERT_WEBHOOK_URL", w.AlertURL, true}, {"MCP_HEARTBEAT_URL", w.HeartbeatURL, false}} {
		if isInsecureURL(hook.url) {
			warn("%s is plain HTTP to another host, so it can be read in transit. Use https", hook.name)
		}
		if likely := likelyFormat(hook.url); hook.hasNotices && likely != "" && likely != format {
			warn("%s looks like an address of %s, but notices are sent in the format %s. Set MCP_WEBHOOK_FORMAT=%[2]s", hook.name, likely, format)
		}
	}
	if env.String("MCP_WEBHOOK_FORMAT", "") != "" && w.AlertURL == "" && s.gateway.WebhookURL == "" {
		warn("MCP_WEBHOOK_FORMAT does nothing, since no notice is sent. Set MCP_ALERT_WEBHOOK_URL or MCP_APPROVAL_WEBHOOK_URL too")
	}
	switch {
	case w.Interval == 0 && w.VerifyEvery > 0 && env.String("MCP_VERIFY_EVERY", "") != "":
		warn("MCP_VERIFY_EVERY does nothing, since the watcher is off. Set MCP_WATCH_INTERVAL or MCP_ALERT_WEBHOOK_URL too")
	case w.Interval == 0:
	case s.transport == "stdio":
		warn("the watcher does not run on stdio, so MCP_WATCH_INTERVAL, MCP_ALERT_WEBHOOK_URL and MCP_HEARTBEAT_URL do nothing. Serve with --transport http")
	case w.AlertURL == "" && w.HeartbeatURL != "":
		warn("MCP_HEARTBEAT_URL is called whatever the verdict, and no notice is sent of findings. Set MCP_ALERT_WEBHOOK_URL too, or alert on /metrics")
	case w.AlertURL != "" && s.gateway.PublicURL == "" && !s.demo:
		warn("the links in notices lead to the gateway's own address. If others read them, set MCP_PUBLIC_URL")
	}
	return warnings
}

// likelyFormat returns the format that a well-known service's address needs, or "".
func likelyFormat(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	under := func(domains ...string) bool {
		return slices.ContainsFunc(domains, func(d string) bool { return strings.HasSuffix("."+strings.ToLower(u.Hostname()), "."+d) })
	}
	switch {
	case under("slack.com"), under("discord.com", "discordapp.com") && strings.HasSuffix(u.Path, "/slack"):
		return "slack"
	case under("discord.com", "discordapp.com"):
		return "discord"
	case under("webhook.office.com", "api.powerplatform.com"):
		return "teams"
	case under("ntfy.sh"):
		return "ntfy"
	}
	return ""
}

// checkWatcher says what the watcher will do, and what the stored state shows of one that runs. It sends nothing.
func (d *doctor) checkWatcher(ctx context.Context) {
	w := d.gateway.Watch
	if w.Interval == 0 {
		if d.transport != "stdio" {
			d.add(statusWarn, "watcher", "is off, so nobody learns of a bad backup without asking. Set MCP_ALERT_WEBHOOK_URL")
		}
		return
	}
	if d.transport != "stdio" {
		plan := []string{"audits every " + w.Interval.String()}
		if w.VerifyEvery > 0 {
			plan = append(plan, "verifies each archive every "+w.VerifyEvery.String())
		}
		if w.AlertURL != "" {
			plan = append(plan, "sends notices in the format "+d.gateway.WebhookFormat)
		}
		if w.HeartbeatURL != "" {
			plan = append(plan, "calls MCP_HEARTBEAT_URL")
		}
		d.add(statusOK, "watcher", strings.Join(plan, ", "))
	}
	status, statusErr := d.store.WatchStatus(ctx)
	unsent, unsentErr := d.store.UnsentNotices(ctx)
	switch err := cmp.Or(statusErr, unsentErr); {
	case err != nil:
		d.addOutcome("watcher", err, "")
	case status == nil:
		d.add(statusWarn, "watcher", "has made no audit yet; it runs while the gateway serves HTTP")
	case time.Now().After(status.StaleAt):
		d.add(statusWarn, "watcher", fmt.Sprintf("has made no audit for %s; check that the gateway is running", time.Since(status.AuditedAt).Round(time.Second)))
	default:
		d.add(statusOK, "watcher", fmt.Sprintf("made an audit %s ago, with the verdict %s", time.Since(status.AuditedAt).Round(time.Second), status.Verdict))
	}
	if unsent > 0 {
		d.add(statusWarn, "watcher", fmt.Sprintf("has %d notice(s) that MCP_ALERT_WEBHOOK_URL has not taken; the gateway's log says why", unsent))
	}
}
