package redact

import "strings"

// token matches a prefix and then at least n bytes of body, whatever stands
// before it. Vendors lengthen their tokens, so there is no maximum.
func token(body byteClass, n int) matcher {
	return func(sc *scanner, h hit) {
		if end := sc.tokenEnd(h, body); end-h.to >= n {
			sc.add(h.rule, h.from, end)
		}
	}
}

// tokenNotInWord is token for a prefix that also ends words, as sk- ends task-.
// Inside a word, it needs a body of both cases or of exactly n bytes.
func tokenNotInWord(body byteClass, n int) matcher {
	return func(sc *scanner, h hit) {
		s, end := sc.text, sc.tokenEnd(h, body)
		if end-h.to < n {
			return
		}
		if !follows(letter, s, h.from) || end-h.to == n || isMixedCase(s[h.to:end]) {
			sc.add(h.rule, h.from, end)
		} else {
			sc.scanned[h.rule] = end - n
		}
	}
}

// randomToken is token for a prefix that starts a word, with a body that looks random.
func randomToken(body byteClass, n int) matcher {
	return func(sc *scanner, h hit) {
		s := sc.text
		// A prefix of only letters and digits turns up by chance in base64.
		if follows(alnum, s, h.from) || alnum.all(s[h.from:h.to]) && follows(plusSlash, s, h.from) {
			return
		}
		if end := sc.tokenEnd(h, body); end-h.to >= n && mayBeRandom(s[h.to:end]) {
			sc.add(h.rule, h.from, end)
		}
	}
}

// exactToken is randomToken for a prefix so common that the length must fit too.
func exactToken(body byteClass, shortest, longest int) matcher {
	return func(sc *scanner, h hit) {
		s := sc.text[:min(len(sc.text), h.to+longest+1)]
		end := body.skip(s, h.to)
		alone := !follows(base64URL|plusSlash, s, h.from) && !(base64URL|plusSlash).at(s, end)
		if alone && shortest <= end-h.to && end-h.to <= longest && mayBeRandom(s[h.to:end]) {
			sc.add(h.rule, h.from, end)
		}
	}
}

// infixToken matches fixed text with at least so many bytes of body on each side.
func infixToken(body byteClass, before, after int) matcher {
	return func(sc *scanner, h hit) {
		s, floor := sc.text, min(h.from, sc.scanned[h.rule])
		from, end := floor+body.skipBack(s[floor:], h.from-floor), sc.tokenEnd(h, body)
		if isEscapeAt(s, from-1) {
			from++
		}
		if h.from-from >= before && end-h.to >= after && mayBeRandom(s[from:end]) {
			sc.add(h.rule, from, end)
		}
	}
}

// azureKey matches base64 of a fixed length with four fixed characters in it.
func azureKey(before, after int) matcher {
	const body = base64URL | plusSlash
	return func(sc *scanner, h hit) {
		s, from, to := sc.text, h.from-before, h.to+after
		if from >= 0 && to <= len(s) && !follows(alnum|plusSlash, s, from) && !body.at(s, to) &&
			body.all(s[from:h.from]) && (body | equals).all(s[h.to:to]) && looksRandom(s[from:to]) {
			sc.add(h.rule, from, to)
		}
	}
}

// webhook matches a path of at least n bytes after a service's address.
func webhook(n int) matcher {
	return func(sc *scanner, h hit) {
		s := sc.text
		end := (base64URL | plusSlash).skip(s, h.to)
		if byteIn(s, end, "@") { // between two ids of Teams
			end = (base64URL | plusSlash).skip(s, end+1)
		}
		sc.scanned[h.rule] = end
		if end-h.to >= n && digit.any(s[h.to:end]) {
			sc.add(h.rule, h.to, end)
		}
	}
}

func (sc *scanner) tokenEnd(h hit, body byteClass) int {
	end := body.skip(sc.text, h.to)
	sc.scanned[h.rule] = end
	return max(h.to, dot.skipBack(sc.text, end)) // a final full stop belongs to the sentence
}

// matchAirtable matches "pat", 14 letters and digits, a dot and 64 hex digits.
// Its anchors include the byte before, since "pat" alone is too common.
func matchAirtable(sc *scanner, h hit) {
	const idLen, secretLen = 14, 64
	if v := sc.text[h.to:]; len(v) > idLen+secretLen && v[idLen] == '.' && alnum.all(v[:idLen]) && isHex(v[idLen+1:][:secretLen]) {
		sc.add(h.rule, h.from+1, h.to+idLen+1+secretLen)
	}
}

// matchDiscord matches a bot's number in base64, a time stamp and a signature, with dots between.
func matchDiscord(sc *scanner, h hit) {
	s := sc.text[:min(len(sc.text), h.from+lookahead)]
	id := alnum.skip(s, h.from)
	stamp := base64URL.skip(s, id+1)
	end := base64URL.skip(s, stamp+1)
	if id-h.from >= 24 && dot.at(s, id) && stamp-id == 7 && dot.at(s, stamp) && end-stamp > 27 {
		sc.add(h.rule, h.from, end)
	}
}

// matchMailchimp matches 32 hex digits and then a data centre, such as -us12.
func matchMailchimp(sc *scanner, h hit) {
	if from := h.from - 32; from >= 0 && !follows(alnum, sc.text, from) && isHex(sc.text[from:h.from]) {
		sc.add(h.rule, from, digit.skip(sc.text, h.to))
	}
}

// matchTelegram matches a bot's number, a colon and 35 characters.
func matchTelegram(sc *scanner, h hit) {
	if from, end := digit.skipBack(sc.text, h.from), sc.tokenEnd(h, base64URL); h.from-from >= 5 && end-h.to >= 32 {
		sc.add(h.rule, from, end)
	}
}

// matchJWT starts from the payload, whose anchor is rarer than the header's.
func matchJWT(sc *scanner, h hit) {
	s := sc.text
	from := base64URL.skipBack(s, h.from)
	header := strings.Index(s[from:h.from], "eyJ")
	if header < 0 || h.from-(from+header) < 10 {
		return
	}
	end := base64URL.skip(s, h.to)
	if dot.at(s, end) && base64URL.at(s, end+1) {
		end = base64URL.skip(s, end+1)
	}
	sc.add(h.rule, from+header, end)
}
