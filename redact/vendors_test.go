package redact

import (
	"slices"
	"strings"
	"testing"
)

// TestEveryPrefixIsFound guards the table against a prefix that the index, or
// another row, keeps from ever matching. testdata/cases.txt has exact formats.
func TestEveryPrefixIsFound(t *testing.T) {
	r, rng := New(nil), seeded(6)
	shaped := slices.IndexFunc(vendorRules, func(r rule) bool { return r.kind == "airtable-token" })
	for _, rule := range vendorRules[:shaped] {
		for prefix := range strings.SplitSeq(rule.anchors, "|") {
			found := false
			for n := 16; n < 200 && !found; n++ {
				for _, alphabet := range []string{"a", "A", "x"} {
					token := prefix + randomText(rng, alphabet, n)
					found = found || slices.Equal(r.Find("( "+token+" )"), []Finding{{2, 2 + len(token), rule.kind}})
				}
			}
			if !found {
				t.Errorf("nothing that starts with %q is a %s", prefix, rule.kind)
			}
		}
	}
}
