package report

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// withText returns a report that has text in every field that others write.
func withText(t *testing.T, text string) *Report {
	t.Helper()
	quoted, _ := json.Marshal(text)
	r := new(Report)
	_, err := r.Add(fmt.Appendf(nil, `{"to":"2026-03-01T00:00:00Z","complete":true,"warnings":[%s],
		"repositories":[{"repository":%[1]s,"status":"at_risk","failures":1,"fixes":[{"title":%[1]s}]}],
		"restores":[{"repository":%[1]s,"caller":%[1]s}],"accepted_risks":[{"reason":%[1]s}]}`, quoted))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestTextStaysTextInASpreadsheet(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", " \t@SUM(A1)": "'@SUM(A1)", "-acme/api": "'-acme/api", "+1": "'+1", "a;=1+1": "a;'=1+1", "a\n=1": "a =1",
		"1/2": "'1/2", "12e34": "'12e34", `acme/api, "x"`: `acme/api, "x"`,
	} {
		rows, err := csv.NewReader(bytes.NewReader(withText(t, text).CSV())).ReadAll()
		if err != nil || len(rows) != 3 {
			t.Fatalf("%q: got %q, %v; want headings, a repository and the notes", text, rows, err)
		}
		for _, got := range []string{rows[1][0], rows[1][slices.Index(csvHeadings, "fix_titles")], rows[2][len(csvHeadings)-1]} {
			if got != want {
				t.Errorf("%q became %q, want %q", text, got, want)
			}
		}
	}
}

func TestTextStaysTextInMarkdownAndHTML(t *testing.T) {
	r := withText(t, "<img src=x> | [a](https://example.com)\n# h\x1b[2J")
	for _, markup := range []string{"<img", "&gt; | ", "[a]", "https://", "\n# h", "\x1b"} {
		if out := r.Markdown(); bytes.Contains(out, []byte(markup)) {
			t.Errorf("the Markdown has %q:\n%s", markup, out)
		}
	}
	if out := string(r.HTML()); strings.Contains(out, "<img") || strings.Count(out, "&lt;img") != 7 {
		t.Errorf("want the text 7 times, escaped:\n%s", out)
	}
}

func TestOnePartialPageMarksEveryFormat(t *testing.T) {
	for _, page := range []string{`{"complete":false}`, `{"complete":true,"stale":true}`} {
		r := withText(t, "a")
		marks := func() [3]bool {
			return [3]bool{bytes.Contains(r.Markdown(), []byte(notWhole)), bytes.Contains(r.HTML(), []byte(notWhole)), bytes.Contains(r.CSV(), []byte(",false,"))}
		}
		before := marks()
		if _, err := r.Add([]byte(page)); err != nil || before != [3]bool{} || marks() != [3]bool{true, true, true} {
			t.Errorf("after %s the marks went from %v to %v: %v", page, before, marks(), err)
		}
	}
}
