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
	EnvKeys     []string          `yaml:"env_keys,omitempty,flow"` // the only variables that Goose expands in a header
	Timeout     int               `yaml:"timeout"`
}

func goose(b *builder) string {
	b.addExportStep()
	e := extension{Enabled: true, Name: serverName, Description: "Watch and repair GitHub backups", EnvKeys: b.Secrets, Timeout: timeoutSeconds}
	if b.remote() {
		e.Type, e.URI, e.Headers = "streamable_http", b.URL, bearer("${%s}")
	} else {
		e.Type, e.Cmd, e.Args, e.Envs = "stdio", b.Command, stdioArgs, b.Settings
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = encoder.Encode(map[string]map[string]extension{"extensions": {serverName: e}}) // strings always encode
	_ = encoder.Close()
	return text.String()
}
