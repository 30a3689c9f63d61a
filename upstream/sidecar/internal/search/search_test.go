package search

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github-backup-mcp/redact"
)

var (
	redactor = redact.New(nil)
	token    = "ghp_" + strings.Repeat("aZ3", 12)
	keyLines = "-----BEGIN PRIVATE" + " KEY-----\n" + strings.Repeat(strings.Repeat("MIIq7", 12)+"\n", 3) + "-----END PRIVATE" + " KEY-----"
)

func matches(t testing.TB, text, query string, findSecrets bool) []Match {
	t.Helper()
	q, err := NewQuery(redactor, query, findSecrets)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Collect(q.Matches(text, 1))
}

// join returns up to most pieces, picked at random.
func join(random *rand.Rand, most int, pieces ...string) string {
	var b strings.Builder
	for range 1 + random.IntN(most) {
		b.WriteString(pieces[random.IntN(len(pieces))])
	}
	return b.String()
}

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		name, text, query string
		secrets           bool
		want              []Match
	}{
		{"once a line", "a\nLog4J log4j\r\nb\nlog4j", "LOG4J", false, []Match{{Line: 2, Text: "Log4J log4j"}, {Line: 4, Text: "log4j"}}},
		{"literal", "abc\na.c", "a.c", false, []Match{{Line: 2, Text: "a.c"}}},
		{"Greek", "ΟΔΥΣΣΕΎΣ", "οδυσσεύς", false, []Match{{Line: 1, Text: "ΟΔΥΣΣΕΎΣ"}}},
		{"beside a secret", "use " + token + " here", "here", false, []Match{{Line: 1, Text: "use [REDACTED:github-token] here"}}},
		{"in a secret", "use " + token, "aZ3", false, nil},
		{"into a secret", "use " + token, "use g", false, nil},
		{"in a marker and in its secret", "use " + token, "a", false, nil},
		{"in a marker of the file's own", "[REDACTED:jwt]", "redacted", false, []Match{{Line: 1, Text: "[REDACTED:jwt]"}}},
		{"around a key", "x `" + keyLines + "` x\nx", "x", false, []Match{
			{Line: 1, Text: "x `[REDACTED:private-key]"}, {Line: 5, Text: "[REDACTED:private-key]` x"}, {Line: 6, Text: "x"},
		}},
		{"secrets", keyLines + "\n" + token + " " + token, "", true, []Match{
			{Line: 1, Kind: "private-key"}, {Line: 6, Kind: "github-token"}, {Line: 6, Index: 1, Kind: "github-token"},
		}},
		{"secrets on the query's lines", token + "\n" + token + " prod\nprod", "PROD", true, []Match{{Line: 2, Text: "[REDACTED:github-token] prod", Kind: "github-token"}}},
		{"secrets that hold the query", token, "aZ3", true, nil},
	} {
		if got := matches(t, c.text, c.query, c.secrets); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestLetterCaseFoldsAsInRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	letters := strings.Split("@ ` a A z Z [ { k K \u212a s S ſ ß ẞ σ ς Σ i I İ ı é É ⱥ Ⱥ ǆ ǅ Ǆ 𐐀 𐐨 \ufffd 1 .", " ")
	found := 0
	for range 5000 {
		from := random.IntN(len(letters))
		some := letters[from:min(from+5, len(letters))]
		text, query := join(random, 1<<random.IntN(10), some...), join(random, 7, some...)
		want := -1
		if at := regexp.MustCompile("(?i)" + regexp.QuoteMeta(query)).FindStringIndex(text); at != nil {
			want = at[0]
			found++
		}
		if got := newLiteral(query).index(text); got != want {
			t.Fatalf("%+q in %+q: got %d, want %d", query, text, got, want)
		}
	}
	if found < 1000 {
		t.Errorf("only %d queries had a match", found)
	}
}

func TestAMatchIsFoundAcrossWindows(t *testing.T) {
	query := newLiteral("kkkk")
	for at := range 2*largestWindow + firstWindow {
		if got := query.index(strings.Repeat(".", at) + "\u212a\u212a\u212a\u212a."); got != at {
			t.Fatalf("got %d, want %d", got, at)
		}
	}
}

func TestSecretsAreAllThatTheRedactorHides(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	// This pattern matches only once its neighbour has become a marker.
	neighbour, err := redact.ParsePatterns("patterns", `token\](?P<next> ?x+)`)
	if err != nil {
		t.Fatal(err)
	}
	oneMarker := regexp.MustCompile(`^\[REDACTED:[a-z-]+\]$`)
	r, later := redact.New(nil, neighbour...), 0
	for range 20_000 {
		text := join(random, 12, token, keyLines, "password=", "token: ", "Bearer ", "https://u:", "@host", "pw1x9Qz7", " x", "\n", " ", `"`, "&", "[REDACTED:jwt]")
		secrets := findSecrets(r, text)
		// Where a whole text is hidden, any kind will do.
		want, _ := r.String(text)
		if got := replace(text, secrets); got != want && (!oneMarker.MatchString(got) || !oneMarker.MatchString(want)) {
			t.Fatalf("%q:\n got %q\nwant %q", text, got, want)
		}
		if !slices.Equal(secrets, r.Find(text)) {
			later++
		}
	}
	if later < 100 {
		t.Errorf("only %d texts needed a second pass", later)
	}
}

