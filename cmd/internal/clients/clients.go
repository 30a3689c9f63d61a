// Package clients writes the configuration by which each MCP client reaches
// the gateway. It is given the names of secrets, and never their values.
package clients

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

const (
	serverName = "github-backup"
	tokenName  = "MCP_AUTH_TOKEN"
	// timeoutSeconds is longer than the slowest tool call. Some clients' default is shorter.
	timeoutSeconds = 300
)

// stdioArgs override any MCP_TRANSPORT that the gateway inherits from the client.
var stdioArgs = []string{"--transport", "stdio"}

// A Gateway is remote if it has a URL. Otherwise the client starts Command.
type Gateway struct {
	URL string

	Command  string
	Settings map[string]string
	Secrets  []string // names of variables

	SecretDir string // where secret files go, for a client that cannot expand variables
}

// A Client is a program that speaks MCP.
type Client struct {
	Name    string
	aliases []string
	file    string // where the configuration goes
	write   func(*builder) string
}

var all = []Client{
	{"claude-code", []string{"claude-cli"}, ".mcp.json in your project", claudeCode},
	{"claude-desktop", []string{"claude-app"}, "claude_desktop_config.json (Settings, Developer, Edit Config)", claudeDesktop},
	{"cursor", nil, "~/.cursor/mcp.json, or .cursor/mcp.json in your project", cursor},
	{"vscode", []string{"code", "visual-studio-code", "copilot", "github-copilot"}, ".vscode/mcp.json, or the file of MCP: Open User Configuration", vsCode},
	{"windsurf", []string{"codeium", "cascade"}, "~/.codeium/windsurf/mcp_config.json", windsurf},
	{"antigravity", []string{"agy", "google-antigravity"}, "~/.gemini/config/mcp_config.json (Manage MCP Servers, View raw config)", antigravity},
	{"codex", []string{"codex-cli", "openai-codex"}, "~/.codex/config.toml", codex},
	{"gemini", []string{"gemini-cli"}, "~/.gemini/settings.json, or .gemini/settings.json in your project", gemini},
	{"goose", []string{"goose-cli"}, `~/.config/goose/config.yaml (on Windows, %APPDATA%\Block\goose\config\config.yaml)`, goose},
}

// Names lists the clients.
func Names() (names []string) {
	for _, c := range all {
		names = append(names, c.Name)
	}
	return names
}

// Find returns the client with this name or alias. It ignores letter case, spaces and punctuation.
func Find(name string) (Client, bool) {
	matches := func(known string) bool { return letters(known) == letters(name) }
	for _, c := range all {
		if matches(c.Name) || slices.ContainsFunc(c.aliases, matches) {
			return c, true
		}
	}
	return Client{}, false
}

func letters(name string) string {
	return strings.ToLower(strings.Join(strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) }), ""))
}

// Config returns the text of the configuration, and what its user must do.
func (c Client) Config(g Gateway) (text string, steps []string) {
	b := &builder{Gateway: g}
	b.addStep("Add this to %s, and restart the client.", c.file)
	if b.remote() {
		b.Secrets = []string{tokenName}
		b.addStep("Get a token from the gateway's operator: github-backup-mcp token mint --label NAME --role agent")
	}
	text = c.write(b)
	return text, b.steps
}

// A builder writes one configuration, and collects the steps that its user must take.
type builder struct {
	Gateway
	steps []string
}

func (b *builder) remote() bool { return b.URL != "" }

func (b *builder) addStep(format string, args ...any) {
	b.steps = append(b.steps, fmt.Sprintf(format, args...))
}

// addExportStep tells the user to export the secrets, for a client that reads its own environment.
func (b *builder) addExportStep() {
	switch {
	case b.remote():
		b.addStep("Export it as %s wherever the client is started.", tokenName)
	case len(b.Secrets) > 0:
		b.addStep("Export %s wherever the client is started.", strings.Join(b.Secrets, ", "))
	}
}

// envWithReferences returns the settings, and each secret in a form like "${%s}".
func (b *builder) envWithReferences(form string) map[string]string {
	env := map[string]string{}
	for _, name := range b.Secrets {
		env[name] = fmt.Sprintf(form, name)
	}
	maps.Copy(env, b.Settings)
	return env
}

// envWithFiles returns the settings, and each secret as NAME_FILE.
func (b *builder) envWithFiles() map[string]string {
	env := map[string]string{}
	for _, name := range b.Secrets {
		file := filepath.Join(b.SecretDir, strings.ToLower(name))
		env[name], env[name+"_FILE"] = "", file // clear an inherited NAME, since setting both is an error
		b.addStep("Save the value of %s, readable by you alone, in %s", name, file)
	}
	maps.Copy(env, b.Settings)
	return env
}
