package clients

import (
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
)

// mcpRemote lets Claude Desktop, whose file takes only commands, reach a URL. It
// is pinned to a version, since it handles the token.
const mcpRemote = "mcp-remote@0.15.1"

// server is an entry in any of the JSON formats, which differ in a few keys.
type server struct {
	Type      string            `json:"type,omitempty"`
	Command   string            `json:"command,omitempty"`
	Args      []string          `json:"args,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	URL       string            `json:"url,omitempty"`
	ServerURL string            `json:"serverUrl,omitempty"`
	HTTPURL   string            `json:"httpUrl,omitempty"`
	Headers   map[string]string `json:"headers,omitempty"`
}

func claudeCode(b *builder) string {
	b.addExportStep()
	if b.remote() {
		return mcpServers(server{Type: "http", URL: b.URL, Headers: bearer("${%s}")})
	}
	return mcpServers(b.local("stdio", b.envWithReferences("${%s}")))
}

func claudeDesktop(b *builder) string {
	if !b.remote() {
		return mcpServers(b.local("", b.envWithFiles()))
	}
	// The file is named for the host, so that no token goes to another gateway.
	u, _ := url.Parse(b.URL) // the caller has parsed it
	headers := filepath.Join(b.SecretDir, strings.ReplaceAll(u.Host, ":", "_")+".headers")
	b.addStep("Save the line `Authorization: Bearer TOKEN`, readable by you alone, in %s", headers)
	b.addStep("Install Node.js, which runs %s.", mcpRemote)
	// Only the 2026 protocol carries a confirmation without a session.
	args := []string{"-y", mcpRemote, b.URL, "--header-file", headers, "--transport", "http-only", "--protocol", "auto"}
	if u.Scheme == "http" {
		args = append(args, "--allow-http")
	}
	return mcpServers(server{Command: "npx", Args: args})
}

func cursor(b *builder) string {
	b.addExportStep()
	if b.remote() {
		return mcpServers(server{URL: b.URL, Headers: bearer("${env:%s}")})
	}
	return mcpServers(b.local("stdio", b.envWithReferences("${env:%s}")))
}

func windsurf(b *builder) string {
	b.addExportStep()
	if b.remote() {
		return mcpServers(server{ServerURL: b.URL, Headers: bearer("${env:%s}")})
	}
	return mcpServers(b.local("", b.envWithReferences("${env:%s}")))
}

func antigravity(b *builder) string {
	if b.remote() {
		b.addStep("Put it in place of YOUR_%s, since Antigravity expands no variables. Keep the file out of version control.", tokenName)
		return mcpServers(server{ServerURL: b.URL, Headers: bearer("YOUR_%s")})
	}
	return mcpServers(b.local("", b.envWithFiles()))
}

func gemini(b *builder) string {
	b.addExportStep()
	b.addStep("Trust the folder that you work in: in any other, Gemini CLI disables all MCP servers.")
	if b.remote() {
		return mcpServers(server{HTTPURL: b.URL, Headers: bearer("${%s}")})
	}
	return mcpServers(b.local("", b.envWithReferences("${%s}")))
}

func vsCode(b *builder) string {
	type input struct {
		Type        string `json:"type"`
		ID          string `json:"id"`
		Description string `json:"description"`
		Password    bool   `json:"password"`
	}
	var file struct {
		Inputs  []input           `json:"inputs,omitempty"`
		Servers map[string]server `json:"servers"`
	}
	for _, name := range b.Secrets {
		file.Inputs = append(file.Inputs, input{"promptString", name, name + " for " + serverName, true})
		b.addStep("Give VS Code the value of %s when it asks. It stores the answer securely.", name)
	}
	entry := b.local("stdio", b.envWithReferences("${input:%s}"))
	if b.remote() {
		entry = server{Type: "http", URL: b.URL, Headers: bearer("${input:%s}")}
	}
	file.Servers = map[string]server{serverName: entry}
	return toJSON(file, "  ") + "\n"
}

func (b *builder) local(kind string, env map[string]string) server {
	return server{Type: kind, Command: b.Command, Args: stdioArgs, Env: env}
}

// bearer returns the header that holds the token, in a form like "${%s}".
func bearer(form string) map[string]string {
	return map[string]string{"Authorization": "Bearer " + fmt.Sprintf(form, tokenName)}
}

func mcpServers(s server) string {
	return toJSON(map[string]map[string]server{"mcpServers": {serverName: s}}, "  ") + "\n"
}

func toJSON(v any, indent string) string {
	var b strings.Builder
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	e.SetIndent("", indent)
	_ = e.Encode(v) // strings always encode
	return strings.TrimSpace(b.String())
}
