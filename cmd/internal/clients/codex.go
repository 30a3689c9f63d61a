package clients

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

func codex(d *draft) string {
	d.needExports()
	var b strings.Builder
	// JSON's strings, numbers and lists are TOML's too.
	set := func(key string, value any) { fmt.Fprintf(&b, "%s = %s\n", key, toJSON(value, "")) }

	fmt.Fprintf(&b, "[mcp_servers.%s]\n", serverName)
	if d.remote() {
		set("url", d.URL)
		set("bearer_token_env_var", tokenName)
	} else {
		set("command", d.Command)
		set("args", stdioArgs)
		if len(d.Secrets) > 0 {
			set("env_vars", d.Secrets)
		}
	}
	set("tool_timeout_sec", callSeconds)
	if len(d.Settings) > 0 {
		fmt.Fprintf(&b, "\n[mcp_servers.%s.env]\n", serverName)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Settings)) {
		set(name, d.Settings[name])
	}
	return b.String()
}
