package redact

import (
	"encoding/base64"
	"encoding/json"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// A testForm is a text with a «…» for each secret: see testdata/forms.txt.
type testForm struct{ batch, text string }

func loadForms(t testing.TB, name string) []testForm {
	t.Helper()
	var forms []testForm
	batch := ""
	for _, line := range readLines(t, name) {
		if comment, ok := strings.CutPrefix(line, "# "); ok {
			batch = comment
		} else if line != "" {
			forms = append(forms, testForm{batch, strings.ReplaceAll(controls.Replace(line), "«»", "«a16»")})
		}
	}
	return forms
}

func readLines(t testing.TB, name string) []string {
	t.Helper()
	file, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(strings.ReplaceAll(string(file), "\r\n", "\n")), "\n")
}

var secretSlot = regexp.MustCompile(`«(\w)(\d*)»`)

// fill returns the form's text with made-up secrets in it, and those secrets.
func (f testForm) fill(rng *rand.Rand) (text string, secrets []string) {
	text = secretSlot.ReplaceAllStringFunc(f.text, func(slot string) string {
		m := secretSlot.FindStringSubmatch(slot)
		n, _ := strconv.Atoi(m[2]) // «p» and «u» have no length
		secrets = append(secrets, madeUpSecret(rng, m[1], n))
		return secrets[len(secrets)-1]
	})
	return text, secrets
}

func madeUpSecret(rng *rand.Rand, kind string, n int) string {
	switch kind {
	case "p":
		word := pick(rng, strings.Fields("Summer Tr0ub4dor Dragon S3cure Welcome C0rrectHorse Monkey BlueFalcon"))
		symbol, number := pick(rng, strings.Fields("! @ # $ _ -")), strconv.Itoa(10+rng.IntN(2020))
		return pick(rng, []string{word + number + "!", word + symbol + number, word + number})
	case "u":
		x := randomText(rng, "x", 32)
		return strings.Join([]string{x[:8], x[8:12], x[12:16], x[16:20], x[20:]}, "-")
	case "s":
		b := make([]byte, n/4*3-1)
		for i := range b {
			b[i] = byte(rng.Uint32())
		}
		return base64.StdEncoding.EncodeToString(b)
	}
	return randomText(rng, kind, n)
}

// leaks reports whether six bytes in a row of any secret are in out, other than those that the form has too.
func (f testForm) leaks(out string, secrets []string) bool {
	for _, secret := range secrets {
		for i := range len(secret) - 5 {
			if part := secret[i : i+6]; strings.Contains(out, part) && !strings.Contains(f.text, part) {
				return true
			}
		}
	}
	return false
}

// isHidden fills the form, and tries it as a file's text, in a log line inside
// a JSON result, and as a document if it is one.
func (f testForm) isHidden(t *testing.T, r *Redactor, rng *rand.Rand) bool {
	text, secrets := f.fill(rng)
	inFile, _ := redacted(t, r, text)
	inLog, _ := r.JSON(marshal(t, map[string]string{"level": "info", "message": "2026-06-01T02:00:07Z step 3: " + text}))
	var asDocument []byte
	if json.Valid([]byte(text)) {
		asDocument, _ = r.JSON([]byte(text))
	}
	return !f.leaks(inFile+string(inLog)+string(asDocument), secrets)
}

// TestForms allows each form a few misses, since a random secret can look like
// words. Known misses count only in the total. With -v it gives the rate.
func TestForms(t *testing.T) {
	const tries, leastForForm, leastPercent = 40, 34, 97
	r, rng := New(nil), seeded(5)
	forms, hidden := loadForms(t, "testdata/forms.txt"), 0
	for _, f := range forms {
		n := 0
		for range tries {
			n += btoi(f.isHidden(t, r, rng))
		}
		if n < leastForForm && f.batch != "Known misses" {
			t.Errorf("%s: %q is hidden in %d tries of %d", f.batch, f.text, n, tries)
		}
		hidden += n
	}
	percent := 100 * float64(hidden) / float64(tries*len(forms))
	t.Logf("%d forms, hidden in %.1f%% of tries", len(forms), percent)
	if percent < leastPercent {
		t.Errorf("want %d%% or more", leastPercent)
	}
}
