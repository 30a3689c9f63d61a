package redact

import "strings"

// escapeForms are the escape character that starts a terminal's colour code, and
// the ways in which JSON, shells and cat -v write it.
var escapeForms = []string{"\x1b[", `\u001b[`, `\u001B[`, `\x1b[`, `\033[`, `\e[`, "^[["}

// matchColor notes a colour code whose escape character is written out.
func matchColor(sc *scanner, h hit) { sc.hasColor = sc.hasColor || colorCodeLen(sc.text[h.from:]) > 0 }

// colorCodeLen returns the length of the colour code that s starts with, or 0.
// The code that erases the rest of a line counts, since grep and git write it with colours.
func colorCodeLen(s string) int {
	for _, escape := range escapeForms {
		if strings.HasPrefix(s, escape) {
			end := len(escape)
			for digit.at(s, end) || byteIn(s, end, ";:") {
				end++
			}
			return (end + 1) * btoi(byteIn(s, end, "mK"))
		}
	}
	return 0
}

// findWithoutColor finds the secrets of s with its colour codes taken out, and
// adds them at their places in s.
func (sc *scanner) findWithoutColor(s string) {
	inner := sc.scanner()
	defer inner.release()
	plain, edits := inner.decoded[:0], inner.edits[:0]
	for i := 0; i < len(s); {
		if byteIn(s, i, "\x1b\\^") {
			if n := colorCodeLen(s[i:]); n > 0 {
				edits = edits.add(i, i+n, 0)
				i += n
				continue
			}
		}
		plain = append(plain, s[i])
		i++
	}
	inner.decoded, inner.edits, inner.depth = plain, edits, sc.depth
	inner.scan(unsafeString(plain))
	inner.scanPatterns()
	for _, secret := range inner.spans {
		sc.spans = append(sc.spans, edits.original(secret))
	}
}
