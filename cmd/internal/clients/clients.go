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
	// callSeconds outlasts the slowest tool, for clients that give up sooner.
	callSeconds = 300
)

// stdioArgs beat an MCP_TRANSPORT that the client passes on.
var stdioArgs = []string{"--transport", "stdio"}

// A Gateway is remote if it has a URL. Otherwise the client starts Command.
type Gateway struct {
	URL string

	Command  string
	Settings map[string]string
	Secrets  []string // names of variables

	SecretDir string // holds the secrets of a client that has no references
}

// A Client is a program that speaks MCP.
type Client struct {
	Name    string
	aliases []string
	file    string // where the configuration goes
	write   func(*draft) string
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

// Find ignores letter case, spaces and punctuation.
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
	d := &draft{Gateway: g}
	d.step("Add this to %s, and restart the client.", c.file)
	if d.remote() {
		d.Secrets = []string{tokenName}
		d.step("Get a token from the gateway's operator: github-backup-mcp token mint --label NAME --role agent")
	}
	text = c.write(d)
	return text, d.steps
}

// A draft gathers the steps that go with a configuration while it is written.
type draft struct {
	Gateway
	steps []string
}

func (d *draft) remote() bool { return d.URL != "" }

func (d *draft) step(format string, args ...any) {
	d.steps = append(d.steps, fmt.Sprintf(format, args...))
}

// needExports is for a client that takes the secrets from its own environment.
func (d *draft) needExports() {
	switch {
	case d.remote():
		d.step("Export it as %s wherever the client is started.", tokenName)
	case len(d.Secrets) > 0:
		d.step("Export %s wherever the client is started.", strings.Join(d.Secrets, ", "))
	}
}

// withReferences returns the settings, and each secret in a form like "${%s}".
func (d *draft) withReferences(form string) map[string]string {
	env := map[string]string{}
	for _, name := range d.Secrets {
		env[name] = fmt.Sprintf(form, name)
	}
	maps.Copy(env, d.Settings)
	return env
}

// withFiles returns the settings, and each secret as NAME_FILE.
func (d *draft) withFiles() map[string]string {
	env := map[string]string{}
	for _, name := range d.Secrets {
		file := filepath.Join(d.SecretDir, strings.ToLower(name))
		env[name], env[name+"_FILE"] = "", file // the gateway refuses both, and the client may pass NAME on
		d.step("Save the value of %s, readable by you alone, in %s", name, file)
	}
	maps.Copy(env, d.Settings)
	return env
}
