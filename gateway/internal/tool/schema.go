package tool

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Schema is the part of JSON Schema that every client understands.
type Schema struct {
	Type        any             `json:"type"` // a name; in a result, also a name and "null"
	Description string          `json:"description,omitempty"`
	Enum        []string        `json:"enum,omitempty"`
	Default     json.RawMessage `json:"default,omitempty"`
	Minimum     int64           `json:"minimum,omitempty"`
	Maximum     int64           `json:"maximum,omitempty"`
	MaxLength   int64           `json:"maxLength,omitempty"`
	Items       *Schema         `json:"items,omitempty"`

	Properties map[string]*Schema `json:"properties,omitzero"`
	Required   []string           `json:"required,omitempty"`
}

// InputSchema describes the tool's arguments.
func (t *Tool) InputSchema() *Schema {
	object := &Schema{Type: "object", Properties: map[string]*Schema{}}
	for _, p := range t.params {
		s := &Schema{Type: jsonType(p.field.Type), Description: p.desc, Default: json.RawMessage(p.fallback)}
		switch s.Type {
		case "integer":
			s.Minimum, s.Maximum = 1, p.max
		case "array":
			s.Items = &Schema{Type: "string", Enum: p.enum}
		case "string":
			s.Enum, s.MaxLength = p.enum, p.most
			if p.fallback != "" {
				s.Default = json.RawMessage(strconv.Quote(p.fallback))
			}
		}
		object.Properties[p.name] = s
		if p.required {
			object.Required = append(object.Required, p.name)
		}
	}
	return object
}

// OutputSchema describes the tool's results. It requires no field, since Gemini
// CLI holds an error's text against it too, and hides the error if that fails.
func (t *Tool) OutputSchema() *Schema {
	s := schemaOf(reflect.TypeFor[envelope]())
	if !t.Paged {
		delete(s.Properties, "next_cursor")
	}
	if !t.Untrusted {
		delete(s.Properties, "untrusted")
	}
	if t.Effect != Reads {
		addFields(s, reflect.TypeFor[Pending]())
	}
	if t.Effect == Writes {
		s.Properties["replayed"] = &Schema{Type: "boolean"}
	}
	addFields(s, t.out)
	return s
}

func schemaOf(t reflect.Type) *Schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	s := &Schema{Type: jsonType(t)}
	switch {
	case s.Type == "array":
		s.Items = schemaOf(t.Elem())
	case s.Type == "object" && t.Kind() == reflect.Struct:
		s.Properties = map[string]*Schema{}
		addFields(s, t)
	}
	return s
}

func addFields(object *Schema, t reflect.Type) {
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.Anonymous || !f.IsExported() || name == "-" {
			continue
		}
		s := schemaOf(f.Type)
		if f.Tag.Get("schema") == "opaque" { // to keep tools/list small
			s.Properties = nil
		}
		if f.Type.Kind() == reflect.Pointer && options == "" {
			s.Type = []any{s.Type, "null"}
		}
		object.Properties[name] = s
	}
}

func jsonType(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[time.Time]():
		return "string"
	case reflect.TypeFor[json.RawMessage]():
		return "object"
	}
	switch t.Kind() {
	case reflect.String:
		return "string"
	case reflect.Bool:
		return "boolean"
	case reflect.Int, reflect.Int64:
		return "integer"
	case reflect.Float64:
		return "number"
	case reflect.Slice:
		return "array"
	case reflect.Struct, reflect.Map:
		return "object"
	}
	panic("tool: no JSON type for " + t.String())
}
