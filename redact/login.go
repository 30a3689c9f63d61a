package redact

import (
	"bytes"
	"encoding/base64"
	"strings"
)

// matchCurl finds user:password among curl's arguments. Other programs take
// user:group after the same flags.
func matchCurl(sc *scanner, h hit) {
	s, at := sc.text, h.to
	for ; at < len(s) && !oneOf(s, at, "|;\n") && !strings.HasPrefix(s[at:], "&&"); at++ {
		if s[at] == '\\' {
			at = max(at, space.skip(s, at+1)-1) // the command goes on in the next line
		} else if s[at] == '-' && space.at(s, at-1) {
			if login := pastUserFlag(s, at); login > at {
				at = sc.addLogin(h.rule, login) - 1
			}
		}
	}
	sc.seen[h.rule] = at
}

// pastUserFlag passes over -u, -fsSLu, --user or --proxy-user at i.
func pastUserFlag(s string, i int) int {
	flag := s[i:(letter|hyphen).skip(s, i)]
	switch after := i + len(flag); {
	case blank.at(s, after) && (flag == "--user" || flag == "--proxy-user" || letter.all(flag[1:]) && strings.HasSuffix(flag, "u")):
		return blank.skip(s, after)
	case strings.HasPrefix(flag, "-u"):
		return i + len("-u")
	}
	return i
}

// addLogin adds the secret of the shell word at i, and returns where that ends.
func (sc *scanner) addLogin(rule, i int) int {
	s := sc.text
	from := pastQuote(s, i)
	end := from
	for end < len(s) && !newline.at(s, end) && !closesString(s, end) && (from > i || !blank.at(s, end)) {
		end++
	}
	switch user, password, ok := strings.Cut(s[from:end], ":"); {
	case !ok || strings.HasSuffix(user, markerOpen[:len(markerOpen)-1]):
	case !placeholder(password):
		sc.add(rule, end-len(password), end)
	case password == "" && len(user) >= 20 && !placeholder(user): // a key as the user
		sc.add(rule, from, from+len(user))
	}
	return end
}

// matchEncodedLogin finds user:password in base64, as Docker and npm store it.
func matchEncodedLogin(sc *scanner, h hit) {
	s := sc.text
	f, at := separator(s, h.from+len("_auth"))
	if f == noForm {
		return
	}
	from := pastQuote(s, at)
	to := base64Std.skip(s, from)
	sc.seen[h.rule] = to

	var encoded, decoded [sight]byte
	n := copy(encoded[:], s[from:to])
	n, _ = base64.StdEncoding.Decode(decoded[:], encoded[:n]) // what decodes is enough to judge by
	login := decoded[:n]
	if bytes.IndexByte(login, ':') >= 0 && !bytes.ContainsFunc(login, func(r rune) bool { return r < ' ' && r != '\n' || r == '\uFFFD' }) {
		sc.add(h.rule, from, to)
	}
}
