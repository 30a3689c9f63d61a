package strictjson

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"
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

	`{"name":"a"}`:                                                "the body lacks rows",
	`{"name":"\",\"rows\":[]"}`:                                   "the body lacks rows",
	`{"name":"a","more":{"rows":[]}}`:                             "the body lacks rows",
	`{"name":"a","rows":null}`:                                    "rows is null",
	`{"name":"a","rows":[null]}`:                                  "rows/0 is null",
	`{"name":"a","rows":[{"id":1}]}`:                              "rows/0 lacks parent",
	`{"name":"a","rows":[{"id":null,"parent":1}]}`:                "rows/0/id is null",
	`{"name":"a","rows":[{"id":"secret","parent":1}]}`:            "rows/0/id has the wrong type",
	`{"name":"a","rows":[{"id":1.5,"parent":1}]}`:                 "rows/0/id has the wrong type",
	`{"name":"a","rows":[{"id":9223372036854775808,"parent":1}]}`: "rows/0/id has the wrong type",
	`{"name":{"secret":1},"rows":[]}`:                             "name has the wrong type",
	`{"name":"a","rows":{}}`:                                      "rows has the wrong type",
	`{"n\u0061me":"a","rows":[]}`:                                 "",
	`{"name":"a","rows":[`:                                        "it is not the expected JSON",
	``:                                                            "it is not the expected JSON",
	`null`:                                                        "the body is null",
	`[]`:                                                          "it is not the expected JSON",
	`{"name":"","rows":[]} and`:                                   "it is not the expected JSON",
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
		var got, want specimen
		if Unmarshal([]byte(body), &got) != nil {
			return
		}
		if err := jsonv2.Unmarshal([]byte(body), &want, lenient); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, but the library gives %+v and %v", got, want, err)
		}
		var fields map[string]json.RawMessage
		if json.Unmarshal([]byte(body), &fields) != nil || fields["name"] == nil || fields["rows"] == nil {
			t.Fatal("a field is missing, yet it was accepted")
		}
	})
}
