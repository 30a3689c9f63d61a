package redact

import "strings"

const (
	pemLine = 40  // base64 of this length is taken for a full line of a key
	pemGap  = 160 // the most between two lines: headers, quotes, a log's prefix
)

// pemInBase64 is how private keys start in Kubernetes secrets and kubeconfigs.
// They are hidden by this alone, even if too little of the key is left to decode.
const pemInBase64 = "LS0tLS1CRUdJTiBQUklWQVRF|LS0tLS1CRUdJTiBSU0EgUFJJ|LS0tLS1CRUdJTiBFQyBQUklW|LS0tLS1CRUdJTiBPUEVOU1NI"

// matchPEM finds a private key from its first line or, if that is lost, its
// last. Such a line with no key beside it, as in a parser's source, stays.
func matchPEM(sc *scanner, h hit) {
	s := sc.text
	earliest := max(0, h.from-len("-----BEGIN SSH2 ENCRYPTED "))
	dashes := strings.LastIndex(s[earliest:h.from], "-----")
	if dashes < 0 {
		return
	}
	switch from := earliest + dashes; {
	case strings.HasPrefix(s[from:], "-----BEGIN "):
		if end := keyEnd(s, h.to); end > h.to {
			sc.add(h.rule, from, end)
		}
	case strings.HasPrefix(s[from:], "-----END "):
		if start := keyStart(s, from); start < from {
			sc.add(h.rule, start, h.to)
		}
	}
}

// keyEnd returns the end of the key whose body starts at i: after its last
// line, or after the last of its base64 if it was cut short.
func keyEnd(s string, i int) int {
	start, end := i, i
	adjacent := true // nothing but white space lies between end and i
	for i < len(s) && i-end <= pemGap {
		switch run := base64Std.skip(s, i); {
		case run > i:
			full := run-i >= pemLine && (adjacent || isMixedCase(s[i:run]))
			last := endsLine(s, run) || byteIn(s, run, ".-\xe2") // or an ellipsis
			if adjacent = full || adjacent && last && (end > start || run-i >= 8); adjacent {
				end = run
			}
			i = run
		case strings.HasPrefix(s[i:], "-----"):
			if end > start && strings.HasPrefix(s[i:], "-----END ") {
				return hyphen.skip(s, (upper|digit|blank).skip(s, i+len("-----")))
			}
			return end
		case isEscapeAt(s, i):
			i += 2
		default:
			adjacent = adjacent && (space.at(s, i) || s[i] == '\\')
			if i++; blank.at(s, i) {
				i = blank.skip(s, i)
			}
		}
	}
	return end
}

// keyStart returns the start of the lines of base64 that end at i.
func keyStart(s string, i int) int {
	start := i
	for line := 0; ; line++ {
		end := space.skipBack(s, i)
		for isEscapeAt(s, end-2) {
			end -= 2
		}
		if i = base64Std.skipBack(s, end); isEscapeAt(s, i-1) && i < end {
			i++
		}
		switch {
		case end-i >= pemLine:
			start = i
		case line > 1 && space.skipBack(s, i) == 0: // the text starts in the midst of a line
			return i
		case line > 0: // only the last line is short
			return start
		}
	}
}

// matchPuTTY finds the lines of base64 that follow "Private-Lines: 14" in a .ppk file.
func matchPuTTY(sc *scanner, h hit) {
	s := sc.text
	count := blank.skip(s, h.to)
	at := digit.skip(s, count)
	if at == count {
		return
	}
	from := skipSpace(s, at)
	for to := from; ; {
		at = skipSpace(s, to)
		end := base64Std.skip(s, at)
		if end == at || byteIn(s, end, "-:") || !endsLine(s, end) && end-at < pemLine { // Private-MAC: follows
			sc.add(h.rule, from, to)
			return
		}
		to = end
	}
}

// longestObject bounds the search for the other fields of a JSON or YAML object.
const longestObject = 8 << 10

// jwkPrivateFields are those of RFC 7518, section 6, that must not be published.
var jwkPrivateFields = newWordSet("d p q dp dq qi k")

// matchJWK finds the private fields of a JSON Web Key, before and after its "kty".
func matchJWK(sc *scanner, h hit) {
	s := sc.text
	if !isLabelAt(s, h.to) || follows(word, s, h.from) {
		return
	}
	start := max(min(h.from, sc.scanned[h.rule]), h.from-longestObject)
	start += strings.LastIndexByte(s[start:h.from], '{') + 1
	end := indexFrom(s[:min(len(s), h.to+longestObject)], h.to, '}')
	sc.scanned[h.rule] = end
	for at := letter.next(s[:end], start); at < end; at = letter.next(s[:end], at) {
		name := s[at+btoi(isEscapeAt(s, at-1)) : base64URL.skip(s, at)]
		at = base64URL.skip(s, at)
		if isLabelAt(s, at) && jwkPrivateFields.has(name) {
			from := skipQuote(s, skipSpace(s, blank.skip(s, skipQuote(s, at))+1))
			if to := (base64URL | base64Std).skip(s, from); to-from >= 16 {
				sc.add(h.rule, from, to)
				at = to
			}
		}
	}
}
