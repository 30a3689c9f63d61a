package main

import (
	"slices"
	"strings"

	"github-backup-mcp/cmd/internal/setting"
)

// The settings of the watcher and of webhooks.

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
