package main

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github-backup-mcp/cmd/internal/clients"
	"github-backup-mcp/cmd/internal/setting"
	"github-backup-mcp/redact"
)

// The settings that matter to a gateway on stdio. XDG_CONFIG_HOME places the
// state, and few clients pass it on.
var (
	plainSettings = []string{
		"BACKEND_URL", "OBSERVATORY_URL", "OBSERVATORY_USERNAME", "SIDECAR_URL", "BACKEND_RATE_LIMIT", "LOG_LEVEL",
		"MCP_READ_ONLY", "MCP_APPROVAL_TTL", "MCP_PUBLIC_URL", "MCP_CACHE_TTL", "MCP_MAX_STALE",
		"MCP_AUDIT_RETENTION", "MCP_CALLER_RATE_LIMIT", "MCP_MAX_RESULT_BYTES",
	}
	pathSettings   = []string{"MCP_POLICY_FILE", "MCP_STATE_DIR", "MCP_REDACT_PATTERNS_FILE", "UPSTREAM_CA_FILE", "XDG_CONFIG_HOME"}
	secretSettings = []string{"INTERNAL_SECRET", "UPSTREAM_SIGNING_KEY", "JWT_SECRET", "OBSERVATORY_PASSWORD", "MCP_REDIS_URL", "MCP_APPROVAL_WEBHOOK_URL"}
)

// clientConfig prints a client's configuration, and on stderr what to do with it.
func clientConfig(env *setting.Env, args []string) error {
	var remote *string // a blank --url is a slip, and does not mean local
	f := newFlags()
	f.Func("url", "", func(typed string) error { remote = &typed; return nil })
	words, err := f.operands(args)
	if err != nil {
		return err
	}
	client, ok := clients.Find(strings.Join(words, " "))
	if !ok {
		return badUsage("name one of the clients %s; add --url URL for a remote gateway", strings.Join(clients.Names(), ", "))
	}

	var g clients.Gateway
	var warnings []string
	if remote != nil {
		g, warnings, err = remoteGateway(*remote)
	} else {
		g, warnings, err = localGateway(env)
	}
	if err != nil {
		return err
	}
	config, _ := os.UserConfigDir() // without a home, the working directory serves
	if g.SecretDir, err = filepath.Abs(filepath.Join(config, program+"-secrets")); err != nil {
		return err
	}
	for _, value := range append(slices.Sorted(maps.Values(g.Settings)), g.Command, g.URL, g.SecretDir) {
		if !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
			return fmt.Errorf("%q cannot stand in a configuration file: it has a control character, or is not UTF-8", value)
		}
		if strings.Contains(value, "$") {
			warnings = append(warnings, "the client may take the $ for the start of a variable in "+value)
		}
	}

	text, steps := client.Config(g)
	if _, err := fmt.Print(text); err != nil {
		return err
	}
	for _, warning := range warnings {
		steps = append(steps, "Warning: "+warning+".")
	}
	fmt.Fprintf(os.Stderr, "\n%s\n", redact.Visible(strings.Join(steps, "\n")))
	return nil
}

// localGateway is this program with the present settings, which must be good.
func localGateway(env *setting.Env) (g clients.Gateway, warnings []string, err error) {
	env.Set("MCP_TRANSPORT", "stdio")
	a, err := open(env, readSettings(env, false), true)
	if err != nil {
		return g, nil, err
	}
	defer a.close()
	warnings = a.warnings(env)

	g.Settings = map[string]string{}
	for _, name := range plainSettings {
		g.Settings[name] = env.String(name, "")
	}
	paths := slices.Clone(pathSettings)
	for _, name := range secretSettings {
		if paths = append(paths, name+"_FILE"); env.String(name, "") != "" {
			g.Secrets = append(g.Secrets, name)
		}
	}
	for _, name := range paths {
		// The client starts us in a directory of its own choosing.
		if typed := env.Path(name); typed != "" {
			if g.Settings[name], err = filepath.Abs(typed); err != nil {
				env.Fail(name, "%v", err)
			}
		}
	}
	maps.DeleteFunc(g.Settings, func(_, value string) bool { return value == "" })

	g.Command, err = os.Executable()
	if strings.Contains(g.Command, string(filepath.Separator)+"go-build") {
		warnings = append(warnings, "`go run` will delete this copy of the program. Install it, and run that one")
	}
	return g, warnings, cmp.Or(env.Err(), err)
}

// remoteGateway takes its address with or without the scheme and the route.
// The errors leave the address out, since it may hold a secret.
func remoteGateway(typed string) (g clients.Gateway, warnings []string, err error) {
	if typed = strings.TrimSpace(typed); !strings.Contains(typed, "://") {
		if typed = "http://" + typed; inTheClear(typed) {
			typed = strings.Replace(typed, "http", "https", 1)
		}
	}
	switch u, _ := url.Parse(typed); {
	case !setting.IsWebURL(typed):
		return g, nil, badUsage("--url is not an http or https URL; write it like https://mcp.example.com")
	case u.User != nil || strings.ContainsAny(typed, "?#") || strings.Contains(u.Path, "/mcp/t/"):
		return g, nil, badUsage("--url must not have a user, password, token, query or fragment; the token goes in a header")
	default:
		g.URL = strings.TrimRight(u.String(), "/")
		if last := path.Base(u.Path); slices.Contains([]string{"mcp", "rpc", "sse"}, last) {
			g.URL = strings.TrimSuffix(g.URL, "/"+last)
		}
		g.URL += "/mcp" // which every network transport serves
	}
	if inTheClear(g.URL) {
		warnings = append(warnings, "this is plain HTTP to another host, so the token can be read on its way. Use https")
	}
	return g, warnings, nil
}
