package tool

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github-backup-mcp/upstream"
)

func echoSpec() Spec {
	return Spec{
		Info: Info{Name: "echo"},
		Input: &Schema{Type: Object, Required: []string{"size"}, Properties: map[string]*Schema{
			"size": {Type: Integer, Minimum: new(1.0)},
			"tags": {Type: Array, Items: &Schema{Type: String, Enum: []string{"a", "b"}}},
		}},
		Output: &Schema{Type: Object},
		Run:    func(_ context.Context, c *Call, _ any) (any, error) { return c.Request, nil },
	}
}

func TestToolFromASchema(t *testing.T) {
	echo, err := Define(echoSpec())
	if err != nil {
		t.Fatal(err)
	}
	c, err := echo.Parse(json.RawMessage(`{"tags":"B a","size":"2"}`), noSecrets)
	if err != nil {
		t.Fatal(err)
	}
	if want := map[string]string{"size": "2", "tags": "a,b"}; !maps.Equal(c.Args, want) {
		t.Errorf("policy sees %v, want %v", c.Args, want)
	}
	out, _ := c.Run(t.Context())
	doc, _, err := Renderer{noSecrets, 2000}.Result(c, out, new(upstream.Call))
	if want := `"complete":true,"size":2,"tags":["a","b"]}`; err != nil || !strings.HasSuffix(string(doc), want) {
		t.Errorf("got %s, %v, want it to end in %s", doc, err, want)
	}
	if _, err := echo.Parse(json.RawMessage(`{"size":0}`), noSecrets); err == nil || !strings.Contains(err.Error(), "size: must be a whole number from 1") {
		t.Errorf("a required 0 gave %v", err)
	}
}

func TestBadSpecIsRefused(t *testing.T) {
	argument := func(s *Schema) func(*Spec) { return func(spec *Spec) { spec.Input.Properties["x"] = s } }
	cycle := &Schema{Type: Array}
	cycle.Items = cycle
	for want, spoil := range map[string]func(*Spec){
		"its name":            func(s *Spec) { s.Name = "a b" },
		"no Run":              func(s *Spec) { s.Run = nil },
		"no Preview":          func(s *Spec) { s.Effect = Writes },
		"describe objects":    func(s *Spec) { s.Output = nil },
		"context is reserved": func(s *Spec) { s.Input.Properties["context"] = &Schema{Type: String} },
		"as_of is reserved":   func(s *Spec) { s.Output.Properties = map[string]*Schema{"as_of": {Type: String}} },
		"does not have":       func(s *Spec) { s.Input.Required = []string{"other"} },
		"its Order":           func(s *Spec) { s.Input.Order = []string{"size"} },
		"no schema":           argument(&Schema{Type: Array}),
		"is unknown":          argument(&Schema{Type: Type{Name: "date"}}),
		"only a string":       argument(&Schema{Type: Integer, Enum: []string{"1"}}),
		"its default must":    argument(&Schema{Type: Integer, Maximum: new(1.0), Default: json.RawMessage("2")}),
		"top-level":           argument(&Schema{Type: Array, Items: &Schema{Type: String, Format: FormatRepo}}),
		"levels deep":         argument(cycle),
	} {
		spec := echoSpec()
		spoil(&spec)
		if _, err := Define(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func definitionPanic[In, Out any](effect Effect) (message string) {
	defer func() { message = fmt.Sprint(recover()) }()
	New(Def[In, Out]{Info: Info{Name: "bad", Effect: effect}, Run: func(context.Context, *Call, *In) (*Out, error) { return nil, nil }})
	return ""
}

func TestBadTypesFailWhenTheToolIsMade(t *testing.T) {
	type tree struct{ Children []tree }
	type badTag struct {
		N int `max:"many"`
	}
	for want, got := range map[string]string{
		"no Preview":   definitionPanic[struct{}, struct{}](Writes),
		"field Done":   definitionPanic[struct{ Done chan int }, struct{}](Reads),
		"no JSON type": definitionPanic[struct{}, struct{ Value any }](Reads),
		"levels deep":  definitionPanic[tree, struct{}](Reads),
		`"many"`:       definitionPanic[badTag, struct{}](Reads),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got the panic %q, want %q in it", got, want)
		}
	}
}

func TestSchemaPublishesTheLimitsThatAreRefused(t *testing.T) {
	properties := lister(nil).InputSchema().Properties
	for name, want := range map[string]string{
		"limit": `{"type":"integer","description":" Up to 100.","default":20,"minimum":1}`,
		"ratio": `{"type":"number","minimum":-1,"maximum":1}`,
		"title": `{"type":"string","maxLength":5}`,
	} {
		if got, _ := json.Marshal(properties[name]); string(got) != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

// A rule that denies deep: true must not deny a call that leaves it out.
func TestPolicySeesASwitchThatIsLeftOutAsFalse(t *testing.T) {
	c, _ := lister(nil).Parse(nil, noSecrets)
	if got := c.Args["deep"]; got != "false" {
		t.Errorf("deep = %q, want false", got)
	}
}
