package compat

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

// largestAccepted returns the largest value that the release took for an
// integer argument. Its schemas did not say: their "maximum" was the value to
// which a larger one was lowered. TestRecord checks these against the release.
func largestAccepted(argument string) int64 {
	switch argument {
	case "page":
		return 1_000_000
	case "max_age_hours":
		return 87_600
	}
	return math.MaxInt64
}

// A schemaDiff collects the ways in which a schema breaks users of an older one.
type schemaDiff []string

func (d *schemaDiff) add(path, format string, args ...any) {
	*d = append(*d, path+": "+fmt.Sprintf(format, args...))
}

// input checks that current accepts all that old did, with the same defaults.
func (d *schemaDiff) input(path, name string, old, current *jsonschema.Schema) {
	if current == nil {
		d.add(path, "removed")
		return
	}
	if len(typesOf(current)) > 0 && !typesWithin(old, current) {
		d.add(path, "type changed from %v to %v", typesOf(old), typesOf(current))
	}
	if current.Enum != nil && (old.Enum == nil || !subset(old.Enum, current.Enum)) {
		d.add(path, "values narrowed from %v to %v", old.Enum, current.Enum)
	}
	if string(old.Default) != string(current.Default) {
		d.add(path, "default changed from %q to %q", old.Default, current.Default)
	}
	if !subset(current.Required, old.Required) {
		d.add(path, "required arguments grew from %v to %v", old.Required, current.Required)
	}
	if current.Minimum != nil && (old.Minimum == nil || *current.Minimum > *old.Minimum) {
		d.add(path, "minimum raised to %v", *current.Minimum)
	}
	if current.Maximum != nil && *current.Maximum < *cmp.Or(old.Maximum, new(float64(largestAccepted(name)))) {
		d.add(path, "maximum lowered to %v", *current.Maximum)
	}
	if current.MaxLength != nil && (old.MaxLength == nil || *current.MaxLength < *old.MaxLength) {
		d.add(path, "maxLength lowered to %d", *current.MaxLength)
	}
	if !reflect.DeepEqual(otherLimits(old), otherLimits(current)) {
		d.add(path, "has a new kind of limit, such as a pattern")
	}
	if old.Items != nil && current.Items != nil {
		d.input(path+"[]", name, old.Items, current.Items)
	}
	for _, name := range slices.Sorted(maps.Keys(old.Properties)) {
		d.input(path+"."+name, name, old.Properties[name], current.Properties[name])
	}
}

// otherLimits returns the limiting keywords that the release never used.
func otherLimits(s *jsonschema.Schema) []any {
	return []any{
		s.Pattern, s.Const, s.MinLength, s.MinItems, s.MaxItems, s.UniqueItems, s.MultipleOf,
		s.ExclusiveMinimum, s.ExclusiveMaximum, s.AllOf, s.AnyOf, s.OneOf, s.Not, s.If, s.DependentRequired,
	}
}

// output checks that current has every field of old, with no new type.
func (d *schemaDiff) output(path string, old, current *jsonschema.Schema) {
	if current == nil {
		d.add(path, "removed")
		return
	}
	if !typesWithin(current, old) {
		d.add(path, "type changed from %v to %v", typesOf(old), typesOf(current))
	}
	if old.Items != nil {
		d.output(path+"[]", old.Items, current.Items)
	}
	for _, name := range slices.Sorted(maps.Keys(old.Properties)) {
		d.output(path+"."+name, old.Properties[name], current.Properties[name])
	}
}

func typesOf(s *jsonschema.Schema) []string {
	if s.Type != "" {
		return []string{s.Type}
	}
	return s.Types
}

// typesWithin reports whether every value of inner's types has one of outer's.
func typesWithin(inner, outer *jsonschema.Schema) bool {
	allowed := typesOf(outer)
	if slices.Contains(allowed, "number") {
		allowed = slices.Concat(allowed, []string{"integer"})
	}
	return len(typesOf(inner)) > 0 && subset(typesOf(inner), allowed)
}

func subset[T comparable](items, of []T) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !slices.Contains(of, item) })
}

func TestSchemaCheckFindsBreaks(t *testing.T) {
	type change struct{ old, current, want string }
	property := func(t *testing.T, schema string) *jsonschema.Schema {
		return decode[*jsonschema.Schema](t, []byte(`{"type":"object","properties":{`+schema+`}}`))
	}
	for _, c := range []change{
		{`"a":{"type":"string"}`, `"a":{"type":"string"},"b":{"type":"string"}`, ""},
		{`"a":{"type":"string"}`, `"b":{"type":"string"}`, "in.a: removed"},
		{`"a":{"type":"integer"}`, `"a":{"type":"number"}`, ""},
		{`"a":{"type":"number"}`, `"a":{"type":"integer"}`, "type changed"},
		{`"a":{"enum":["x"]}`, `"a":{"enum":["x","y"]}`, ""},
		{`"a":{"items":{"enum":["x","y"]}}`, `"a":{"items":{"enum":["x"]}}`, "in.a[]: values narrowed"},
		{`"a":{}`, `"a":{"enum":["x"]}`, "values narrowed"},
		{`"a":{"default":20}`, `"a":{"default":10}`, "default changed"},
		{`"a":{}`, `"a":{"required":["b"]}`, "required arguments grew"},
		{`"a":{"minimum":1}`, `"a":{"minimum":2}`, "minimum raised"},
		{`"limit":{"maximum":200}`, `"limit":{}`, ""},
		{`"limit":{"maximum":200}`, `"limit":{"maximum":100}`, "maximum lowered"},
		{`"page":{}`, `"page":{"maximum":1000000}`, ""},
		{`"page":{}`, `"page":{"maximum":999999}`, "maximum lowered"},
		{`"a":{"maxLength":500}`, `"a":{"maxLength":499}`, "maxLength lowered"},
		{`"a":{}`, `"a":{"pattern":"^x"}`, "new kind of limit"},
	} {
		var d schemaDiff
		d.input("in", "", property(t, c.old), property(t, c.current))
		wantFinding(t, d, c.want)
	}
	for _, c := range []change{
		{`"a":{"type":["string","null"]}`, `"a":{"type":"string"},"b":{"type":"string"}`, ""},
		{`"a":{"type":"string"}`, `"a":{"type":["string","null"]}`, "type changed"},
		{`"a":{"type":"integer"}`, `"a":{"type":"number"}`, "type changed"},
		{`"a":{"type":"array","items":{"type":"object","properties":{"b":{"type":"string"}}}}`, `"a":{"type":"array","items":{"type":"object"}}`, "out.a[].b: removed"},
	} {
		var d schemaDiff
		d.output("out", property(t, c.old), property(t, c.current))
		wantFinding(t, d, c.want)
	}
}
