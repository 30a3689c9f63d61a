package redact

import (
	"bytes"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

const configured = "hunter2hunter2"

// reference says in plain regexps what the rules with a fixed shape must find.
// The first group of each is the secret.
func reference() []*regexp.Regexp {
	return compile(
		`(`+configured+`)`,
		`(gbmcp_[A-Za-z0-9]{26,})`,
		`(gh[pour]_[A-Za-z0-9]{20,})`,
		`(github_pat_\w{36,})`,
		`\b(ghs_[\w.-]{35,}[\w-])`,
		`(gl(?:pat|dt|rt)-[\w.-]{19,}[\w-])`,
		`\b(A[KS]IA[A-Z0-9]{16,})`,
		`(AIza[\w-]{35,})`,
		`(xox[bp]-[\w.-]{19,}[\w-])`,
		`\b([sr]k_live_[A-Za-z0-9]{20,})`,
		`(npm_[A-Za-z0-9]{36,})`,
		`(pypi-[\w-]{85,})`,
		`(sk-or-v1-[A-Za-z0-9]{16,})`,
		`\b(sk-(?:ant|proj)-[\w-]{32,})`,
		`\b(sk-[A-Za-z0-9]{48,})`,
		`(eyJ[\w-]{7,}\.eyJ[\w-]*(?:\.[\w-]+)?)`,
		`\b[a-z]+://[a-z]{0,19}:([a-z]+[0-9]{1,9}[a-z]*)@[a-z]`,
		`(?:^| )Bearer ([0-9][A-Za-z0-9]{7,})`,
		`(?:^|\n)PASSWORD=([0-9][A-Za-z0-9]*)(?:\n|$)`,
	)
}

func compile(exprs ...string) []*regexp.Regexp {
	var all []*regexp.Regexp
	for _, expr := range exprs {
		all = append(all, regexp.MustCompile(expr))
	}
	return all
}

// covered returns s with x for each byte that the regexps, and that the
// scanner, take for a secret's, and a dot for every other.
func covered(r *Redactor, regexps []*regexp.Regexp, s string) (byRegexps, byScanner []byte) {
	byRegexps, byScanner = bytes.Repeat([]byte("."), len(s)), bytes.Repeat([]byte("."), len(s))
	for _, re := range regexps {
		for _, m := range re.FindAllStringSubmatchIndex(s, -1) {
			copy(byRegexps[m[2]:], strings.Repeat("x", m[3]-m[2]))
		}
	}
	sc := r.scanner()
	defer sc.release()
	for _, secret := range sc.find(s) {
		copy(byScanner[secret.from:], strings.Repeat("x", secret.to-secret.from))
	}
	return byRegexps, byScanner
}

func missesNothing(t *testing.T, r *Redactor, regexps []*regexp.Regexp, s string) {
	t.Helper()
	want, got := covered(r, regexps, s)
	for i := range want {
		if want[i] == 'x' && got[i] != 'x' {
			t.Fatalf("byte %d of %q is missed:\n got %s\nwant %s", i, s, got, want)
		}
	}
}

func pick(rng *rand.Rand, from []string) string { return from[rng.IntN(len(from))] }

var prefixes = strings.Fields(configured + ` gbmcp_ gbmok_ ghp_ ghr_ ghx_ GHP_ ghs_ github_pat_ glpat- gldt- AKIA ASIA
	AIza xoxb- sk_live_ pk_live_ npm_ pypi- sk-or-v1- sk-ant- sk-proj- sk- eyJ eyJhbGciOiJ9.eyJ`)

func TestAgreesWithRegexps(t *testing.T) {
	r, regexps, rng := New([]string{configured}), reference(), seeded(1)
	piece := func() string {
		return pick(rng, prefixes) + randomText(rng, pick(rng, []string{"a", "A", "x"}), rng.IntN(100)) + pick(rng, []string{" ", ". ", "\n", `"`, "é"})
	}
	for range 400 {
		s := piece() + piece() + piece()
		if want, got := covered(r, regexps, s); !bytes.Equal(got, want) {
			t.Fatalf("%q:\n got %s\nwant %s", s, got, want)
		}
	}
}

func TestJumbledInput(t *testing.T) {
	pieces := append(strings.Split(`https://|u:|ab12@x|:|@|/|=|"|'|\|\n|\"|;|,|.|&|-|_|(|)|[|]|{|}|$|%|<|>|</| | |PASSWORD=|password|token|api_key|`+
		`value|curl |-u |Cookie: |"auth"|%3A%2F%2F|%3A|%40|ENV |machine a.b |login |# |define(|TOKEN_A=|Bearer |Authorization: |Basic |@tcp(|-----BEGIN |-----END |PRIVATE KEY-----|[REDACTED:|[REDACTED:jwt]|[REDACTED:custom]`+"|\n|\n|\xff|é|\x00", "|"), prefixes...)
	plain, regexps, rng := New([]string{configured}), reference(), seeded(2)
	custom := New(nil, mustParse(t, "\\]\\w\n(?P<a>:[A-Z]+)\\b")...)
	for i := 0; i < 1000 && !t.Failed(); i++ {
		var mix strings.Builder
		for range rng.IntN(16) {
			if mix.WriteString(pick(rng, pieces)); rng.IntN(4) == 0 {
				mix.WriteString(randomText(rng, "a", rng.IntN(50)))
			}
		}
		s := mix.String()
		missesNothing(t, plain, regexps, s)
		redacted(t, plain, s)
		redacted(t, custom, s)
	}
}

func FuzzRedactor(f *testing.F) {
	for _, c := range loadCases(f, 0) {
		f.Add(c.in)
	}
	r, regexps := New([]string{configured}), reference()
	f.Fuzz(func(t *testing.T, s string) {
		missesNothing(t, r, regexps, s)
		redacted(t, r, s)
		if out, _ := r.JSON([]byte(s)); json.Valid([]byte(s)) && !json.Valid(out) {
			t.Errorf("JSON(%s) = %s, which is not valid", s, out)
		}
	})
}

var jumbles = flag.Int("jumbles", 20_000, "how many mixes of anchors and escapes to redact")

// A rule that does not advance past some escape or sign would hang or panic here.
func TestEveryAnchorAmongEscapesAndSigns(t *testing.T) {
	var anchors []string
	for _, rule := range builtinRules {
		anchors = append(anchors, strings.Split(rule.anchors, "|")...)
	}
	signs := strings.Split("\n\r\t\x1b \"'`\\=:;,.&|<>()[]{}!@#$%^*+/~-?_", "")
	signs = append(signs, "password", "user", "key", "value", " -p", "<<", "# ", "Xk9vQ2mLp7Zr4TbW", "a", "N", "7")
	for _, e := range escapes {
		signs = append(signs, e.text, strings.ToUpper(e.text))
	}
	r, rng := New(nil), seeded(5)
	for i := 0; i < *jumbles && !t.Failed(); i++ {
		var mix strings.Builder
		for range rng.IntN(20) {
			mix.WriteString(pick(rng, [][]string{anchors, signs, signs, signs}[rng.IntN(4)]))
		}
		out, _ := r.String(mix.String())
		if again, _ := r.String(out); again != out {
			t.Errorf("String(%q) = %q, and then %q", mix.String(), out, again)
		}
		if doc, _ := r.JSON(marshal(t, map[string]string{mix.String(): mix.String()})); !json.Valid(doc) {
			t.Errorf("JSON of %q = %s, which is not valid", mix.String(), doc)
		}
	}
}
