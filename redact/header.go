package redact

import "strings"

func matchBearer(sc *scanner, h hit) {
	s := sc.text
	from := blank.skip(s, h.to)
	if strings.HasPrefix(s[from:], "%20") {
		from += len("%20")
	}
	if from == h.to {
		return
	}
	v := sc.credentials(from)
	sc.scanned[h.rule] = from + len(v)
	if (len(v) >= 20 || len(v) >= 8 && hasDigitOrManyCapitals(v)) && !isHarmless(v) {
		sc.add(h.rule, from, from+len(v))
	}
}

// matchAuthorization finds the credentials of a header as it is sent, printed
// or set in code: after the name come punctuation and, as a rule, a scheme.
func matchAuthorization(sc *scanner, h hit) {
	s := sc.text
	from := h.to
	for byteIn(s, from, " \t:=>,[]\"'`\\") && !isEscapeAt(s, from) && sc.markerLen(s[from:]) == 0 {
		from++
	}
	if byteIn(s, h.to, "]") || !strings.ContainsAny(s[h.to:from], `:="'`) {
		return
	}
	scheme := s[from:letter.skip(s, from)]
	hasScheme := blank.at(s, from+len(scheme)) &&
		hasSuffixFold(scheme, "basic", "bearer", "token", "key", "oauth", "negotiate", "ntlm", "bot")
	if hasScheme {
		from = blank.skip(s, from+len(scheme))
	} else if !strings.ContainsAny(s[h.to:from], ":=") {
		return
	}
	v := sc.credentials(from)
	end := from + len(v)
	sc.scanned[h.rule] = end - len("=")
	switch {
	case isHarmless(v) || byteIn(s, end, "(["):
	case hasScheme && len(v) >= 4 && (hasDigitOrManyCapitals(v) || endsLine(s, end) || equals.any(v)),
		len(v) >= 16 && hasDigitOrManyCapitals(v) && !isIdentifier(v):
		sc.add(h.rule, from, end)
	}
}

// credentials returns the token68 at from. It reads through markers, so that
// one put in front of a secret does not hide it.
func (sc *scanner) credentials(from int) string {
	end := token68.skip(sc.text, from)
	for n := sc.markerLen(sc.text[end:]); n > 0; n = sc.markerLen(sc.text[end:]) {
		end = token68.skip(sc.text, end+n)
	}
	return strings.TrimRight(sc.text[from:end], ".")
}
