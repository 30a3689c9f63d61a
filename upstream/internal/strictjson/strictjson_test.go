package strictjson

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

type specimen struct {
	Name string `json:"name"`
	Rows []struct {
		ID     int64  `json:"id"`
		Parent *int64 `json:"parent"`
	} `json:"rows"`
	Note string `json:"note,omitempty"`
}

// specimens maps a body to the fault in it.
var specimens = map[string]string{
	`{"name":"","rows":[]}`:                  "",
	"{\"name\":\"\xff\\ud800\",\"rows\":[]}": "",
	` { "more" : [ {"a":"}]\"\\"}, -1e3 , null ] , "name":"\\", "note":null, "rows":[{"parent":null,"id":1 }] } `: "",

	`{"name":"a"}`:                                     "the body lacks rows",
	`{"name":"\",\"rows\":[]"}`:                        "the body lacks rows",
	`{"name":"a","more":{"rows":[]}}`:                  "the body lacks rows",
	`{"name":"a","rows":null}`:                         "rows is null",
	`{"name":"a","rows":[null]}`:                       "rows/0 is null",
	`{"name":"a","rows":[{"id":1}]}`:                   "rows/0 lacks parent",
	`{"name":"a","rows":[{"id":null,"parent":1}]}`:     "rows/0/id is null",
	`{"name":"a","rows":[{"id":"secret","parent":1}]}`: "rows/0/id has the wrong type",
	`null`:                      "the body is null",
	`[]`:                        "it is not the expected JSON",
	`{"name":"","rows":[]} and`: "it is not the expected JSON",
}

func TestUnmarshalTakesNothingMissingForZero(t *testing.T) {
	for body, want := range specimens {
		if err := Unmarshal([]byte(body), new(specimen)); (err != nil || want != "") && fmt.Sprint(err) != want {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}

func FuzzUnmarshal(f *testing.F) {
	for body := range specimens {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		if err := Unmarshal([]byte(body), new(json.RawMessage)); (err == nil) != json.Valid([]byte(body)) {
			t.Fatalf("as anything: got %v", err)
		}
		if Unmarshal([]byte(body), new(specimen)) != nil {
			return
		}
		var fields map[string]json.RawMessage
		if json.Unmarshal([]byte(body), &fields) != nil || fields["name"] == nil || !strings.Contains(body, `"rows"`) {
			t.Fatal("a field is missing, yet it was accepted")
		}
	})
}
