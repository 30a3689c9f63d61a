package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github-backup-mcp/redact"
	"github-backup-mcp/upstream"
	"github-backup-mcp/upstream/errcode"
)

type sampleInput struct {
	ID    int64    `json:"id" min:"1"`
	Limit int      `json:"limit" default:"20" min:"1" clamp:"100"`
	Deep  bool     `json:"deep,omitempty"`
	Level string   `json:"level,omitempty" enum:"INFO,ERROR"`
	Kinds []string `json:"kinds,omitempty" enum:"a,b"`
	Repo  Repo     `json:"repo,omitempty"`
	Path  Path     `json:"path,omitempty"`
	Title Line     `json:"title,omitempty" max:"5"`
	Ratio float64  `json:"ratio" min:"-1" max:"1"`
	Shift int8     `json:"shift"`
	IDs   []int64  `json:"ids" min:"1"`
	Notes []string `json:"notes"`
	Rules []struct {
		Level string `json:"level" required:"true" enum:"INFO,ERROR"`
		Times int    `json:"times" min:"1" default:"3"`
	} `json:"rules"`
	Extra map[string]string `json:"extra"`

	Cursor Cursor[After] `json:"-"`
}

type sampleOutput struct {
	Items []string `json:"items"`
}

var noSecrets = redact.New(nil)

// lister returns a tool that pages through items, which are in order.
func lister(items []string) *Tool {
	return New(Def[sampleInput, sampleOutput]{
		Info: Info{Name: "sample"},
		Run: func(_ context.Context, c *Call, in *sampleInput) (*sampleOutput, error) {
			out := new(sampleOutput)
			Page(c, in.Cursor, &out.Items, items, func(s *string) string { return (*s)[:4] })
			return out, nil
		},
	})
}

var spellings = map[string][]string{
	`{"limit":20}`: {
		``, `null`, `{}`, `{"id":null,"level":"","repo":"  ","limit":null,"kinds":[]}`,
		`{"id":0,"limit":0,"cursor":""}`, `{"id":"0","limit":0.0,"deep":false}`, `{"toolCallId":"call_1"}`,
		`{"id":"null","deep":"null","level":"null","cursor":"null","repo":"null","kinds":"null","ratio":"NULL","rules":"null"}`,
	},
	`{"limit":20,"title":"null"}`:      {`{"title":"null"}`},
	`{"limit":20,"repo":"acme/null"}`:  {`{"repo":"acme/null"}`},
	`{"limit":20,"ratio":-0.5}`:        {`{"ratio":-0.5}`, `{"ratio":" -5e-1"}`},
	`{"limit":20,"ratio":0,"shift":0}`: {`{"shift":0.0,"ratio":"0"}`},
	`{"limit":20,"shift":-3}`:          {`{"shift":"-3.0"}`},
	`{"limit":20,"ids":[3,1]}`:         {`{"ids":[3,"1"]}`, `{"ids":"3, 1"}`, `{"ids":"[3,1.0]"}`},
	`{"limit":20,"notes":["a, b"]}`:    {`{"notes":"a, b"}`, `{"notes":["a, b"]}`, `{"notes":"[\"a, b\"]"}`},
	`{"limit":20,"extra":{"a":"<"}}`:   {`{"extra":{ "a": "<" }}`, `{"extra":"{\"a\":\"<\"}"}`},
	`{"limit":20,"rules":[{"level":"INFO","times":3}]}`: {
		`{"rules":[{"times":"3","level":"info"}]}`, `{"rules":{"level":"INFO","times":0}}`, `{"rules":["{\"level\":\"Info\",\"times\":null}"]}`,
	},
	`{"id":149,"limit":20}`:              {`{"id":149}`, `{"id":"149"}`, `{"id":149.0}`, `{"id":" 149 "}`, `{"id":1.49e2}`},
	`{"id":9007199254740993,"limit":20}`: {`{"id":9007199254740993}`, `{"id":"9007199254740993"}`, `{"id":9007199254740993.0}`},
	`{"limit":100}`:                      {`{"limit":101}`, `{"limit":99999999999999999999999}`},
	`{"limit":20,"deep":true}`:           {`{"deep":true}`, `{"deep":"true"}`, `{"deep":"True"}`},
	`{"limit":20,"level":"ERROR"}`:       {`{"level":"error"}`, `{"level":" Error "}`},
	`{"limit":20,"kinds":["a","b"]}`:     {`{"kinds":["B","a","a"]}`, `{"kinds":"a, b"}`, `{"kinds":"[\"a\",\"b\"]"}`},
	`{"limit":20,"path":"src/a.go"}`:     {`{"path":"./src/a.go"}`},
	`{"limit":20,"repo":"acme/api"}`: {
		`{"repo":" ACME/Api "}`, `{"repo":"https://github.com/acme/api"}`, `{"repo":"https://www.github.com/acme/api.git"}`,
		`{"repo":"github.com/acme/api/tree/main/src?x=1"}`, `{"repo":"git@github.com:acme/api.git"}`, `{"repo":"acme/api/"}`, `{"repo":"acme/api.git.GIT"}`,
	},
}

