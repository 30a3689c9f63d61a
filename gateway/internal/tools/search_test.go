package tools_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github-backup-mcp/gateway"
	"github-backup-mcp/gateway/internal/rig"
	"github-backup-mcp/redact"
	"github-backup-mcp/upstream/demo"
)

const search = "search_backup_contents"

func TestSearchTheSample(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Options{})
	r.Call(search, `{"query":"Log4J-core"}`).Says("warnings", "nothing is stored of").Want(
		"matches.*.repository", "acme/billing-service,acme/legacy-portal,globex/data-pipeline",
		"matches.1.removed", "true", "matches.1.path", "pom.xml", "matches.1.line", "9", "matches.1.text", "<artifactId>log4j-core</artifactId>")
	r.Call(search, `{"query":"log4j-core","repo_name":"globex/d*"}`).Want("matches.*.repository", "globex/data-pipeline", "complete", "true", "skipped.binary_files", "2")
	r.Call(search, `{"query":"log4j-core","repo_name":"legacy-portal","path":"*.xml"}`).Want("matches.#", "1")
	r.Call(search, `{"query":"log4j-core","path":"src/"}`).Want("matches", "[]")
	r.Call(search, `{"query":"x","repo_name":"acme/biling-*"}`).Fails("not_found", "acme/billing-service")
	r.Call(search, `{}`).Fails("invalid_argument", "query")
	r.Call(search, `{"query":"a\nb"}`).Fails("invalid_argument", "one line")
}

func TestAGuessAtASecretLearnsNothing(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, "")
	// The sidecar does not know JWTSecret, so only the gateway can hide it.
	backUp(t, r, "acme/api", "notes", "first\nuse "+demo.SampleToken()+" here\nor "+r.JWTSecret+" there\n")
	for _, guess := range []string{demo.SampleToken()[:8], "use " + demo.SampleToken()[:1], r.JWTSecret[:8], "or " + r.JWTSecret[:2], "REDACTED"} {
		r.Call(search, arguments("query", guess, "limit", "1")).Want("matches", "[]").Absent("next_cursor")
	}
	r.Call(search, `{"query":"here"}`).Want("matches.0.text", "use [REDACTED:github-token] here").Says("matches.1.text", "or [REDACTED:")
	r.Call(search, `{"find_secrets":true}`).Want("matches.*.kind", "github-token", "matches.*.line", "2").Absent("matches.0.text")
}

func TestAGuessBesideAnotherSecretLearnsNothing(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, "")
	backUp(t, r, "acme/api", "notes", "use "+demo.SampleToken()+" or "+r.JWTSecret)
	r.Call(search, arguments("query", r.JWTSecret[:8], "find_secrets", "true")).Want("matches", "[]")
	r.Call(search, `{"query":"use","find_secrets":true}`).Want("matches.*.kind", "github-token").Absent("matches.0.text")
}

func TestSearchHidesTheOperatorsPatterns(t *testing.T) {
	t.Parallel()
	patterns := rig.Must(redact.ParsePatterns("patterns", `door:\s+(?P<door_word>\w+)`))(t)
	r := rig.New(t, rig.Options{Worker: new(demo.WorkerOptions), Gateway: func(c *gateway.Config) { c.Secrets = redact.New(nil, patterns...) }})
	pack(t, r, "api", map[string]string{"notes": "door:\n  plum here\n"})
	r.Call(search, `{"query":"plum"}`).Want("matches", "[]")
	r.Call(search, `{"query":"here"}`).Want("matches.*.text", "[REDACTED:door-word] here")
	r.Call(search, `{"find_secrets":true}`).Want("matches.*.kind", "door-word")
}

func TestSearchPagesGiveEachMatchOnce(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"", rulesOfARelease} {
		r := newWorkerRig(t, policy)
		var want []string
		for _, repo := range []string{"acme/a", "acme/b", "acme/c"} {
			var lines []string
			for i := range 7 {
				lines = append(lines, fmt.Sprintf("needle %s %d", repo, i))
			}
			want = append(want, lines...)
			backUp(t, r, repo, "1", strings.Join(lines[:3], "\n"), "2", "hay", "3", strings.Join(lines[3:], "\nhay\n"))
		}
		for _, limit := range []string{"1", "3", "7", "50"} {
			if got := follow(r, search, arguments("query", "needle", "limit", limit), "matches.*.text"); !slices.Equal(got, want) {
				t.Errorf("with the limit %s got %v, want %v", limit, got, want)
			}
		}
	}
}

func TestSearchNamesWhatItCouldNotRead(t *testing.T) {
	t.Parallel()
	r := newWorkerRig(t, "")
	backUp(t, r, "acme/api", "a", "needle")
	r.Steps("truncate_file api.tar.gz") // the store's copy is sound
	broken := pack(t, r, "broken", map[string]string{"a": "needle"})
	rig.Must(exec.Command("sh", "-c", `head -c 60 "$1" > "$1.cut"; mv "$1.cut" "$1"; touch -t 202001010000 "$1"`, "sh", broken).Output())(t)
	r.Call(search, `{"query":"needle"}`).Want("matches.*.repository", "acme/api", "complete", "false", "skipped.repositories_unreadable", "1").Says("warnings", "broken")
}
