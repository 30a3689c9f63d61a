package redact

import (
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"testing"
	"time"
)

// tenRegexps is the baseline: the usual way to redact, covering less than we do.
func tenRegexps() []*regexp.Regexp {
	return compile(
		`(?:gh[pousr]|github_pat)_[\w.-]{36,}`,
		`\b(?:AKIA|ASIA)[A-Z0-9]{16}\b`,
		`\bsk-[\w-]{32,}`,
		`\b[sr]k_(?:live|test)_\w{20,}`,
		`xox[a-z]-[\w-]{20,}`,
		`eyJ[\w-]+\.eyJ[\w-]+\.[\w-]*`,
		`-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*`,
		`[a-z][a-z0-9+]*://[^\s:/@]*:[^\s@]+@`,
		`(?i)bearer\s+[\w.~+/=-]{16,}`,
		`(?i)(?:password|secret|token|api_?key)["']?\s*[:=]\s*["']?[^\s"']{8,}`,
	)
}

func benchSecrets() []string {
	rng := seeded(3)
	return []string{randomText(rng, "a", 32), randomText(rng, "x", 64), randomText(rng, "a", 44), "s3cret/p@ss word"}
}

// logs returns a JSON array of log rows, with a secret after each gap bytes.
func logs(size, gap int) string {
	rng, b := seeded(4), []byte("[")
	for due := gap; len(b) < size; {
		message := pick(rng, []string{"Cloning https://github.com/acme/api.git", "Archive written and verified", "Pushed commit " + randomText(rng, "x", 40), "Retrying after a timeout"})
		if len(b) >= due {
			due += gap
			message += pick(rng, []string{" with " + githubToken(), " at postgres://app:hunter2@db/x", " PASSWORD=hunter2", " Bearer 7" + randomText(rng, "a", 32)})
		}
		b = fmt.Appendf(b, `{"id":%d,"run_id":%d,"level":"info","repository":"acme/service-%d","message":%q,"created_at":"2026-06-01T02:%02d:07Z"},`,
			len(b), rng.IntN(99), rng.IntN(99), message, rng.IntN(60))
	}
	return string(b[:len(b)-1]) + "]"
}

func goSource(b *testing.B) string {
	source, err := fs.ReadFile(goSourceTree(b), "net/http/server.go")
	if err != nil {
		b.Fatal(err)
	}
	return string(source[:64<<10])
}

// compare runs redact, and reports how many times as fast it is as the regexps
// on the same text. Each regexp is timed alone and by its best round, as redact
// is, since load would slow a longer round more and flatter the ratio.
func compare(b *testing.B, text string, redact func()) {
	baseline, best := time.Duration(0), time.Hour
	for _, re := range tenRegexps() {
		least := time.Hour
		for range 10 {
			start := time.Now()
			re.ReplaceAllLiteralString(text, "[REDACTED]")
			least = min(least, time.Since(start))
		}
		baseline += least
	}
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		start := time.Now()
		redact()
		best = min(best, time.Since(start))
	}
	b.ReportMetric(float64(len(text))/1e6/best.Seconds(), "best-MB/s")
	b.ReportMetric(float64(len(text))/1e6/baseline.Seconds(), "regexps-MB/s")
	b.ReportMetric(float64(baseline)/float64(best), "times-regexps")
}

func BenchmarkRedactor(b *testing.B) {
	r := New(benchSecrets())
	clean, source, dirty := logs(64<<10, 1<<30), goSource(b), logs(64<<10, 1<<10)
	for _, c := range []struct{ name, text, doc string }{
		{"clean-json", clean, clean},
		{"go-source", source, string(marshal(b, source))},
		{"secret-per-KB", dirty, dirty},
	} {
		doc := []byte(c.doc)
		b.Run(c.name+"/String", func(b *testing.B) { compare(b, c.text, func() { r.String(c.text) }) })
		b.Run(c.name+"/JSON", func(b *testing.B) { compare(b, c.doc, func() { r.JSON(doc) }) })
	}
}

// BenchmarkWorst repeats what makes each rule read the most. Time is linear if
// both sizes run at the same speed.
func BenchmarkWorst(b *testing.B) {
	r := New(benchSecrets())
	for _, c := range []struct{ name, unit string }{
		{"jwt", "eyJ.eyJ"},
		{"tokens", "ghs_xoxb-glpat-"},
		{"in-word", "task-ant-"},
		{"urls", "://a:@@"},
		{"pem", "-----BEGIN PRIVATE " + "KEY-----"},
		{"headers", "authorization=bearer%20"},
		{"calls", "pwd=a.b("},
		{"paths", "/pwd:"},
		{"secrets", "pwd=1 "},
		{"cookies", "cookie:a=b;"},
		{"curl", "curl -u '-u"},
		{"logins", "curl -u:'curl "},
		{"netrc", "machine # "},
		{"declared", "ENV TOKEN a "},
		{"encoded", "%3A%2F%2F_auth=a"},
		{"qualified", "PWD_A=PWD_"},
		{"names", "key,"},
		{"statements", "token a "},
		{"statement-words", " pw aB3!"},
		{"statement-quotes", `pass"`},
		{"statement-values", " pw " + randomText(seeded(1), "a", 12)},
		{"commands", "mysql -p"},
		{"pipes", "echo |pass"},
		{"before", "value: pw "},
		{"flags", " -p"},
		{"discord", "MTA"},
		{"prefixes", "hf_SG.oy2 "},
		{"infixes", "8Q~_mmk:AA"},
		{"base64", "Oi8vZ2hwX"},
		{"base64-lines", strings.Repeat("Oi8vZ2hw", 8) + "\n"},
		{"colors", "\x1b[0mpwd"},
		{"jwk", "kty:d:"},
		{"putty", "Private-Lines: 1\n"},
		{"kubernetes", "kind: Secret\ndata:\n "},
		{"kubernetes-json", `"kind":"Secret","data":{"a":"`},
		{"pgpass", "a:*:"},
		{"markers", "pwd=[REDACTED:secret]"},
	} {
		for _, size := range []int{16 << 10, 256 << 10} {
			text := strings.Repeat(c.unit, size/len(c.unit))
			b.Run(fmt.Sprintf("%s/%dKB", c.name, size>>10), func(b *testing.B) { compare(b, text, func() { r.String(text) }) })
		}
	}
}

func BenchmarkNew(b *testing.B) {
	secrets := benchSecrets()
	b.Run("New", func(b *testing.B) {
		for b.Loop() {
			New(secrets)
		}
	})
	b.Run("regexps", func(b *testing.B) {
		for b.Loop() {
			tenRegexps()
		}
	})
}
