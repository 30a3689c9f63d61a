package redact

import "strings"

// A byteClass is a set of bytes. The union of two classes is a class.
type byteClass uint16

const (
	lower byteClass = 1 << iota
	upper
	digit
	underscore
	hyphen
	dot
	plusSlash
	equals
	tilde
	colonChar
	blank
	newline
	quote

	letter    = lower | upper
	alnum     = letter | digit
	word      = alnum | underscore
	base64URL = word | hyphen
	base64Std = alnum | plusSlash | equals
	dotted    = base64URL | dot
	token68   = dotted | base64Std | tilde // RFC 9110, section 11.2
	space     = blank | newline
)

var classes = func() (table [256]byteClass) {
	for c, members := range map[byteClass]string{
		lower: "abcdefghijklmnopqrstuvwxyz", upper: "ABCDEFGHIJKLMNOPQRSTUVWXYZ", digit: "0123456789",
		underscore: "_", hyphen: "-", dot: ".", plusSlash: "+/", equals: "=", tilde: "~", colonChar: ":",
		blank: " \t", newline: "\r\n", quote: "\"'`",
	} {
		for _, b := range []byte(members) {
			table[b] = c
		}
	}
	return table
}()

// at reports whether s has a byte of the class at i, which may be out of range.
func (c byteClass) at(s string, i int) bool {
	return uint(i) < uint(len(s)) && classes[s[i]]&c != 0
}

// skip returns the end of the run of the class that starts at i.
func (c byteClass) skip(s string, i int) int {
	for c.at(s, i) {
		i++
	}
	return i
}

// skipBack returns the start of the run of the class that ends at i.
func (c byteClass) skipBack(s string, i int) int {
	for c.at(s, i-1) {
		i--
	}
	return i
}

// next returns the position of the first byte of the class from i, or len(s).
func (c byteClass) next(s string, i int) int {
	for i < len(s) && !c.at(s, i) {
		i++
	}
	return i
}

func (c byteClass) all(s string) bool { return c.skip(s, 0) == len(s) }
func (c byteClass) any(s string) bool { return c.next(s, 0) < len(s) }

// byteIn reports whether s has one of chars at i, which may be out of range.
func byteIn(s string, i int, chars string) bool {
	if uint(i) < uint(len(s)) {
		for j := range len(chars) { // faster than a call, for so few
			if chars[j] == s[i] {
				return true
			}
		}
	}
	return false
}

// isEscapeAt reports whether a literal \n, \r or \t starts at i.
func isEscapeAt(s string, i int) bool {
	return uint(i) < uint(len(s)) && s[i] == '\\' && byteIn(s, i+1, "nrt")
}

// skipBlanks passes over blanks at i, and a backslash that continues the line.
func skipBlanks(s string, i int) int {
	if i = blank.skip(s, i); byteIn(s, i, `\`) && newline.at(s, i+1) {
		return space.skip(s, i+1)
	}
	return i
}

// skipReference passes over ${NAME:-default} or ${{ name }} at i.
func skipReference(s string, i int) int {
	nearby := s[i:min(len(s), i+lookahead)]
	if n := strings.IndexByte(nearby, '}'); n > 0 && strings.HasPrefix(nearby, "${") {
		return i + n + 1 + btoi(byteIn(nearby, n+1, "}"))
	}
	return i
}

// endsLine reports whether a line, or the string that holds it, ends at i.
func endsLine(s string, i int) bool {
	return i == len(s) || (newline|quote).at(s, i) || s[i] == '\\'
}

// hasPrefixFold ignores the case of s; prefix is in lower case.
func hasPrefixFold(s, prefix string) bool {
	if len(s) < len(prefix) {
		return false
	}
	for i := range len(prefix) {
		if s[i] != prefix[i] && (!upper.at(s, i) || s[i]|0x20 != prefix[i]) {
			return false
		}
	}
	return true
}

// hasSuffixFold reports whether s ends in one of the lower-case suffixes, in any case.
func hasSuffixFold(s string, suffixes ...string) bool {
	for _, suffix := range suffixes {
		if len(s) >= len(suffix) && hasPrefixFold(s[len(s)-len(suffix):], suffix) {
			return true
		}
	}
	return false
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

// containsFold ignores the case of s; part is in lower case.
func containsFold(s, part string) bool {
	for i := range len(s) {
		if hasPrefixFold(s[i:], part) {
			return true
		}
	}
	return false
}

// follows reports whether a byte of the class stands before i, other than as the
// end of an escape such as \n or %20.
func follows(c byteClass, s string, i int) bool {
	return c.at(s, i-1) && !isEscapeAt(s, i-2) && !byteIn(s, i-3, "%")
}

// startsLine reports whether only indentation and a list's dash precede i.
func startsLine(s string, i int) bool {
	from := i
	for byteIn(s, from-1, " -") && i-from < lookahead {
		from--
	}
	return from == 0 || newline.at(s, from-1) || isEscapeAt(s, from-2)
}

// skipSpace passes over white space at i, also where it is written as \n.
func skipSpace(s string, i int) int {
	for i = space.skip(s, i); isEscapeAt(s, i); {
		i = space.skip(s, i+2)
	}
	return i
}
