package redact

import "strings"

// matchNetrc finds the password in an entry of a .netrc: "machine HOST" or
// "default", and then pairs of a keyword and a value.
func matchNetrc(sc *scanner, h hit) {
	const longestEntry = 1 << 10
	s := sc.text[:min(len(sc.text), h.to+longestEntry)]
	at, likely := h.from+len("machine"), false // "default" is as long
	next := func() string {
		var from int
		from, at = netrcWord(s, at)
		return s[from:at]
	}
	if s[h.from] == 'm' {
		host := next()
		likely = dot.any(host) || host == "localhost"
	} else if blank.at(s, h.from-1) && letter.at(s, h.from-2) { // "the default login and password"
		return
	}
	key := next()
	for n := 0; n < 3 && (key == "login" || key == "account" || key == "port"); n++ {
		next()
		key, likely = next(), true
	}
	if key != "password" || !likely {
		return
	}
	from, to := netrcWord(s, at)
	at, sc.scanned[h.rule] = to, to
	// Prose goes on after the word, and an entry does not.
	after := blank.skip(s, to)
	if endsLine(s, after) || byteIn(s, after, "#") || hasSuffixFold(next(), "login", "account", "port", "macdef", "machine", "default") {
		if v := strings.Trim(s[from:to], `"`); !isPlaceholder(v) {
			from += btoi(s[from] == '"')
			sc.add(h.rule, from, from+len(v))
		}
	}
}

// netrcWord returns the bounds of the next word from i, past any comment.
// The entry may itself be in a string, as in a script that writes the file.
func netrcWord(s string, i int) (from, to int) {
	for from = space.skip(s, i); isEscapeAt(s, from) || strings.HasPrefix(s[from:], "# "); from = space.skip(s, from) {
		if s[from] == '#' {
			from = newline.next(s, from)
		} else {
			from += len(`\n`)
		}
	}
	if byteIn(s, from, `"`) {
		if n := strings.IndexAny(s[from+1:], "\"\n"); n > 0 && s[from+1+n] == '"' {
			return from, from + n + len(`""`)
		}
	}
	for to = skipReference(s, from); to < len(s) && !space.at(s, to) && !isEscapeAt(s, to) && !closesString(s, to); {
		to++
	}
	return from, to
}
