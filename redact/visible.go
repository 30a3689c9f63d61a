package redact

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Visible spells out, as in ⟨U+202E⟩, each character that a screen would hide,
// reorder text by, or take as a command. Line feeds and tabs stay.
func Visible(s string) string {
	return replaceInvisible(s, func(b *strings.Builder, r rune) { fmt.Fprintf(b, "⟨%U⟩", r) })
}

// VisibleJSON writes those characters as escapes, in a compact JSON document.
// Its value stays the same.
func VisibleJSON(doc []byte) string {
	return replaceInvisible(string(doc), func(b *strings.Builder, r rune) {
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(b, `\u%04x`, unit)
		}
	})
}

func replaceInvisible(s string, write func(*strings.Builder, rune)) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, invisible) { // a stray byte can be a command too
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if invisible(r) {
			write(&b, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func invisible(r rune) bool {
	const blankBraille = '\u2800'
	return r != '\n' && r != '\t' && (!unicode.IsPrint(r) || r == blankBraille ||
		unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point))
}