// Two files that differ only in their secrets must give the same answer to any query.
func TestAGuessLearnsNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 3000 {
		layout := join(random, 10, "a «» b ", "red «»\n", "token\n", " ", "github\n")
		var texts [2]string
		for i := range texts {
			texts[i] = strings.ReplaceAll(layout, "«»", "ghp_"+join(random, 4, "red", "acted", "token", "github", "a", "b")+strings.Repeat("Q7", 18))
		}
		from := random.IntN(len(texts[0]))
		guess, _, _ := strings.Cut(texts[0][from:min(from+1+random.IntN(8), len(texts[0]))], "\n")
		for _, secrets := range []bool{false, true} {
			if guess != "" && !slices.Equal(matches(t, texts[0], guess, secrets), matches(t, texts[1], guess, secrets)) {
				t.Fatalf("%q tells %q from %q", guess, texts[0], texts[1])
			}
		}
	}
}

func TestALongLineIsCutAroundItsMatch(t *testing.T) {
	for _, filler := range []string{"世", token + " "} {
		side := strings.Repeat(filler, 3000)
		got := matches(t, side+"needle "+side, "needle", false)[0].Text
		before, after, _ := strings.Cut(got, "needle ")
		unit, _ := redactor.String(filler)
		for _, part := range []string{before, after} {
			if len(part) < 2000 || len(part) > 2100 || !utf8.ValidString(part) || strings.ReplaceAll(part+" ", strings.TrimSpace(unit), "") != strings.Repeat(" ", strings.Count(part, " ")+1) {
				t.Errorf("got %d bytes, want about 2 KiB of whole %q: %q", len(part), unit, part)
			}
		}
	}
}

func TestDecodeSkipsOnlyWhatWouldChangeNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	for range 5000 {
		data := []byte(join(random, 5, "\xef\xbb\xbf", "\xff\xfe", "\xfe\xff", "a", "a\x00", "é", "\xe9", "\xd8"))
		want, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
		if got, ok := Decode(data); err != nil || ok == slices.Contains(want, 0) || ok && got != string(want) {
			t.Fatalf("%q: got %q and %v, want %q and %v", data, got, ok, want, err)
		}
	}
}

func TestPathFilter(t *testing.T) {
	files := []string{"pom.xml", "src/a.go", "src/x/b.go", "src/x/pom.xml", "srcs/c.ts", "app/[id]/d.js", token}
	for pattern, want := range map[string]string{
		"": "0123456", ".": "0123456", "/": "0123456",
		"pom.xml": "0", "src": "123", "./src/": "123", "src/a.go": "1", "src/a": "",
		"*.go": "12", "*.{js,ts}": "45", "**/pom.xml": "03", "src/*.go": "1", "src/**/*.go": "12", "src/**": "123", "*/x": "23",
		"app/[id]": "5", "ghp_a*": "",
	} {
		filter, err := NewPathFilter(redactor, pattern)
		var kept []byte
		for i, file := range files {
			if filter.Keeps(file) {
				kept = fmt.Append(kept, i)
			}
		}
		if got := string(kept); err != nil || got != want {
			t.Errorf("%q: got files %q and %v, want %q", pattern, got, err, want)
		}
	}
}

// BenchmarkWorstCase shows that time is linear: MB/s must not fall with size.
func BenchmarkWorstCase(b *testing.B) {
	for _, c := range []struct{ name, unit, query string }{
		{"OneCaseOnly", "Ж" + strings.Repeat("я", 20), "жук"},
		{"OtherCaseOnly", "ж" + strings.Repeat("я", 20), "жук"},
		{"ThreeCases", "Σ" + strings.Repeat("α", 20), "σοφ"},
		{"Kelvin", "\u212a" + strings.Repeat("a", 40), "kb"},
		{"NearMiss", "a", strings.Repeat("a", 499) + "b"},
		{"EveryLine", "Жук\n", "жук"},
		{"Secrets", "x " + token + "\n", "x"},
	} {
		for _, kib := range []int{256, 2048} {
			text := strings.Repeat(c.unit, kib<<10/len(c.unit))
			b.Run(fmt.Sprint(c.name, "/", kib, "KiB"), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					matches(b, text, c.query, false)
				}
			})
		}
	}
}
