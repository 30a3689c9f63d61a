package redact

import "strings"

// approvalPrefix starts the tokens that the gateway means its callers to see.
const approvalPrefix = "gbmok_"

// isHarmless reports whether v, found where a secret could be, is plainly not one.
func isHarmless(v string) bool {
	if strings.HasPrefix(v, approvalPrefix) && word.all(strings.TrimRight(v, ".,;:!?)]}>*`…")) {
		return true
	}
	return isPlaceholder(v) || isCommonWord(trimPunctuation(v))
}

// isPlaceholder reports whether v is empty, masked, or says where a secret goes.
func isPlaceholder(v string) bool {
	if v == "" {
		return true
	}
	switch inner := v[1:]; v[0] {
	case '*', '.', ' ', "•"[0]:
		return strings.TrimLeft(v, "*.•… ") == ""
	case '$':
		if byteIn(inner, 0, "{(") { // a shell's or a template's, and perhaps cut at a space
			return len(inner) == 1 || (letter|underscore|blank).at(inner, 1) || inner[1] == '{'
		}
		return dotted.all(inner) && (!lower.any(inner) || !digit.any(inner))
	case '%':
		return len(v) == 2 || byteIn(inner, 0, "(") && strings.HasSuffix(v, ")s") ||
			strings.HasSuffix(inner, "%") && (upper|underscore).all(inner[:len(inner)-1]) ||
			len(v) <= 6 && isEscapeAt(v, 2)
	case '{', '<', '[':
		if byteIn(inner, 0, "{%") && (dotted.all(inner[1:]) || blank.at(inner, 1) || strings.Contains(inner, "}}")) {
			return true
		}
		return (letter | underscore | hyphen | dot | blank).all(strings.TrimRight(inner, "}>]"))
	case '#':
		return byteIn(inner, 0, "{") // Ruby's
	}
	return false
}

// isCommonWord reports whether v is a constant, a type, or a word of the prose
// that tends to follow "password:" or "Bearer".
func isCommonWord(v string) bool {
	var folded [len("authentication")]byte
	if len(v) > len(folded) {
		return false
	}
	for i := range len(v) {
		if !letter.at(v, i) {
			return false
		}
		folded[i] = v[i] | 0x20
	}
	switch string(folded[:len(v)]) {
	case "true", "false", "yes", "no", "on", "off", "null", "nil", "none", "undefined", "redacted",
		"string", "str", "bytes", "bool", "boolean", "int", "number", "any", "text", "read", "write", "inherit",
		"a", "an", "the", "is", "was", "not", "if", "new", "await", "cannot", "must", "your",
		"required", "optional", "missing", "empty", "unset", "invalid", "incorrect", "expired", "failed",
		"too", "open", "set", "should", "needs", "wrong", "unknown", "unexpected", "permission", "authentication", "token", "header", "scheme", "credentials":
		return true
	}
	return false
}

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

// hasRandomPart reports whether the value that s starts with has a stretch that mixes
// letters and digits, longer than those of settings like eu-west-1 or 15minutes.
func hasRandomPart(s string) bool {
	v := s[:(space|quote).next(s[:min(len(s), lookahead)], 0)]
	for i := 0; i < len(v); i = alnum.skip(v, i) + 1 {
		run := v[i:alnum.skip(v, i)]
		if hasDigitOrManyCapitals(run) && (len(run) >= 12 && letter.any(run) || len(run) >= 8 && letter.at(run, 0)) {
			return !strings.Contains(v, "://")
		}
	}
	return false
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
	return lower.at(v, 0) && (dot | upper).any(v) && hasSuffixFold(v, "key", "secret", "token", "password")
}

// isHexNumber reports whether v is a number in hex too short to be a key.
func isHexNumber(v string) bool {
	v = strings.TrimPrefix(v, "-")
	return strings.HasPrefix(v, "0x") && len(v) <= 10 && alnum.all(v)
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
	case args == "":
		return true
	case strings.ContainsAny(args, "@#^~%?"):
		return false
	case !mayBePassword:
		return closed || len(name) >= 3 && !strings.ContainsAny(args, "!$+/<>")
	}
	return !strings.ContainsAny(args, "!$&*+/<=>") && (dot.any(name) || closed && !hasDigitOrManyCapitals(name))
}
