package redact

import "strings"

// unquotedEnd returns where an unquoted value ends in s, a prefix of the text.
func (a *assignment) unquotedEnd(s string) int {
	from, end := a.value, a.value
	if a.inConnectionString() {
		if n := strings.IndexByte(s[from:min(len(s), from+lookahead)], '}'); n > 0 && s[from] == '{' {
			end += n // ODBC's braces may hold a semicolon
		}
		for end < len(s) && s[end] != ';' && !newline.at(s, end) && !closesString(s, end) {
			end++
		}
		return end
	}
	if n := digit.skip(s, from); n > from && quote.at(s, a.name.to) && byteIn(s, n, ",}") { // a number in JSON
		return n
	}
	phrase := a.origin == chosen && a.isSetting()                               // it needs no quotes there
	user := a.origin == generated && a.form == formColon && from == a.name.to+1 // x-access-token:...@host
	inList := !a.isSetting() && (!a.startsLine() || !a.upperCaseName())
	for ; end < len(s); end++ {
		if dotted.at(s, end) || phrase && s[end] == ' ' && alnum.at(s, end+1) {
			continue
		}
		if s[end] <= ' ' || closesString(s, end) || isEscapeAt(s, end) && a.inString(end) || user && s[end] == '@' || inList && startsField(s, end) {
			break
		}
	}
	return end
}

// trimPunctuation drops what is more likely the sentence's, or the program's.
func trimPunctuation(v string) string {
	for byteIn(v, len(v)-1, ",;:.)}") {
		v = v[:len(v)-1]
	}
	return v
}

// inString guesses whether the escape at i breaks a line or is part of a password.
func (a *assignment) inString(i int) bool {
	return !a.startsLine() || isEscapeAt(a.text, a.name.from-2) || !(lower|digit).at(a.text, i+2)
}

// closesString reports whether a quote at i ends the string that holds a value,
// and is not a character in the midst of that value.
func closesString(s string, i int) bool {
	if s[i] == '\\' {
		for n := 0; n < 3 && byteIn(s, i, `\`); n++ {
			i++
		}
	}
	return quote.at(s, i) && (i+1 == len(s) || byteIn(s, i+1, " \t\r\n,;:.)]}>/+\\\"'`"))
}

// startsField reports whether the next field of a list, like &name= or
// ,"name":, starts at i.
func startsField(s string, i int) bool {
	if !byteIn(s, i, "&;,") {
		return false
	}
	if name := skipQuote(s, i+1); name > i+1 {
		return byteIn(s, skipQuote(s, dotted.skip(s, name)), ":")
	}
	end := dotted.skip(s, i+1)
	return end > i+1 && byteIn(s, end, "=") && !endsLine(s, equals.skip(s, end))
}

// unquotedIsSecret tells the value v, the start of rest, from code and prose.
func (a *assignment) unquotedIsSecret(v, rest string) bool {
	if a.inConnectionString() {
		return !isHarmless(v) || byteIn(v, 0, "{") && strings.Contains(v, ";")
	}
	v = trimPunctuation(v)
	first := v[:blank.next(v, 0)]
	switch {
	case !a.plausible(v) || first != v && isHarmless(first) || isExpression(strings.TrimPrefix(rest, "$"), a.form == formEnv || a.isSetting()):
		return false
	case a.form != formEnv && isHexNumber(v):
		return false
	case a.form == formEnv && byteIn(v, 0, "=>") && isIdentifier(v[1:]): // a == or => after all
		return false
	case !isIdentifier(first):
		return a.form == formEnv || alnum.any(v) && len(v) >= 4
	case a.form == formEnv:
		return !byteIn(rest, len(v), ",)") && (a.upperCaseName() || !dot.any(v) || !isSecretVariable(v))
	}
	// A plain word is a secret only where it ends the line of a setting.
	after := blank.skip(rest, len(v))
	return a.isSetting() && (endsLine(rest, after) || rest[after] == '#') && !dot.any(first)
}

// isSetting reports whether the name stands as it would in a YAML or INI file.
func (a *assignment) isSetting() bool {
	return a.startsLine() && (a.form == formColon || a.form == formSpaced && !blank.at(a.text, a.name.from-1))
}

// upperCaseName reports whether the name is in capitals, like a variable of the environment.
func (a *assignment) upperCaseName() bool { return !lower.any(a.text[a.name.from:a.name.to]) }

// startsLine reports whether only indentation, a list's dash or "export" precedes the name.
func (a *assignment) startsLine() bool {
	return startsLine(a.text, len(strings.TrimSuffix(a.text[:a.name.from], "export ")))
}

// inConnectionString reports whether the value runs to a semicolon, as in ADO and ODBC.
func (a *assignment) inConnectionString() bool {
	before := a.text[:a.name.from]
	return a.form == formEnv && (strings.HasSuffix(before, ";") || strings.HasSuffix(before, "; ") && isMixedCase(a.text[a.name.from:a.name.to]))
}
