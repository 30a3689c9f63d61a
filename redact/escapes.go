package redact

import "strings"

// escapes are the ways in which strings, JSON, HTML and URLs write the
// punctuation that gives a statement its shape.
var escapes = []struct {
	text string
	char byte
}{
	{`\n`, '\n'}, {`\r`, '\n'}, {`\t`, ' '}, {`\"`, '"'}, {`\\\"`, '"'}, {`\'`, '\''},
	{`\u003c`, '<'}, {`\u003e`, '>'}, {`\u0026`, '&'}, {`\u0022`, '"'}, {`\u0027`, '\''},
	{"&quot;", '"'}, {"&#34;", '"'}, {"&#39;", '\''}, {"&apos;", '\''}, {"&lt;", '<'}, {"&gt;", '>'}, {"&amp;", '&'},
	{"%20", ' '}, {"%22", '"'}, {"%26", '&'}, {"%2C", ','}, {"%3A", ':'}, {"%3D", '='},
}

// charAt returns the character at i, which may be escaped, and its length in s.
// Any line break is \n, and a tab is a space. The end of s is a line break too.
func charAt(s string, i int) (c byte, n int) {
	if i >= len(s) {
		return '\n', 0
	}
	switch s[i] {
	case '\r':
		return '\n', 1
	case '\t':
		return ' ', 1
	case '\\', '&', '%':
		for _, e := range escapes {
			if e.text[0] == s[i] && len(s)-i >= len(e.text) && isEscape(s[i:i+len(e.text)], e.text) {
				return e.char, len(e.text)
			}
		}
	}
	return s[i], 1
}

// isEscape ignores case, except in one letter after a backslash: C:\Runner has no line break.
func isEscape(s, escape string) bool {
	return s == escape || len(escape) > len(`\n`) && strings.EqualFold(s, escape)
}
