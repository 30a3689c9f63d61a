package redact

import "strings"

// matchURL finds the credentials of a URL. People leave @ and / in passwords
// unescaped, so it cannot go by RFC 3986.
func matchURL(sc *scanner, h hit) {
	s := sc.text[h.to:]
	s = s[:urlLen(s)]
	if !strings.Contains(s, "@") || strings.HasPrefix(s, "git@") || isIPv6(s) {
		return
	}
	colon := 0
	for colon < len(s) && !byteIn(s, colon, ":/?#") {
		colon = dotted.skip(s, colon+max(1, sc.markerLen(s[colon:])))
	}
	from, to := 0, 0
	if byteIn(s, colon, ":") {
		if n := passwordLen(s[colon+1:]); n > 0 && !isPlaceholder(s[colon+1:][:n]) {
			from, to = colon+1, colon+1+n
		}
	}
	if n := base64URL.skip(s, 0); isTokenAsUser(s[:n]) && (to > 0 && n == colon || byteIn(s, n, "@") || strings.HasPrefix(s[n:], ":@")) {
		from, to = 0, max(to, n)
	}
	sc.add(h.rule, h.to+from, h.to+to)
}

// urlLen returns how much of s, the text after a scheme, can belong to the URL.
func urlLen(s string) int {
	for i := range len(s) {
		switch c := s[i]; {
		case token68.at(s, i):
		case c <= ' ', closesString(s, i),
			c == ':' && (strings.HasPrefix(s[i:], "://") || strings.HasPrefix(s[i:], `:\/\/`)):
			return i
		}
	}
	return len(s)
}

func isIPv6(s string) bool {
	return byteIn(s, 0, "[") && byteIn(s, 1, ":0123456789abcdefABCDEF")
}

// passwordLen returns the length of the password that s starts with, or 0 if s
// starts with a port or an image's tag.
func passwordLen(s string) int {
	if n := digit.skip(s, 0); 0 < n && n <= 5 && byteIn(s, n, `/?,;)>\`) {
		return 0
	}
	end := strings.IndexByte(s, '@')
	if end < 0 || strings.HasPrefix(s[end:], "@sha256:") {
		return 0
	}
	// A later @ is the password's too, unless a likely host comes before it.
	for {
		rest := s[end+1:]
		next := strings.IndexByte(rest, '@')
		host := rest[:(lower|digit|hyphen|dot).skip(rest, 0)]
		if next < 0 || byteIn(rest, len(host), `/?:,;\`) && (len(host) > 3 && dot.any(host) || host == "localhost") {
			return end
		}
		end += 1 + next
	}
}

// matchEncodedURL finds the password of a URL that stands in another's query.
func matchEncodedURL(sc *scanner, h hit) {
	s, from, to := sc.text, 0, 0
	for i := h.to; ((dotted|tilde).at(s, i) || byteIn(s, i, "%!*()")) && !hasPrefixFold(s[i:], "%2f") && !hasPrefixFold(s[i:], "%3f"); i++ {
		if from == 0 && hasPrefixFold(s[i:], "%3a") {
			from = i + len("%3a")
		} else if from > 0 && strings.HasPrefix(s[i:], "%40") {
			to = i
		}
	}
	if !hasPrefixFold(s[from:], "%24%7b") { // ${NAME}
		sc.add(h.rule, from, to)
	}
}

// matchMySQL finds the password in the Go driver's user:password@tcp(host).
func matchMySQL(sc *scanner, h hit) {
	s := sc.text
	from, limit := h.from, sc.scanned[h.rule]
	for from > limit && !(space|quote).at(s, from-1) {
		from--
	}
	sc.scanned[h.rule] = h.to
	_, password, _ := strings.Cut(s[from:h.from], ":")
	if !strings.HasPrefix(password, "//") && !isPlaceholder(password) {
		sc.add(h.rule, h.from-len(password), h.from)
	}
}

// matchOracle finds the password in JDBC's jdbc:oracle:thin:user/password@host.
func matchOracle(sc *scanner, h hit) {
	s := sc.text[:min(len(sc.text), h.to+lookahead)]
	slash := word.skip(s, h.to)
	if !byteIn(s, slash, "/") {
		return
	}
	rest := s[slash+1 : space.next(s, slash)]
	if n := strings.LastIndexByte(rest, '@'); n > 0 && !isPlaceholder(rest[:n]) {
		sc.add(h.rule, slash+1, slash+1+n)
	}
}

// matchSignedURL finds the query parameter that grants access: the signature of
// an Azure, S3, Google Cloud or CloudFront URL, or a function's or OAuth's code.
func matchSignedURL(sc *scanner, h hit) {
	s := sc.text
	inQuery := byteIn(s, h.from, "?&") || byteIn(s, h.from-1, "?&;") || hasSuffixFold(s[:h.from], "x-amz-", "x-goog-", `\u0026`)
	if !inQuery {
		return
	}
	end := token68.skip(s, h.to)
	for byteIn(s, end, "%") {
		end = token68.skip(s, end+1)
	}
	sc.scanned[h.rule] = end
	if v := strings.TrimRight(s[h.to:end], "."); len(v) >= 16 && mayBeRandom(v) {
		sc.add(h.rule, h.to, h.to+len(v))
	}
}

// matchPgpass finds the password in a line of a .pgpass: host:port:database:user:password.
func matchPgpass(sc *scanner, h hit) {
	earliest := max(0, h.from-2*lookahead)
	s := sc.text[:min(len(sc.text), h.to+2*lookahead)]
	host := earliest + (dotted|plusSlash).skipBack(s[earliest:], h.from-earliest) - btoi(byteIn(s, h.from-1, "*"))
	if host == h.from || host > 0 && !(space|quote).at(s, host-1) && !isEscapeAt(s, host-1) {
		return
	}
	at := h.from
	for field := range 3 {
		end := dotted.skip(s, at+1)
		if end == at+1 && byteIn(s, end, "*") {
			end++
		}
		isPort := field == 0
		if end == at+1 || !byteIn(s, end, ":") || s[at+1] != '*' && digit.all(s[at+1:end]) != isPort {
			return
		}
		at = end
	}
	from, to := at+1, at+1
	for to < len(s) && s[to] > ' ' && !closesString(s, to) && !isEscapeAt(s, to) {
		to++
	}
	isIPv6 := strings.Contains(s[from:to], ":") && isHex(strings.Trim(s[from:indexFrom(s, from, ':')], "*"))
	if !isPlaceholder(s[from:to]) && !isIPv6 {
		sc.add(h.rule, from, to)
	}
}
