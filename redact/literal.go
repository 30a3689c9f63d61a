package redact

import "strings"

// This file decides whether a literal in a statement is a secret.

// secretLooks says which looks make a literal a secret: the less the name and
// the distance say, the more the looks must.
var secretLooks = [...][unrelated + 1]look{
	weakName:     {next: random | hexKey, near: random},
	userName:     {near: random | symbols | capitalAndNumber},
	serviceName:  {next: random | symbols, near: random | symbols | capitalAndNumber},
	loginName:    {next: random | symbols | hexKey | hexID, near: random | symbols | hexKey | hexID | capitalAndNumber},
	tokenName:    {next: anyLook &^ wordAndDigits, near: anyLook &^ wordAndDigits, far: random},
	passwordName: {next: anyLook, near: anyLook, far: random},
}

// takeLiteral adds the literal that starts here, if it is a secret.
func (st *statement) takeLiteral(quote byte) bool {
	s, from := st.text, st.pos
	if end := letter.skip(s, from); end-from < shortestKey && space.at(s, end) { // most words are ruled out here
		return false
	}
	wanted := secretLooks[st.name.strength][st.distance]
	switch isArgument := quote != 0 && st.depth > 0 && st.name.strength >= serviceName; {
	case st.name.exact || st.distance == next:
	case isArgument: // wifi.begin("home", "Summer2024")
		wanted &= random | symbols | capitalAndNumber
	default:
		wanted &= random
	}
	if wanted&hexID != 0 && strings.Contains(st.text[st.name.from:st.name.to], "/") { // a repository or a branch, and its commit
		wanted &^= hexID
	}
	if wanted == 0 {
		return false
	}
	// A password may have punctuation in it, so try all up to the next space before the first word alone.
	to, closed := literalEnd(s, from, quote)
	isSecret := closed && (!isLabelAt(s, to) || followsOperator(s, from-1)) && looks(s[from:to])&wanted != 0
	if !closed {
		to = from + len(strings.TrimRight(s[from:to], ",;:.)]}>"))
		isSecret = st.looksUnquoted(from, to)&wanted != 0
	}
	if !isSecret && wordEnd(s, from) < to {
		to = dot.skipBack(s, wordEnd(s, from))
		isSecret = to > from && st.looksUnquoted(from, to)&wanted != 0
	}
	if !isSecret {
		return false
	}
	if to-from == longestJudged {
		to = wordEnd(s, to-1)
	}
	to = equals.skip(s, to)
	st.sc.add(st.name.rule, from, to)
	st.passSecret(to)
	return true
}

// looksUnquoted is looks for text that may as well be code or prose.
func (st *statement) looksUnquoted(from, to int) look {
	s, v := st.text, st.text[from:to]
	l := looks(v)
	switch {
	case l == 0, isSecretVariable(v), strings.HasSuffix(s[:from], "->"), byteIn(s, to, "([{"), byteIn(s, to, ":") && space.at(s, to+1):
		return 0
	case l&symbols != 0:
		// Other symbols, and brackets after a word, are code's.
		isCode := !strings.ContainsAny(v[1:], "!@#$%") || strings.Contains(v, ":!") || strings.Contains(v, "=!") || strings.ContainsAny(v, "()[]{}") && (st.depth > 0 || byteIn(v, lower.skip(v, 0), "([!"))
		if isCode || !digit.any(v) {
			return 0
		}
	case st.inCode(from, to):
		return l & random.when(!dot.any(v) && randomness(v) > len(v)/4)
	case st.distance != next && l&(hexKey|hexID) != 0:
		return l.when(isFlagAt(s, max(0, from-len("-t "))))
	case st.distance != next:
		return l & (random | capitalAndNumber.when(st.words <= 1 && st.name.strength != tokenName))
	case !st.name.exact && lower.any(s[st.name.from:st.name.to]) || underscore.any(v):
		return l &^ wordAndDigits
	}
	return l
}

// inCode reports whether an unquoted word stands where a program has a variable.
func (st *statement) inCode(from, to int) bool {
	s := st.text
	before, after := blank.skipBack(s, from), blank.skip(s, to)
	isPrinted := before == from && byteIn(s, before-1, ":=") // as a struct or a map is
	isArgument := (st.depth > 0 || byteIn(s, to, ")")) && !isPrinted && !startsLine(s, from)
	isOperand := after > to && byteIn(s, after, "=+*{!") || before < from && (byteIn(s, before-1, ",&") || strings.HasSuffix(s[:before], ":="))
	return isArgument || isOperand
}

// literalEnd returns where the text from from ends, at a space or a quote, and
// whether that closes the string that quote opened.
func literalEnd(s string, from int, quote byte) (to int, closed bool) {
	for to = from; to < from+longestJudged; to++ {
		if dotted.at(s, to) {
			continue
		}
		c, n := charAt(s, to)
		switch {
		case c == quote && quote != 0:
			return to, true
		case c <= ' ', strings.HasPrefix(s[to:], markerOpen):
			return to, false
		case quote == 0 && (c == '"' || c == '\'' || c == '`' || c == '<' && byteIn(s, to+n, "/") || c == '&' && n > 1 || startsField(s, to)):
			return to, false
		}
	}
	return to, false
}
