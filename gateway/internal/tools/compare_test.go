package tools_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github-backup-mcp/upstream/demo"
)

const compare = "compare_backup_versions"

func TestCompare(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, "")
	backUp(t, r, "acme/api", "same", "x")
	r.Call(compare, `{"repo_name":"acme/api"}`).Fails("not_found", "no version before")
	token := demo.SampleToken()
	rotated := token[:len(token)-4] + "Zq7x"
	backUp(t, r, "acme/api", "same", "x", "gone", "old\n", "edited", "one\n"+token+"\ntwo\n", "secret", token, "logo", "\x00a")
	backUp(t, r, "acme/api", "same", "x", "new", "new\n", "edited", "one\n"+token+"\n2\n", "secret", rotated, "logo", "\x00b")

	const api = `{"repo_name":"acme/api"}`
	r.Call(compare, api).Want("changes.*.path", "edited,gone,logo,new,secret", "changes.*.change", "modified,removed,modified,added,modified", "total_changes", "5")
	r.Call(compare, arguments("repo_name", "acme/api", "from", day(0), "to", versionsOf(r, "acme/api")[1])).Want("changes.*.change", "added,added,added,added")
	r.Call(compare, arguments("repo_name", "acme/api", "from", "yesterday")).Fails("invalid_argument", "from")
	for path, want := range map[string]string{
		"edited": "--- a/edited\n+++ b/edited\n@@ -1,3 +1,3 @@\n one\n [REDACTED:github-token]\n-two\n+2\n",
		"gone":   "--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-old\n",
		"new":    "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+new\n",
		"same":   "",
	} {
		r.Call(compare, arguments("repo_name", "acme/api", "file_path", path)).Want("diff", want)
	}
	r.Call(compare, arguments("repo_name", "acme/api", "file_path", "secret")).Want("diff", "").Says("warnings", "same once redacted").Lacks(rotated)
	r.Call(compare, arguments("repo_name", "acme/api", "file_path", "logo")).Absent("diff").Says("warnings", "not text")
	r.Call(compare, arguments("repo_name", "acme/api", "file_path", "never")).Fails("not_found")
}

func TestADiffHasLimits(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, "")
	backUp(t, r, "acme/api", "a", "")
	backUp(t, r, "acme/api", "wide", strings.Repeat("x", 4<<20+1), "tall", strings.Repeat("\n", 200_001))
	r.Call(compare, `{"repo_name":"acme/api","file_path":"wide"}`).Fails("too_large", "extract_backup_file")
	r.Call(compare, `{"repo_name":"acme/api","file_path":"tall"}`).Fails("too_large", "lines")
}

func TestComparePagesStayWithTheirVersions(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, "")
	backUp(t, r, "acme/api", "long", "")
	long := strings.Repeat("a line of text\n", 9000)
	pairs, want := []string{"long", long}, []string{}
	for i := range 450 {
		want = append(want, fmt.Sprintf("f%03d", i))
		pairs = append(pairs, want[i], "")
	}
	backUp(t, r, "acme/api", pairs...)
	if got := follow(r, compare, `{"repo_name":"acme/api"}`, "changes.*.path"); !slices.Equal(got, append(want, "long")) {
		t.Errorf("got %d changes, want each of the 451 once and in order", len(got))
	}
	pages := follow(r, compare, `{"repo_name":"acme/api","file_path":"long"}`, "diff")
	if got := strings.Count(strings.Join(pages, ""), "+a line of text\n"); len(pages) < 3 || got != 9000 {
		t.Errorf("%d pages add %d lines, want several that add 9000", len(pages), got)
	}

	cursor := r.Call(compare, `{"repo_name":"acme/api"}`).Get("next_cursor")
	backUp(t, r, "acme/api", "other", "")
	r.Call(compare, arguments("repo_name", "acme/api", "cursor", cursor)).Want("changes.0.path", "f200", "changes.0.change", "added")
}

// rulesOfARelease are rules that were written before comparing and searching existed.
const rulesOfARelease = `
version: 1
rules:
  - {tools: [extract_backup_file], args: {file_path: "*.env"}, decision: deny}
  - {tools: [extract_backup_file], args: {repo_name: "acme/payroll"}, decision: approve}
  - {tools: [inspect_archive_contents], args: {repo_name: "acme/plans"}, decision: deny}
`

func TestReleasedRulesBindComparingAndSearching(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, rulesOfARelease)
	for _, word := range []string{"older", "newest"} {
		backUp(t, r, "acme/api", "a.env", "needle classified "+word, "b.txt", "needle open "+word, "c.env", "needle classified")
		backUp(t, r, "acme/payroll", "b.txt", "needle classified "+word)
		backUp(t, r, "acme/plans", "classified.txt", "needle "+word)
	}
	r.Call(compare, `{"repo_name":"acme/api","file_path":"b.txt"}`).Says("diff", "+needle open newest")
	r.Call(compare, `{"repo_name":"acme/api","file_path":"./a.env"}`).Fails("forbidden")
	r.Call(compare, `{"repo_name":"payroll","file_path":"b.txt"}`).Fails("forbidden", "consent")
	r.Call(compare, `{"repo_name":"acme/payroll"}`).Want("changes.*.path", "b.txt")
	r.Call(compare, `{"repo_name":"acme/plans"}`).Fails("forbidden")

	r.Call(search, `{"query":"needle"}`).Want("matches.*.text", "needle open newest", "complete", "false", "skipped.repositories_by_policy", "3").
		Says("warnings", "acme/payroll", "acme/plans", "skipped in acme/api").Lacks("classified")
	// Whether a hidden file matches changes nothing in the answer.
	for _, query := range []string{"classified", "nowhere"} {
		r.Call(search, arguments("query", query, "limit", "1")).Want("matches", "[]", "repositories_searched", "2").Absent("next_cursor")
	}
}

func TestARuleOnVersionsBindsComparing(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, `
version: 1
rules:
  - {tools: [extract_backup_file], args: {repo_name: acme/api, version: "?*"}, decision: approve}
  - {tools: [inspect_archive_contents], args: {repo_name: acme/plans, version: "?*"}, decision: deny}
`)
	for _, word := range []string{"classified", "newest"} {
		backUp(t, r, "acme/api", "a", word)
		backUp(t, r, "acme/plans", word, word)
	}
	r.Call(compare, `{"repo_name":"acme/api"}`).Want("changes.*.path", "a")
	r.Call(compare, `{"repo_name":"acme/api","file_path":"a"}`).Fails("forbidden")
	r.Call(compare, `{"repo_name":"acme/plans"}`).Fails("forbidden")
	r.Call(search, `{"query":"newest"}`).Want("matches.#", "2", "complete", "true")
}