func TestArgumentsAsClientsSendThem(t *testing.T) {
	for want, all := range spellings {
		for _, arguments := range all {
			c, err := lister(nil).Parse(json.RawMessage(arguments), noSecrets)
			if err != nil {
				t.Errorf("%s: %v", arguments, err)
			} else if string(c.Request) != want {
				t.Errorf("%s became %s, want %s", arguments, c.Request, want)
			}
		}
	}
}

var badArguments = map[string]string{
	`{"id":"abc"}`:           "id",
	`{"id":1.5}`:             "id",
	`{"id":-1}`:              "id",
	`{"ratio":1.5}`:          "ratio",
	`{"ratio":"NaN"}`:        "ratio",
	`{"shift":1e-999999999}`: "shift",
	`{"shift":300}`:          "shift",
	`{"ids":[1,0]}`:          "ids[1]",
	`{"notes":[null]}`:       "notes[0]",
	`{"extra":"{} {}"}`:      "extra",
	`{"rules":[{"times":-1,"Level":"INFO"}]}`: "rules[0].Level rules[0].level rules[0].times",
	`{"toolCallID":"call_1"}`:                 "toolCallID",
	`{"id":true}`:                             "id",
	`{"id":"0x10"}`:                           "id",
	`{"id":"1_0"}`:                            "id",
	`{"id":1e999999999}`:                      "id",
	`{"id":9223372036854775808}`:              "id",
	`{"id":[1]}`:                              "id",
	`{"id":1,"id":2}`:                         "id",
	`{"limit":-99999999999999999999999}`:      "limit",
	`{"deep":"maybe"}`:                        "deep",
	`{"kinds":["a","z"]}`:                     "kinds",
	`{"repo":"https://example.com/a/b"}`:      "repo",
	`{"repo":"../etc"}`:                       "repo",
	`{"path":"../x"}`:                         "path",
	`{"path":"/etc/passwd"}`:                  "path",
	`{"title":"a\nb"}`:                        "title",
	`{"title":"sixsix"}`:                      "title",
	`{"cursor":"made-up"}`:                    "cursor",
	`{"Limit":1,"level":"loud","id":"no"}`:    "Limit id level",
}

func TestEveryBadArgumentIsNamed(t *testing.T) {
	for arguments, want := range badArguments {
		c, err := lister(nil).Parse(json.RawMessage(arguments), noSecrets)
		if err == nil {
			_, err = c.Resolve(t.Context())
		}
		var fields []string
		if e, ok := errors.AsType[*Error](err); ok && e.Code == errcode.InvalidArgument {
			for _, f := range e.Fields {
				fields = append(fields, f.Field)
			}
		}
		if got := strings.Join(fields, " "); got != want {
			t.Errorf("%s: bad fields %q (%v), want %q", arguments, got, err, want)
		}
	}
}

type page struct {
	sampleOutput
	Complete   bool
	Warnings   []string
	NextCursor string `json:"next_cursor"`
}

func fetch(t *testing.T, tool *Tool, renderer Renderer, arguments string) (p page) {
	t.Helper()
	c, err := tool.Parse(json.RawMessage(arguments), renderer.Secrets)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.Resolve(t.Context()); err != nil {
		t.Fatal(err)
	}
	out, _ := c.Run(t.Context())
	doc, _, err := renderer.Result(c, out, new(upstream.Call))
	if err := errors.Join(err, json.Unmarshal(doc, &p)); err != nil || len(doc) > renderer.MaxBytes {
		t.Fatalf("got %d bytes and %v, want at most %d", len(doc), err, renderer.MaxBytes)
	}
	return p
}

func TestCursorsLoseAndRepeatNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		items := make([]string, random.IntN(150))
		for i := range items {
			items[i] = fmt.Sprintf("%04d%s", i, strings.Repeat("é\"", random.IntN(1+random.IntN(300))))
		}
		tool, renderer, limit := lister(items), Renderer{noSecrets, 2000 + random.IntN(4000)}, 1+random.IntN(100)
		var got []string
		for p, first := (page{}), true; first || p.NextCursor != ""; first = false {
			p = fetch(t, tool, renderer, fmt.Sprintf(`{"limit":%d,"cursor":%q}`, limit, p.NextCursor))
			got = append(got, p.Items...)
		}
		if !slices.Equal(got, items) {
			t.Fatalf("pages of %d in %d bytes gave %d items, want the %d that there are", limit, renderer.MaxBytes, len(got), len(items))
		}
	}
}

func TestCursorIsRefusedWithOtherArguments(t *testing.T) {
	tool := lister([]string{"0001" + strings.Repeat(".", 1500), "0002" + strings.Repeat(".", 1500)})
	cursor := fetch(t, tool, Renderer{noSecrets, 2000}, `{"limit":1}`).NextCursor
	if _, err := tool.Parse(fmt.Appendf(nil, `{"limit":1,"deep":true,"cursor":%q}`, cursor), noSecrets); err == nil {
		t.Error("the cursor was taken")
	}
}

func TestRedactorLeavesCursorsAlone(t *testing.T) {
	c, _ := lister(nil).Parse(nil, noSecrets)
	for id := range int64(1000) {
		cursor, _ := c.encodeCursor(After{fmt.Sprint(id, strings.Repeat("y", 250))})
		if clean, _ := noSecrets.String(cursor); clean != cursor || strings.Trim(cursor, "abcdefghijklmnopqrstuvwxyz234567") != "" || len(cursor) > shortestText {
			t.Errorf("%s became %s, want up to %d small letters and digits that stay", cursor, clean, shortestText)
		}
	}
}

func TestLongTextIsRedactedBeforeItIsCut(t *testing.T) {
	secret := strings.Repeat("s3cr3t", 20)
	renderer := Renderer{redact.New([]string{secret}), 2000}
	p := fetch(t, lister([]string{"0001" + strings.Repeat(" é"+secret, 500)}), renderer, `{}`)
	if text := p.Items[0]; p.Complete || len(p.Warnings) == 0 || strings.Contains(text, "s3cr") || !strings.Contains(text, "more bytes cut") {
		t.Errorf("got %+v, want a marked cut and no piece of the secret", p)
	}
}

func FuzzArguments(f *testing.F) {
	for _, all := range spellings {
		for _, arguments := range all {
			f.Add(arguments)
		}
	}
	for arguments := range badArguments {
		f.Add(arguments)
	}
	tool := lister(nil)
	f.Fuzz(func(t *testing.T, arguments string) {
		c, err := tool.Parse(json.RawMessage(arguments), noSecrets)
		if err != nil {
			if doc, _ := (Renderer{noSecrets, 2000}).Error(Explain(err)); Explain(err).Code != errcode.InvalidArgument || len(doc) > 2000 || !json.Valid(doc) {
				t.Fatalf("got %s, want invalid_argument in 2000 bytes", doc)
			}
			return
		}
		// Policy judges the normal form, so that must be a fixed point.
		if again, err := tool.Parse(c.Request, noSecrets); err != nil || string(again.Request) != string(c.Request) {
			t.Fatalf("%s became %s, and then %+v, %v", arguments, c.Request, again, err)
		}
	})
}

func FuzzCursor(f *testing.F) {
	f.Add(0, "", "")
	f.Add(-1, "acme/api", "aaaaaaaaaaaaaad3pu")
	type position struct {
		Offset Offset
		Key    string
	}
	c, _ := lister(nil).Parse(nil, noSecrets)
	f.Fuzz(func(t *testing.T, offset int, key, forged string) {
		want := position{Offset(offset), key}
		text, _ := c.encodeCursor(want)
		var got Cursor[position]
		data, err := c.decodeCursor(text)
		if err == nil {
			err = got.decode(data)
		}
		if sane := offset >= 0 && offset <= 1<<30; (err == nil) != sane || sane && utf8.ValidString(key) && got.From != want {
			t.Fatalf("%+v came back as %+v, %v", want, got, err)
		}
		if p, err := c.decodeCursor(forged); err == nil {
			t.Fatalf("%q was taken for %s", forged, p)
		}
	})
}
