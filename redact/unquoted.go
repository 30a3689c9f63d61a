package redact

import "strings"

// unquotedEnd returns where an unquoted value ends in s, a prefix of the text.
func (a *assignment) unquotedEnd(s string) int {
	from, end := a.value, a.value
	if a.inConnectionString() {
		if n := strings.IndexByte(s[from:min(len(s), from+sight)], '}'); n > 0 && s[from] == '{' {
			end += n // ODBC's braces may hold a semicolon
		}
		for end < len(s) && s[end] != ';' && !newline.at(s, end) && !closesString(s, end) {
			end++
		}
		return end
	}
	phrase := a.origin == chosen && a.isSetting()                           // it needs no quotes there
	user := a.origin == generated && a.form == colon && from == a.name.to+1 // x-access-token:...@host
	inList := !a.isSetting() && (!a.startsLine() || !a.shouted())
	for ; end < len(s); end++ {
		if dotted.at(s, end) || phrase && s[end] == ' ' && alnum.at(s, end+1) {
			continue
		}
		if s[end] <= ' ' || closesString(s, end) || escapeAt(s, end) && a.inString(end) || user && s[end] == '@' || inList && startsField(s, end) {
			break
		}
	}
	return end
}

// trimPunctuation drops what is more likely the sentence's, or the program's.
func trimPunctuation(v string) string {
	for oneOf(v, len(v)-1, ",;:.)}") {
		v = v[:len(v)-1]
	}
	return v
}

// inString guesses whether the escape at i breaks a line or is part of a password.
func (a *assignment) inString(i int) bool {
	return !a.startsLine() || escapeAt(a.text, a.name.from-2) || !(lower|digit).at(a.text, i+2)
}

// closesString reports whether a quote at i ends the string that holds a value,
// and is not a character in the midst of that value.
func closesString(s string, i int) bool {
	if s[i] == '\\' {
		for n := 0; n < 3 && oneOf(s, i, `\`); n++ {
			i++
		}
	}
	return quote.at(s, i) && (i+1 == len(s) || oneOf(s, i+1, " \t\r\n,;:.)]}>/+\\\"'`"))
}

// startsField reports whether the next field of a list, like &name= or
// ,"name":, starts at i.
func startsField(s string, i int) bool {
	if !oneOf(s, i, "&;,") {
		return false
	}
	if name := pastQuote(s, i+1); name > i+1 {
		return oneOf(s, pastQuote(s, dotted.skip(s, name)), ":")
	}
	end := dotted.skip(s, i+1)
	return end > i+1 && oneOf(s, end, "=") && !endsLine(s, equals.skip(s, end))
}

// unquotedIsSecret tells the value v, the start of rest, from code and prose.
func (a *assignment) unquotedIsSecret(v, rest string) bool {
	if a.inConnectionString() {
		return !harmless(v) || oneOf(v, 0, "{") && strings.Contains(v, ";")
	}
	v = trimPunctuation(v)
	first := v[:blank.next(v, 0)]
	switch {
	case !a.plausible(v) || first != v && harmless(first) || isExpression(strings.TrimPrefix(rest, "$"), a.form == tight || a.isSetting()):
		return false
	case a.form != tight && isConstant(v):
		return false
	case a.form == tight && oneOf(v, 0, "=>") && isName(v[1:]): // a == or => after all
		return false
	case !isName(first):
		return a.form == tight || alnum.any(v) && len(v) >= 4
	case a.form == tight: // unless it is a keyword argument
		return !oneOf(rest, len(v), ",)") && (a.shouted() || !dot.any(v) || !namesSecret(v))
	}
	// A plain word is a secret only where it ends the line of a setting.
	after := blank.skip(rest, len(v))
	return a.isSetting() && (endsLine(rest, after) || rest[after] == '#') && !dot.any(first)
}

// isSetting reports whether the name stands as it would in a YAML or INI file.
func (a *assignment) isSetting() bool {
	return a.startsLine() && (a.form == colon || a.form == spaced && !blank.at(a.text, a.name.from-1))
}

// shouted reports whether the name is in capitals, like a variable of the environment.
func (a *assignment) shouted() bool { return !lower.any(a.text[a.name.from:a.name.to]) }

// startsLine reports whether only indentation, a list's dash or "export" precedes the name.
func (a *assignment) startsLine() bool {
	i := len(strings.TrimSuffix(a.text[:a.name.from], "export "))
	for oneOf(a.text, i-1, " -") && a.name.from-i < sight {
		i--
	}
	return i == 0 || newline.at(a.text, i-1) || escapeAt(a.text, i-2)
}

// inConnectionString reports whether the value runs to a semicolon, as in ADO and ODBC.
func (a *assignment) inConnectionString() bool {
	before := a.text[:a.name.from]
	return a.form == tight && (strings.HasSuffix(before, ";") || strings.HasSuffix(before, "; ") && mixedCase(a.text[a.name.from:a.name.to]))
}
