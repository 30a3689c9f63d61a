package redact

import (
	"strings"
	"testing"
)

// A statement never ends if charAt sees a line break that skipSpace does not pass.
func TestEveryLineBreakIsSkipped(t *testing.T) {
	for _, e := range escapes {
		for _, s := range []string{e.text, strings.ToUpper(e.text), strings.ToLower(e.text)} {
			if c, n := charAt(s, 0); c == '\n' && skipSpace(s, 0) < n {
				t.Errorf("%s is a line break, and is not skipped", s)
			}
		}
	}
}
