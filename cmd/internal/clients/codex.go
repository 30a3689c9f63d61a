package clients

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

func codex(b *builder) string {
	b.addExportStep()
	var text strings.Builder
	// JSON strings, numbers and arrays are valid TOML.
	set := func(key string, value any) { fmt.Fprintf(&text, "%s = %s\n", key, toJSON(value, "")) }

	fmt.Fprintf(&text, "[mcp_servers.%s]\n", serverName)
	if b.remote() {
		set("url", b.URL)
		set("bearer_token_env_var", tokenName)
	} else {
		set("command", b.Command)
		set("args", stdioArgs)
		if len(b.Secrets) > 0 {
			set("env_vars", b.Secrets)
		}
	}
	set("tool_timeout_sec", timeoutSeconds)
	if len(b.Settings) > 0 {
		fmt.Fprintf(&text, "\n[mcp_servers.%s.env]\n", serverName)
	}
	for _, name := range slices.Sorted(maps.Keys(b.Settings)) {
		set(name, b.Settings[name])
	}
	return text.String()
}
