package redact

import "strings"

// longestCommand bounds the search for a flag, should a quote never close.
const longestCommand = 4 << 10

// matchCurl finds user:password among curl's arguments. Other programs take
// user:group after the same flags, so it stops where the command does.
func matchCurl(sc *scanner, h hit) {
	s := sc.text
	var open byte // the quote that we are in
	for at := h.to; at < min(len(s), h.to+longestCommand); at++ {
		sc.scanned[h.rule] = at
		switch c := s[at]; {
		case strings.HasPrefix(s[at:], "curl ") || strings.HasPrefix(s[at:], "curl.exe "): // that hit takes over
			return
		case c == '-' && space.at(s, at-1):
			if login := skipUserFlag(s, at); login > at {
				sc.scanned[h.rule] = sc.addLogin(h.rule, login)
				at = sc.scanned[h.rule] - 1
			}
		case open == 0 && (byteIn(s, at, "|;\n") || isEscapeAt(s, at) || strings.HasPrefix(s[at:], "&&")),
			open == 0 && quote.at(s, at) && byteIn(s, h.from-1, s[at:at+1]): // the string that holds the command
			return
		case c == '\\':
			at = max(at+1, newline.skip(s, at+1)-1)
		case c == open:
			open = 0
		case open == 0 && quote.at(s, at):
			open = c
		}
	}
}

// skipUserFlag passes over -u, -U, -fsSLu, --user or --proxy-user at i.
func skipUserFlag(s string, i int) int {
	flag := s[i:(alnum|hyphen).skip(s, i)]
	switch after := i + len(flag); {
	case blank.at(s, after) && (flag == "--user" || flag == "--proxy-user" || alnum.all(flag[1:]) && hasSuffixFold(flag, "u")):
		return skipBlanks(s, after)
	case strings.HasPrefix(flag, "-u"):
		return i + len("-u")
	}
	return i
}

// addLogin adds the secret of the shell word at i, and returns where that ends.
func (sc *scanner) addLogin(rule, i int) int {
	s := sc.text[:min(len(sc.text), i+longestCommand)]
	end := shellWordEnd(s, i)
	user := skipQuote(s[:end], i)
	rest := skipReference(s[:end], user)
	colon := rest + strings.IndexByte(s[rest:end], ':')
	if colon < rest || byteIn(s, user, "+") || strings.HasSuffix(s[:colon+1], markerOpen) { // + starts a format for date -u
		return end
	}
	from, to := skipQuote(s, colon+1), len(strings.TrimRight(s[:end], `\"'`))
	if isTokenAsUser(s[user:colon]) {
		sc.add(rule, user, max(colon, len(strings.TrimSuffix(s[:to], ":"))))
	} else if from < to && !isPlaceholder(s[from:to]) {
		sc.add(rule, from, to)
	}
	return end
}

// shellWordEnd returns where the word user:password at i ends. Either half may be in quotes.
func shellWordEnd(s string, i int) int {
	end := skipReference(s, i)
	for end < len(s) && !space.at(s, end) && !byteIn(s, end, ";)|") {
		inside := end
		if end == i || s[end-1] == ':' {
			inside = skipQuote(s, end)
		}
		switch {
		case inside > end:
			for end = inside; end < len(s) && s[end] != s[inside-1] && !newline.at(s, end); {
				end++
			}
			end += btoi(quote.at(s, end))
		case closesString(s, end) || isEscapeAt(s, end):
			return end
		default:
			end++
		}
	}
	return end
}
