package redact

import (
	"bytes"
	"encoding/base64"
)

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
