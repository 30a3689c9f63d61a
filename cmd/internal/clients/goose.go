package clients

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

type extension struct {
	Enabled     bool              `yaml:"enabled"`
	Type        string            `yaml:"type"`
	Name        string            `yaml:"name"`
	Description string            `yaml:"description"`
	Cmd         string            `yaml:"cmd,omitempty"`
	Args        []string          `yaml:"args,omitempty,flow"`
	Envs        map[string]string `yaml:"envs,omitempty"`
	URI         string            `yaml:"uri,omitempty"`
	Headers     map[string]string `yaml:"headers,omitempty"`
	EnvKeys     []string          `yaml:"env_keys,omitempty,flow"` // a header may name only these
	Timeout     int               `yaml:"timeout"`
}

func goose(d *draft) string {
	d.needExports()
	e := extension{Enabled: true, Name: serverName, Description: "Watch and repair GitHub backups", EnvKeys: d.Secrets, Timeout: callSeconds}
	if d.remote() {
		e.Type, e.URI, e.Headers = "streamable_http", d.URL, bearer("${%s}")
	} else {
		e.Type, e.Cmd, e.Args, e.Envs = "stdio", d.Command, stdioArgs, d.Settings
	}
	var b strings.Builder
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	_ = encoder.Encode(map[string]map[string]extension{"extensions": {serverName: e}}) // strings always encode
	_ = encoder.Close()
	return b.String()
}
