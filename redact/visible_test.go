package redact_test

import (
	"testing"

	"github-backup-mcp/redact"
)

func TestVisible(t *testing.T) {
	for in, want := range map[string]string{
		"plain é 日本語 🙂\n\tnext": "plain é 日本語 🙂\n\tnext",
		"a\u202eb":              "a⟨U+202E⟩b",
		"a\u200b\u00a0\u3164b":  "a⟨U+200B⟩⟨U+00A0⟩⟨U+3164⟩b",
		"\x1b[2J\r\u009b":       "⟨U+001B⟩[2J⟨U+000D⟩⟨U+009B⟩",
		"a\U000e0041\ufe0f":     "a⟨U+E0041⟩⟨U+FE0F⟩",
		"\x9b2J":                "\ufffd2J",
	} {
		if got := redact.Visible(in); got != want {
			t.Errorf("Visible(%q) = %q, want %q", in, got, want)
		}
	}
}
