package gateway_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/gateway/internal/tool"
)

//go:generate go test -run TestDefinitions -update

var update = flag.Bool("update", false, "rewrite the tools' snapshots and docs/tools.md")

// definition is a tool as a client sees it.
type definition struct {
	Name, Title, Description  string
	InputSchema, OutputSchema tool.Schema
}

// TestDefinitions makes any change to the tools' public face show in review.
func TestDefinitions(t *testing.T) {
	r := rig.New(t, rig.Options{})
	list := r.Client(r.Token).RPC("tools/list", "{}")
	// Clients put names, descriptions and input schemas into the model's context.
	forModel := len(list.Get("result.tools.*.name") + list.Get("result.tools.*.description") + list.Get("result.tools.*.inputSchema"))
	if t.Logf("tools/list has %d bytes, %d of them for the model", len(list.Raw), forModel); len(list.Raw) > 48000 || forModel > 18000 {
		t.Error("want at most 48000 and 18000")
	}
	list.Lacks(`"$ref"`, `"oneOf"`, `"anyOf"`, `"allOf"`, `"additionalProperties"`)

	var raw struct {
		Result struct{ Tools []json.RawMessage }
	}
	list.Into(&raw)
	var reference strings.Builder
	for _, doc := range raw.Result.Tools {
		var d definition
		var snapshot bytes.Buffer
		rig.Parse(t, doc).Want("inputSchema.type", "object").Says("inputSchema.properties", "{").Into(&d)
		for name, p := range d.InputSchema.Properties {
			if p.Type.Nullable || p.Type == tool.Array && p.Items == nil || p.Description == "" {
				t.Errorf("%s: %s is %+v, want one type, items for an array, and a description", d.Name, name, p)
			}
		}
		_ = json.Indent(&snapshot, doc, "", "  ") // it has just been parsed
		golden(t, filepath.Join("testdata", "tools", d.Name+".json"), snapshot.String()+"\n")
		d.document(&reference)
	}
	if snapshots := rig.Must(filepath.Glob("testdata/tools/*"))(t); len(snapshots) != len(raw.Result.Tools) {
		t.Errorf("%d tools are listed, but %d have a snapshot", len(raw.Result.Tools), len(snapshots))
	}

	const mark = "<!-- Below this line the page is generated: go generate ./gateway -->\n"
	head, _, _ := strings.Cut(string(rig.Must(os.ReadFile("../docs/tools.md"))(t)), mark)
	golden(t, "../docs/tools.md", head+mark+reference.String())
}

func golden(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(path); string(got) != want {
		t.Errorf("%s is out of date; run go generate ./gateway, and review the change", path)
	}
}

// The arguments and result fields that the page explains once, for all tools.
var (
	commonArguments = []string{"cursor", "approval_token", "context"}
	commonFields    = []string{"request", "as_of", "complete", "stale", "assumptions", "warnings", "untrusted", "next_cursor", "approval", "replayed"}
)

func (d *definition) document(b *strings.Builder) {
	fmt.Fprintf(b, "\n### %s\n\n%s\n\n", d.Name, d.Description)
	heading := "| Argument | Type | Meaning |\n|---|---|---|\n"
	var also []string
	for _, name := range slices.Sorted(maps.Keys(d.InputSchema.Properties)) {
		if slices.Contains(commonArguments, name) {
			also = append(also, name)
			continue
		}
		p := d.InputSchema.Properties[name]
		notes := []string{p.Type.Name}
		note := func(when bool, format string, args ...any) {
			if when {
				notes = append(notes, fmt.Sprintf(format, args...))
			}
		}
		values := cmp.Or(p.Items, p).Enum
		note(slices.Contains(d.InputSchema.Required, name), "required")
		note(len(values) > 0, "of `%s`", strings.Join(values, "`, `"))
		note(len(p.Default) > 0, "default %s", p.Default)
		if p.Maximum != nil {
			notes = append(notes, fmt.Sprintf("at most %.0f", *p.Maximum))
		}
		note(p.MaxLength > 0, "at most %d characters", p.MaxLength)
		fmt.Fprintf(b, "%s| `%s` | %s | %s |\n", heading, name, strings.Join(notes, ", "), p.Description)
		heading = ""
	}
	if heading == "" {
		b.WriteString("\n")
	}
	if len(also) > 0 {
		fmt.Fprintf(b, "Takes `%s`. ", strings.Join(also, "`, `"))
	}
	maps.DeleteFunc(d.OutputSchema.Properties, func(name string, _ *tool.Schema) bool { return slices.Contains(commonFields, name) })
	fmt.Fprintf(b, "Result: %s.\n", fields(&d.OutputSchema))
}

func fields(s *tool.Schema) string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		switch p := s.Properties[name]; {
		case p.Items != nil && len(p.Items.Properties) > 0:
			all = append(all, fmt.Sprintf("`%s` [%s]", name, fields(p.Items)))
		case len(p.Properties) > 0:
			all = append(all, fmt.Sprintf("`%s` {%s}", name, fields(p)))
		default:
			all = append(all, "`"+name+"`")
		}
	}
	return strings.Join(all, ", ")
}
