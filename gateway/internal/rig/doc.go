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
	Raw  []byte
	t    testing.TB
	tree any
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

// Want takes pairs of a path and the value that must be there.
func (d Doc) Want(pairs ...string) Doc {
	d.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := d.Get(pairs[i]); got != pairs[i+1] {
			d.t.Errorf("%s = %.300q, want %q in %.1200s", pairs[i], got, pairs[i+1], d.Raw)
		}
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
	for _, t := range tools.All(new(upstream.Clients), nil, nil) {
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
