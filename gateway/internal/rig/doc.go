package rig

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github-backup-mcp/gateway/internal/tools"
	"github-backup-mcp/upstream"
)

// A Doc is JSON that a test looks into by path: keys and indexes with dots
// between, where "#" is a list's length and "*" each of its items.
type Doc struct {
	Raw    []byte
	t      testing.TB
	tree   any
	schema *jsonschema.Schema // nil unless this is a tool's answer
}

// Parse fails the test unless raw is JSON.
func Parse(t testing.TB, raw []byte) Doc {
	t.Helper()
	d := Doc{Raw: raw, t: t}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if err := decoder.Decode(&d.tree); err != nil {
		t.Errorf("%v in %.500q", err, raw)
	}
	return d
}

// Get returns the string at path, any other value as JSON, and "" for none.
// The values under a "*" come with commas between.
func (d Doc) Get(path string) string { return strings.Join(d.All(path), ",") }

// All returns each value at path.
func (d Doc) All(path string) []string { return find(d.tree, strings.Split(path, ".")) }

func find(node any, path []string) (found []string) {
	if len(path) == 0 {
		if text, ok := node.(string); ok {
			return []string{text}
		}
		doc, _ := json.Marshal(node) // it was JSON before
		return []string{string(doc)}
	}
	switch node := node.(type) {
	case map[string]any:
		if child, ok := node[path[0]]; ok {
			return find(child, path[1:])
		}
	case []any:
		if path[0] == "#" {
			return []string{strconv.Itoa(len(node))}
		}
		for i, item := range node {
			if path[0] == "*" || path[0] == strconv.Itoa(i) {
				found = append(found, find(item, path[1:])...)
			}
		}
	}
	return found
}

// Want takes pairs of a path and the value that must be there. A path with no
// value fails, even against "": use [Doc.Absent] for that.
func (d Doc) Want(pairs ...string) Doc {
	d.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		path, want := pairs[i], pairs[i+1]
		if values := d.All(path); len(values) == 0 {
			d.t.Errorf("%s is absent (see Doc.Absent), want %q in %.1200s", path, want, d.Raw)
		} else if got := strings.Join(values, ","); got != want {
			d.t.Errorf("%s = %.300q, want %q in %.1200s", path, got, want, d.Raw)
		}
	}
	return d
}

// Absent wants no value at any of the paths. So that a misspelt path does not
// pass, its parent must exist, and in a tool's answer the output schema must
// declare it.
func (d Doc) Absent(paths ...string) Doc {
	d.t.Helper()
	for _, path := range paths {
		steps := strings.Split(path, ".")
		switch {
		case len(d.All(path)) > 0:
			d.t.Errorf("%s = %.300q, want it absent in %.1200s", path, d.Get(path), d.Raw)
		case len(find(d.tree, steps[:len(steps)-1])) == 0:
			d.t.Errorf("the parent of %s is absent in %.1200s", path, d.Raw)
		case path != "error" && !declares(d.schema, steps): // any tool can answer with an error
			d.t.Errorf("%s is not in the tool's output schema", path)
		}
	}
	return d
}

// declares reports whether s has the path, or says too little to tell.
func declares(s *jsonschema.Schema, path []string) bool {
	switch {
	case s == nil || len(path) == 0:
		return true
	case s.Items != nil:
		return declares(s.Items, path[1:])
	case len(s.Properties) == 0:
		return s.Type == "object" || s.Type == ""
	}
	child, ok := s.Properties[path[0]]
	return ok && declares(child, path[1:])
}

// AnswerOf returns d as the answer of a tool, whose output schema then checks
// the paths given to [Doc.Absent].
func (d Doc) AnswerOf(tool string) Doc {
	d.t.Helper()
	if resolved, known := Must(outputSchemas())(d.t)[tool]; known {
		d.schema = resolved.Schema()
	}
	return d
}

// Says wants each text to be part of the value at path.
func (d Doc) Says(path string, texts ...string) Doc {
	d.t.Helper()
	for _, text := range texts {
		if got := d.Get(path); !strings.Contains(got, text) {
			d.t.Errorf("%s = %.300q, want %q in it, in %.1200s", path, got, text, d.Raw)
		}
	}
	return d
}

// Lacks wants none of the texts anywhere.
func (d Doc) Lacks(texts ...string) Doc {
	d.t.Helper()
	for _, text := range texts {
		if bytes.Contains(d.Raw, []byte(text)) {
			d.t.Errorf("%q is in %.1200s", text, d.Raw)
		}
	}
	return d
}

// Fails wants a tool's error with this code, and the texts in its message.
func (d Doc) Fails(code string, texts ...string) Doc {
	d.t.Helper()
	return d.Want("error.code", code).Says("error.message", texts...)
}

// Into decodes the document into v.
func (d Doc) Into(v any) {
	d.t.Helper()
	if err := json.Unmarshal(d.Raw, v); err != nil {
		d.t.Fatal(err)
	}
}

var outputSchemas = sync.OnceValues(func() (map[string]*jsonschema.Resolved, error) {
	schemas := map[string]*jsonschema.Resolved{}
	for _, t := range tools.All(tools.Config{Clients: new(upstream.Clients)}) {
		var schema jsonschema.Schema
		doc, _ := json.Marshal(t.OutputSchema()) // a Schema always encodes
		err := json.Unmarshal(doc, &schema)
		if err == nil {
			schemas[t.Name], err = schema.Resolve(nil)
		}
		if err != nil {
			return nil, err
		}
	}
	return schemas, nil
})

func (d Doc) conforms(tool string) {
	d.t.Helper()
	var value any
	d.Into(&value)
	schema, known := Must(outputSchemas())(d.t)[tool]
	if !known {
		d.Fails("not_found")
	} else if err := schema.Validate(value); err != nil {
		d.t.Errorf("%s breaks its output schema: %v in %.1200s", tool, err, d.Raw)
	}
}
