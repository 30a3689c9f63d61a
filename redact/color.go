package redact

import (
	"sort"
	"strings"
)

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

// A removal records that colour codes were taken out of a text.
type removal struct {
	at    int // in the text without codes
	total int // bytes removed so far, these included
}

// findWithoutColor finds the secrets of s with its colour codes taken out, and
// adds them at their places in s.
func (sc *scanner) findWithoutColor(s string) {
	inner := sc.scanner()
	defer inner.release()
	plain, removals := inner.decoded[:0], inner.removals[:0]
	for i := 0; i < len(s); {
		if byteIn(s, i, "\x1b\\^") {
			if n := colorCodeLen(s[i:]); n > 0 {
				i += n
				removals = append(removals, removal{len(plain), i - len(plain)})
				continue
			}
		}
		plain = append(plain, s[i])
		i++
	}
	inner.decoded, inner.removals, inner.depth = plain, removals, sc.depth
	inner.scan(unsafeString(plain))
	inner.scanPatterns()

	// shift returns the place in s of the byte at i in plain.
	shift := func(i int) int {
		n := sort.Search(len(removals), func(n int) bool { return removals[n].at > i })
		if n == 0 {
			return i
		}
		return i + removals[n-1].total
	}
	for _, secret := range inner.spans {
		sc.add(secret.rule, shift(secret.from), shift(secret.to-1)+1)
	}
}
