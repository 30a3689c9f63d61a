package clients

import (
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
)

// bridge lets Claude Desktop, whose file takes only commands, reach a URL. It
// is pinned since it handles the token.
const bridge = "mcp-remote@0.15.1"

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

func claudeCode(d *draft) string {
	d.needExports()
	if d.remote() {
		return mcpServers(server{Type: "http", URL: d.URL, Headers: bearer("${%s}")})
	}
	return mcpServers(d.local("stdio", d.withReferences("${%s}")))
}

func claudeDesktop(d *draft) string {
	if !d.remote() {
		return mcpServers(d.local("", d.withFiles()))
	}
	// The file is named for the host, so that no token goes to another gateway.
	u, _ := url.Parse(d.URL) // the caller has parsed it
	headers := filepath.Join(d.SecretDir, strings.ReplaceAll(u.Host, ":", "_")+".headers")
	d.step("Save the line `Authorization: Bearer TOKEN`, readable by you alone, in %s", headers)
	d.step("Install Node.js, which runs %s.", bridge)
	// Only the 2026 protocol carries a confirmation without a session.
	args := []string{"-y", bridge, d.URL, "--header-file", headers, "--transport", "http-only", "--protocol", "auto"}
	if u.Scheme == "http" {
		args = append(args, "--allow-http")
	}
	return mcpServers(server{Command: "npx", Args: args})
}

func cursor(d *draft) string {
	d.needExports()
	if d.remote() {
		return mcpServers(server{URL: d.URL, Headers: bearer("${env:%s}")})
	}
	return mcpServers(d.local("stdio", d.withReferences("${env:%s}")))
}

func windsurf(d *draft) string {
	d.needExports()
	if d.remote() {
		return mcpServers(server{ServerURL: d.URL, Headers: bearer("${env:%s}")})
	}
	return mcpServers(d.local("", d.withReferences("${env:%s}")))
}

func antigravity(d *draft) string {
	if d.remote() {
		d.step("Put it in place of YOUR_%s, since Antigravity expands no variables. Keep the file out of version control.", tokenName)
		return mcpServers(server{ServerURL: d.URL, Headers: bearer("YOUR_%s")})
	}
	return mcpServers(d.local("", d.withFiles()))
}

func gemini(d *draft) string {
	d.needExports()
	d.step("Trust the folder that you work in: in any other, Gemini CLI disables all MCP servers.")
	if d.remote() {
		return mcpServers(server{HTTPURL: d.URL, Headers: bearer("${%s}")})
	}
	return mcpServers(d.local("", d.withReferences("${%s}")))
}

func vsCode(d *draft) string {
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
	for _, name := range d.Secrets {
		file.Inputs = append(file.Inputs, input{"promptString", name, name + " for " + serverName, true})
		d.step("Give VS Code the value of %s when it asks. It stores the answer securely.", name)
	}
	entry := d.local("stdio", d.withReferences("${input:%s}"))
	if d.remote() {
		entry = server{Type: "http", URL: d.URL, Headers: bearer("${input:%s}")}
	}
	file.Servers = map[string]server{serverName: entry}
	return toJSON(file, "  ") + "\n"
}

func (d *draft) local(kind string, env map[string]string) server {
	return server{Type: kind, Command: d.Command, Args: stdioArgs, Env: env}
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
