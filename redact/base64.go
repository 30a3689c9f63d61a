package redact

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"
)

// base64Names are parts of names that are looked for inside base64, besides the
// anchors of the rules for tokens. They lack the first letter, whose case varies.
const base64Names = `assword|ASSWORD|ecret|ECRET|oken"|oken:|oken=|OKEN|_KEY|_key|"auth"|earer |uthorization`

// wrappedLine is the shortest line of base64 that is taken to go on in the next.
const wrappedLine = 60

// base64Anchors returns the anchors that show that base64 may hold a secret.
func base64Anchors() []string {
	all := make([]string, 0, 1000)
	add := func(anchors string) {
		for text := range strings.SplitSeq(anchors, "|") {
			if len(text) > 3 {
				all = appendInBase64(all, base64.StdEncoding, text)
				continue
			}
			if alnum.all(text) { // too weak a sign
				continue
			}
			// Three bytes may decide only three characters, which clean text has
			// too often. The high four bits of the next byte decide a fourth.
			var short []string
			for _, next := range " 0@P`p" {
				short = appendInBase64(short, base64.StdEncoding, text+string(next))
			}
			for i := range short {
				short[i] = short[i][:4]
			}
			slices.Sort(short)
			all = append(all, slices.Compact(short)...)
		}
	}
	add(base64Names + "|://|.eyJ|@tcp(|PRIVATE KEY|AGE-SECRET|Private-Lines|\"kty\"")
	for _, rule := range vendorRules {
		add(rule.anchors)
	}
	return all
}

// appendInBase64 appends, for each place that text can have in base64's groups
// of three bytes, the characters that text alone decides.
func appendInBase64(all []string, enc *base64.Encoding, text string) []string {
	padded := append(make([]byte, 2, 2+len(text)), text...)
	for shift := range 3 {
		all = append(all, enc.EncodeToString(padded[2-shift:])[(shift*8+5)/6:(shift+len(text))*8/6])
	}
	return all
}

// matchBase64 decodes the base64 around an encoded anchor, and hides all of it
// if it holds a secret.
func matchBase64(sc *scanner, h hit) {
	const shortest, deepest = 16, 2
	from, to := base64Bounds(sc.text, h.from)
	sc.scanned[h.rule] = to + 1
	if to-from < shortest || sc.depth == deepest {
		return
	}
	inner := sc.scanner()
	defer inner.release()
	inner.depth = sc.depth + 1
	inner.encoded = inner.encoded[:0]
	for _, c := range []byte(sc.text[from:to]) {
		switch {
		case c == '-':
			inner.encoded = append(inner.encoded, '+')
		case c == '_':
			inner.encoded = append(inner.encoded, '/')
		case classes[c]&(alnum|plusSlash) != 0:
			inner.encoded = append(inner.encoded, c)
		}
	}
	for skip := range 4 { // other text may be joined to its start
		// A stray last character is an error, after all the rest has been decoded.
		inner.decoded, _ = base64.RawStdEncoding.AppendDecode(inner.decoded[:0], inner.encoded[skip:])
		text := unsafeString(inner.decoded)
		secrets := inner.find(text)
		// Binary data has something like pwd=x in it now and then.
		if i := slices.IndexFunc(secrets, func(s span) bool {
			return isPrintable(text[max(0, s.from-4):min(s.to, s.from+6)]) || s.to-s.from >= 20 && isPrintable(text[s.from:][:20])
		}); i >= 0 {
			sc.add(secrets[i].rule, from, to)
			return
		}
	}
}

// base64Bounds returns the bounds of the base64 at i, over all its lines if it is wrapped.
func base64Bounds(s string, i int) (from, to int) {
	const body = base64URL | plusSlash
	from, to = body.skipBack(s, i), body.skip(s, i)
	width := to - from
	for {
		end := space.skipBack(s, from)
		start := body.skipBack(s, end)
		if end-start < max(wrappedLine, width) || !newline.any(s[end:from]) || !isMixedCase(s[start:end]) {
			break
		}
		from = start
	}
	for width >= wrappedLine && newline.at(s, to) {
		start := space.skip(s, to)
		end := body.skip(s, start)
		if end == start || end-start > width || !endsLine(s, equals.skip(s, end)) {
			break
		}
		width, to = end-start, end
	}
	return from + btoi(isEscapeAt(s, from-1)), equals.skip(s, to)
}

func isPrintable(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' && r != '\n' && r != '\t' || r > '~' })
}

// matchEncodedLogin finds user:password in base64, as Docker and npm store it.
func matchEncodedLogin(sc *scanner, h hit) {
	s := sc.text
	f, at := separator(s, h.from+len("_auth"))
	if f == formNone {
		return
	}
	from := skipQuote(s, at)
	to := base64Std.skip(s, from)
	sc.scanned[h.rule] = to

	var encoded, decoded [lookahead]byte
	n := copy(encoded[:], s[from:to])
	n, _ = base64.StdEncoding.Decode(decoded[:], encoded[:n]) // what decodes is enough to judge by
	login := decoded[:n]
	if bytes.IndexByte(login, ':') >= 0 && !bytes.ContainsFunc(login, func(r rune) bool { return r < ' ' && r != '\n' || r == '\uFFFD' }) {
		sc.add(h.rule, from, to)
	}
}
