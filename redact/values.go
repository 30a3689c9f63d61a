package redact

import "strings"

// isHarmless reports whether v, found where a secret could be, is plainly not one.
func isHarmless(v string) bool {
	return isPlaceholder(v) || commonWords.has(trimPunctuation(v)) || isApprovalToken(v) || byteIn(v, 0, "^~<>=") && isVersion(v)
}

// isApprovalToken reports whether v is one of the tokens that the gateway means its
// callers to see: gbmok_ and 34 characters of lower-case base32, or gbmok_ alone.
func isApprovalToken(v string) bool {
	body, ok := strings.CutPrefix(v, "gbmok_")
	if !ok {
		return false
	}
	body = strings.TrimRight(body, ".,;:!?)]}>*`…")
	return body == "" || len(body) == 34 && (lower|digit).all(body) && !strings.ContainsAny(body, "0189")
}

// isPlaceholder reports whether v is empty, masked, or says where a secret goes.
func isPlaceholder(v string) bool {
	if v == "" {
		return true
	}
	switch inner := v[1:]; v[0] {
	case '*', '.', ' ', "•"[0]:
		return strings.TrimLeft(v, "*.•… ") == ""
	case 'x', 'X':
		return len(v) >= 4 && strings.TrimLeft(v, v[:1]) == ""
	case '&':
		return strings.HasPrefix(v, "&lt;") && strings.HasPrefix(v[letter.skip(v, len("&lt;")):], "&gt;")
	case '$':
		if byteIn(inner, 0, "{(") { // a shell's or a template's, and perhaps cut at a space
			return len(inner) == 1 || (letter|underscore|blank).at(inner, 1) || inner[1] == '{'
		}
		if object, field, ok := strings.Cut(inner, "->"); ok { // PHP's and Perl's
			return word.all(object) && (letter.at(field, 0) || byteIn(field, 0, "${_"))
		}
		return dotted.all(inner) && (!lower.any(inner) || !digit.any(inner))
	case '%':
		return len(v) == 2 || v == "%s:%s" || byteIn(inner, 0, "(") && strings.HasSuffix(v, ")s") ||
			strings.HasSuffix(inner, "%") && (upper|underscore).all(inner[:len(inner)-1]) ||
			len(v) <= 6 && isEscapeAt(v, 2)
	case '{', '<', '[':
		if byteIn(inner, 0, "{%") && (dotted.all(inner[1:]) || blank.at(inner, 1) || strings.Contains(inner, "}}")) {
			return true
		}
		return (letter | underscore | hyphen | dot | blank).all(strings.TrimSuffix(strings.TrimRight(inner, "}>]"), "!r"))
	case '#':
		return byteIn(inner, 0, "{") // Ruby's
	}
	return false
}

// commonWords are constants, types, and words of the prose that tends to follow "password:" or "Bearer".
var commonWords = newWordSet(`true false yes no on off null nil none undefined redacted
	string str bytes bool boolean int number any text read write inherit
	a an the is was not if new await cannot must your required optional missing empty unset invalid incorrect expired failed
	too open set should needs wrong unknown unexpected permission authentication token header scheme credentials`)

// hasDigitOrManyCapitals reports whether v has a digit, or more capitals than camelCase has.
func hasDigitOrManyCapitals(v string) bool {
	capitals := 0
	for i := range len(v) {
		if digit.at(v, i) {
			return true
		}
		capitals += btoi(upper.at(v, i))
	}
	return len(v) >= 12 && capitals > len(v)/4 && lower.any(v)
}

// isTokenAsUser reports whether a user's name is really a token, which stands
// alone or with a dummy password.
func isTokenAsUser(v string) bool {
	return len(v) >= 20 && base64URL.all(v) && hasDigitOrManyCapitals(v)
}

func isMixedCase(v string) bool { return lower.any(v) && upper.any(v) }

// isIdentifier reports whether v reads as a word, a variable or a field of one.
func isIdentifier(v string) bool {
	v = trimOperators(v)
	last := v[strings.LastIndexByte(v, '.')+1:]
	return dotted.all(v) && !digit.at(v, 0) && (!hasDigitOrManyCapitals(last) && len(last) < 40 || isSecretVariable(v))
}

func trimOperators(s string) string {
	for byteIn(s, 0, "&*!") {
		s = s[1:]
	}
	return s
}

// isSecretVariable reports whether v is a name like cfg.password or testRSA2048Key.
func isSecretVariable(v string) bool {
	if object, field, ok := strings.Cut(v, "."); ok && len(object) <= 2 && letter.all(object) && !looksRandom(field) { // k.key256 or C.IPV6_TOKEN
		return hasSuffixFold(strings.TrimRight(field, "0123456789"), "key", "secret", "token", "password", "_pass")
	}
	return lower.at(v, 0) && (dot | upper).any(v) && hasSuffixFold(v, "key", "secret", "token", "password")
}

// isHexNumber reports whether v is a number in hex too short to be a key.
func isHexNumber(v string) bool {
	v = strings.TrimPrefix(v, "-")
	return strings.HasPrefix(v, "0x") && len(v) <= 10 && alnum.all(v)
}

// startsOperand reports whether s, which follows a parenthesis, starts like
// self.name + x, FLAG_A | FLAG_B or &pkg.Type{.
func startsOperand(s string) bool {
	s = trimOperators(s)
	end := (word | dot).skip(s, 0)
	return (dot | underscore).any(s[:end]) && letter.at(s, 0) && !looksRandom(s[:end]) &&
		(byteIn(s, end, "({") || blank.at(s, end) && (byteIn(s, end+1, "+-*%|&<") || lower.at(s, end+1)))
}

// isExpression reports whether s starts with a call, an index or a composite
// literal. Where a password is as likely, be wary: it may have a bracket too.
func isExpression(s string, mayBePassword bool) bool {
	s = strings.TrimPrefix(trimOperators(s), "[]")
	end := (word | dot).skip(s, 0)
	for strings.HasPrefix(s[end:], "::") || strings.HasPrefix(s[end:], "->") {
		end = word.skip(s, end+2)
	}
	if !byteIn(s, end, "([{") || strings.HasPrefix(s[end:], markerOpen) {
		return false
	}
	name, args := s[:end], s[end+1:(space|quote).next(s, end)]
	closed := byteIn(args, len(args)-1, ")]},;")
	switch {
	case args == "", name == "" && s[0] == '(' && startsOperand(s[1:]):
		return true
	case strings.ContainsAny(args, "@#^~%?"):
		return false
	case !mayBePassword:
		return closed || len(name) >= 3 && !strings.ContainsAny(args, "!$+/<>")
	}
	return !strings.ContainsAny(args, "!$&*+/<=>") && (dot.any(name) || closed && !hasDigitOrManyCapitals(name))
}
