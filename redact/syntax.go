package redact

import "strings"

// This file recognises the shapes that most languages share: words, flags, labels and indentation.

func isFlagAt(s string, i int) bool {
	dashes := hyphen.skip(s[:min(len(s), i+3)], i) - i
	return (dashes == 1 || dashes == 2) && letter.at(s, i+dashes) && (space|quote).at(s, i-1)
}

// isUnfinished reports whether line ends in a sign that more must follow.
func isUnfinished(line string) bool {
	heredoc := strings.TrimRight(line[:(word|quote).skipBack(line, len(line))], "-~")
	return byteIn(line, len(line)-1, ":=>|-+?,([") || hasSuffixFold(line, `"""`, "'''", "`", `\u003e`) || strings.HasSuffix(heredoc, "<<")
}

// startsWord reports whether a word starts at i, perhaps with a symbol as a password may.
func startsWord(s string, i int) bool {
	return word.at(s, i) || byteIn(s, i, "!@#$%^*+/.~-") && (dotted|plusSlash).at(s, i+1)
}

func wordEnd(s string, i int) int { return (dotted | plusSlash).skip(s, i+1) }

// fillers may stand between a name and its value, and add no distance.
var fillers = newWordSet("is was to by as")

// isFiller reports whether the word at from is one of those, a small number, a
// string's prefix, YAML's tag or anchor, or the start of a here document.
func isFiller(s string, from, to int) bool {
	w := s[from:to]
	return fillers.has(w) || len(w) <= 2 && (digit.all(w) || byteIn(s, to, `"'{`)) ||
		byteIn(s, from-1, "!&") || w[0] == '!' || hasSuffixFold(s[:from], "<<", "<![")
}

// isLabelAt reports whether the word that ends at i names what follows, with : or =.
func isLabelAt(s string, i int) bool {
	at := blank.skip(s, skipQuote(s, i))
	return byteIn(s, at, ":=") && !byteIn(s, at+1, s[at:at+1])
}

// followsOperator reports whether ? or == comes before the quote at i. A colon
// after such a string does not make it a label.
func followsOperator(s string, i int) bool {
	return hasSuffixFold(s[:blank.skipBack(s, i-btoi(byteIn(s, i-1, `\`)))], "?", "==", "!=")
}

// isSectionHeader reports whether n stands in brackets on a line of its own, as in INI and TOML.
func isSectionHeader(s string, n name) bool {
	if !byteIn(s, n.from-1, "[") || !byteIn(s, n.to, "]") {
		return false
	}
	c, _ := charAt(s, n.to+1)
	return c == '\n'
}

// isComparedAt reports whether == or != follows the word that ends at i.
func isComparedAt(s string, i int) bool {
	at := blank.skip(s, i)
	return byteIn(s, at, "=!") && byteIn(s, at+1, "=")
}

// indentation returns the width of the blanks and dashes before i.
func indentation(s string, i int) int { return i - (blank|hyphen).skipBack(s, i) }

// lineIndentation returns the indentation of the line that holds i, or 0 if the line is long.
func lineIndentation(s string, i int) int {
	for from := i; from > max(0, i-lookahead); from-- {
		if newline.at(s, from-1) || isEscapeAt(s, from-2) {
			return (blank|hyphen).skip(s[:i], from) - from
		}
	}
	return (blank|hyphen).skip(s[:min(i, lookahead)], 0) * btoi(i <= lookahead)
}

// endsSentence reports whether the word that ends at i has a full stop.
func endsSentence(s string, i int) bool {
	return dot.at(s, i-1) && letter.at(s, i-2) && space.at(s, i)
}
