package redact

import "strings"

// matchCookie finds the values that could be a session's in a Cookie or
// Set-Cookie header, as it is sent, printed or set in code.
func matchCookie(sc *scanner, h hit) {
	s, from := sc.text, h.to
	for byteIn(s, from, " \t:=,[]\"'`\\") && !isEscapeAt(s, from) {
		if from++; s[from-1] == '[' {
			from = space.skip(s, from)
		}
	}
	lead := s[h.to:from]
	nearby := s[:min(len(s), from+lookahead)]
	if !strings.ContainsAny(lead, `:"'`) && !strings.HasSuffix(s[:h.from], "--") || !byteIn(nearby, dotted.skip(nearby, from), "=;%[") {
		return
	}
	s = s[:sc.cookiesEnd(lead, from)]
	sc.scanned[h.rule] = len(s)
	for at := indexFrom(s, from, '='); at < len(s); at = indexFrom(s, at, '=') {
		name, value := s[:at], skipQuote(s, at+1)
		for at = value; at < len(s) && !(space|quote).at(s, at) && !byteIn(s, at, `;,\`); {
			at++
		}
		if v := s[value:at]; len(v) >= 16 && hasDigitOrManyCapitals(v) && !isPlaceholder(v) && !hasSuffixFold(name, "domain", "path") {
			sc.add(h.rule, value, at)
		}
	}
}

// cookiesEnd returns the end of the list, the string or the line that lead opens.
func (sc *scanner) cookiesEnd(lead string, i int) int {
	s := sc.text
	if strings.Contains(lead, "[") {
		for i < len(s) && s[i] != ']' {
			i += max(1, sc.markerLen(s[i:]))
		}
		return i
	}
	mark := lead[len(strings.TrimRight(lead, "\\\"'`")):]
	for ; i < len(s) && !newline.at(s, i) && !isEscapeAt(s, i); i++ {
		if mark != "" && strings.HasPrefix(s[i:], mark) && s[i-1] != '\\' {
			break
		}
	}
	return i
}
