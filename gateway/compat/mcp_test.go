package compat

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github-backup-mcp/gateway/internal/rig"
)

// A catalog is what the list methods return, without titles and descriptions.
type catalog struct {
	Tools             []toolDefinition `json:"tools"`
	Resources         []resource       `json:"resources"`
	ResourceTemplates []resource       `json:"resourceTemplates"`
	Prompts           []prompt         `json:"prompts"`
}

type toolDefinition struct {
	Name        string `json:"name"`
	Annotations struct {
		ReadOnly bool `json:"readOnlyHint"`
	} `json:"annotations"`
	Input  *jsonschema.Schema `json:"inputSchema"`
	Output *jsonschema.Schema `json:"outputSchema"`
}

type resource struct {
	URI         string `json:"uri,omitempty"`
	URITemplate string `json:"uriTemplate,omitempty"`
	MIMEType    string `json:"mimeType"`
}

type prompt struct {
	Name      string           `json:"name"`
	Arguments []promptArgument `json:"arguments,omitempty"`
}

type promptArgument struct {
	Name     string `json:"name"`
	Required bool   `json:"required"`
}

func listAll(t *testing.T, client rig.Client) (c catalog) {
	for _, method := range []string{"tools/list", "resources/list", "resources/templates/list", "prompts/list"} {
		check(t, json.Unmarshal([]byte(client.RPC(method, "{}").Get("result")), &c))
	}
	return c
}

func TestCatalog(t *testing.T) {
	r := rig.New(t, rig.Options{})
	released, current := decode[catalog](t, readFixture(t, "catalog.json")), listAll(t, r.Client(r.Token))

	var diff schemaDiff
	for _, old := range released.Tools {
		i := slices.IndexFunc(current.Tools, func(d toolDefinition) bool { return d.Name == old.Name })
		if i < 0 {
			diff.add(old.Name, "removed")
			continue
		}
		if current.Tools[i].Annotations != old.Annotations {
			diff.add(old.Name, "readOnlyHint changed")
		}
		diff.input(old.Name+" arguments", "", old.Input, current.Tools[i].Input)
		diff.output(old.Name+" result", old.Output, current.Tools[i].Output)
	}
	for _, old := range slices.Concat(released.Resources, released.ResourceTemplates) {
		if !slices.Contains(current.Resources, old) && !slices.Contains(current.ResourceTemplates, old) {
			diff.add(old.URI+old.URITemplate, "removed, or no longer %s", old.MIMEType)
		}
	}
	for _, old := range released.Prompts {
		i := slices.IndexFunc(current.Prompts, func(p prompt) bool { return p.Name == old.Name })
		if i < 0 {
			diff.add(old.Name, "removed")
			continue
		}
		diff.input(old.Name+" arguments", "", old.schema(), current.Prompts[i].schema())
	}
	for _, finding := range diff {
		t.Error(finding)
	}
}

func (p prompt) schema() *jsonschema.Schema {
	s := &jsonschema.Schema{Properties: map[string]*jsonschema.Schema{}}
	for _, argument := range p.Arguments {
		s.Properties[argument.Name] = &jsonschema.Schema{Type: "string"}
		if argument.Required {
			s.Required = append(s.Required, argument.Name)
		}
	}
	return s
}

// TestExtremeArguments checks what the gateway really accepts, since a schema
// need not show every limit.
func TestExtremeArguments(t *testing.T) {
	r := rig.New(t, rig.Options{})
	for _, tool := range decode[catalog](t, readFixture(t, "catalog.json")).Tools {
		for _, arguments := range extremeArguments(tool) {
			if _, err := r.Gateway.Explain(rig.Agent, tool.Name, encode(t, arguments)); err != nil {
				t.Errorf("%s refuses %.200s: %v", tool.Name, encode(t, arguments), err)
			}
		}
	}
}

// extremeArguments returns calls that each set one argument to a value at the
// edge of what the release accepted.
func extremeArguments(tool toolDefinition) (calls []map[string]any) {
	required := map[string]any{}
	for _, name := range tool.Input.Required {
		required[name] = "1" // which is also a name, a path and a text
	}
	for name, s := range tool.Input.Properties {
		values := slices.Clone(s.Enum)
		switch {
		case s.Type == "integer":
			values = []any{1, largestAccepted(name)}
		case s.Type == "boolean":
			values = []any{true, false}
		case s.Type == "array":
			values = []any{s.Items.Enum}
		case s.MaxLength != nil:
			values = []any{"x", strings.Repeat("é", *s.MaxLength)}
		}
		if !slices.Contains(tool.Input.Required, name) {
			values = append(values, nil, "")
		}
		for _, value := range values {
			call := maps.Clone(required)
			call[name] = value
			calls = append(calls, call)
		}
	}
	return calls
}

// An exchange is a request on the demo's sample, and an outline of its answer.
type exchange struct {
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	// Error is the code of a tool's error.
	Error string `json:"error,omitempty"`
	// Request is the arguments as the tool understood them.
	Request map[string]any `json:"request,omitempty"`
	// Fields gives the Go type of each decoded field. It leaves out the fields
	// of lists' items, which depend on the sample and which the schemas cover.
	Fields map[string]string `json:"fields"`
}

func send(t *testing.T, client rig.Client, method string, params json.RawMessage) exchange {
	t.Helper()
	response := client.RPC(method, string(params))
	answer := response.Inner(map[string]string{
		"tools/call": "result.content.0.text", "resources/read": "result.contents.0.text", "prompts/get": "result.messages.0",
	}[method])
	e := exchange{Method: method, Params: params, Error: answer.Get("error.code"), Fields: map[string]string{}}
	object := decode[map[string]any](t, answer.Raw)
	if method == "tools/call" {
		e.Request, _ = object["request"].(map[string]any)
	}
	for _, occasional := range []string{"request", "warnings", "assumptions", "next_cursor"} {
		delete(object, occasional)
	}
	addFields(e.Fields, "", object)
	return e
}

func addFields(fields map[string]string, prefix string, object map[string]any) {
	for name, value := range object {
		if nested, ok := value.(map[string]any); ok {
			addFields(fields, prefix+name+".", nested)
		} else if value != nil {
			fields[prefix+name] = fmt.Sprintf("%T", value)
		}
	}
}

// TestExchanges covers what schemas leave out: loose spellings of arguments,
// error codes, undescribed objects, resources and prompts.
func TestExchanges(t *testing.T) {
	r := rig.New(t, rig.Options{})
	for _, old := range decode[[]exchange](t, readFixture(t, "exchanges.json")) {
		params := encode(t, old.Params)
		current := send(t, r.Client(r.Token), old.Method, params)
		if current.Error != old.Error {
			t.Errorf("%s: got the error %q, want %q", params, current.Error, old.Error)
			continue
		}
		wantFields(t, fmt.Sprintf("%s: request", params), current.Request, old.Request)
		wantFields(t, fmt.Sprintf("%s: type", params), current.Fields, old.Fields)
	}
}

// wantFields wants every field of want in got, which may have more.
func wantFields(t *testing.T, what string, got, want any) {
	t.Helper()
	gotFields := decode[map[string]any](t, encode(t, got))
	for name, value := range decode[map[string]any](t, encode(t, want)) {
		if got, want := string(encode(t, gotFields[name])), string(encode(t, value)); got != want {
			t.Errorf("%s of %s: got %s, want %s", what, name, got, want)
		}
	}
}
