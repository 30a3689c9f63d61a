package redact

import "strings"

// A strength is how surely a name says that a secret is near.
type strength int

const (
	notSecret    strength = iota
	weakName              // key, jwt
	userName              // user, -u: the password may follow the user
	serviceName           // postgres, smtp, admin: what follows may be a login
	loginName             // login, connect, mysql: it may be among the arguments
	tokenName             // token, api_key
	passwordName          // password
)

// A name is an identifier, a flag or a path with a keyword in it.
type name struct {
	rule     int // that found it
	from, to int
	strength strength
	exact    bool // it ends in the keyword, as DB_PASSWORD does and PasswordManager does not
}

var (
	// attributes are last words that make a name about a secret, as in token_url.
	attributes = newWordSet(`ids name names username file filename path dir url uri endpoint host agent type kind algorithm
		hasher test tests ref arn ttl length len size count prefix pattern regex format policy method mode error err`)

	// idWords are last words that introduce something that looks random and is no secret.
	idWords = newWordSet(`id uuid guid commit sha hash digest checksum sum h integrity etag fingerprint revision rev version
		cursor request trace nonce`)

	// valueWords are last words that introduce a value, as in default= or --body.
	valueWords = newWordSet("value val default body string str text plaintext plain literal td code data")

	// variants are last words that leave a name exact, as in API_KEY_PROD.
	variants = newWordSet("base prod production staging dev test old new")

	// otherWords have a keyword at their end, and nothing to do with secrets.
	otherWords = newWordSet("bypass compass surpass trespass overpass underpass multipass minipass monkey hotkey turkey donkey compat disconnect")

	// What a key is depends on the word before it.
	secretKeys = newWordSet("api access private signing encryption account master auth app license in nonce") // in: WordPress's LOGGED_IN_KEY
	likelyKeys = newWordSet(`priv sign encrypt enc application licence shared preshared subscription session hmac jwt aes
		admin client consumer service deploy webhook functions unseal recovery decrypt decryption validation cipher crypto
		secure security server write ingest stream`)
	lookupKeys = newWordSet(`public pub publishable cache idempotency host sort partition foreign object row map site gpg pgp
		websocket dedup routing lookup index unique`)
)

// keyword matches the name that holds the anchor, and looks for its value.
func keyword(s strength, o origin) matcher {
	return func(sc *scanner, h hit) { sc.addName(h, s, o) }
}

// matchKey is keyword for "key", since most keys only look something up.
func matchKey(sc *scanner, h hit) {
	s := sc.text
	if lower.at(s, h.to) && s[h.to] != 's' {
		return
	}
	end := h.from - btoi(byteIn(s, h.from-1, "_-. "))
	before := s[end-min(end, lookahead) : end]
	switch qualifier := lastWord(before[letter.skipBack(before, len(before)):]); {
	case lookupKeys.has(qualifier) || idWords.has(qualifier):
	case blank.at(s, end) && (secretKeys.has(qualifier) || likelyKeys.has(qualifier)): // "API key"
		sc.addName(h, tokenName, unknown)
	case blank.at(s, end):
		sc.addName(h, weakName, unknown)
	case hasSuffixFold(qualifier, "secret"):
		sc.addName(h, tokenName, chosen)
	case secretKeys.has(qualifier), hasSuffixFold(qualifier, "api", "access", "private"):
		sc.addName(h, tokenName, generated)
	case likelyKeys.has(qualifier), byteIn(s, h.from-1, "?&"), qualifier != "" && upper.all(qualifier) && upper.at(s, h.to-1): // MAILGUN_KEY
		sc.addName(h, tokenName, unknown)
	default:
		sc.addName(h, weakName, unknown)
	}
}

// matchBareKeyword is for a word for a password that cannot be split off as English
// words are: one with other letters than ASCII's, or the end of MYSQLPW=.
func matchBareKeyword(sc *scanner, h hit) {
	sc.queueStatement(name{h.rule, h.from, h.to - btoi(byteIn(sc.text, h.to-1, "=")), passwordName, true})
}

// command treats a program, or a flag, as a name.
func command(strength strength) matcher {
	return func(sc *scanner, h hit) {
		end := base64URL.skip(sc.text[:min(len(sc.text), h.to+lookahead)], h.to-1)
		if (blank | quote).at(sc.text, end) {
			sc.queueStatement(name{h.rule, h.from, end, strength, true})
		}
	}
}

// matchPasswordFlag takes the argument of -p, in any command, if it looks like a password.
func matchPasswordFlag(sc *scanner, h hit) {
	s := sc.text
	from := skipQuote(s, h.to+btoi(byteIn(s, h.to, " =")))
	to, _ := literalEnd(s, from, 0)
	wanted := random | symbols | capitalAndNumber
	if from == h.to && letter.at(s, from-1) { // it may be a longer flag, such as -Pprofile2024
		wanted = random | symbols
	}
	if v := s[from:to]; looks(v)&wanted != 0 && !strings.ContainsAny(v, "=[(") && to-from < longestJudged && !strings.HasSuffix(s[:h.from], "mkdir") {
		sc.add(h.rule, from, to)
	}
}

// addName adds the value that is assigned to the name around h, or that its statement holds.
func (sc *scanner) addName(h hit, strength strength, o origin) {
	s := sc.text
	// An anchor may have punctuation on either side of its keyword.
	start, end := letter.next(s, h.from), h.to
	for !letter.at(s, end-1) {
		end--
	}
	plural := byteIn(s, end, "sS") && endsWord(s, end+1)
	if end += btoi(plural); !endsWord(s, end) || otherWords.has(s[wordStart(s, start):end]) {
		return
	}
	const nameBytes = dotted | plusSlash
	earliest := max(0, start-lookahead)
	n := name{rule: h.rule, strength: strength}
	n.from = earliest + nameBytes.skipBack(s[earliest:], start-earliest)
	n.from += btoi(n.from < start && isEscapeAt(s, n.from-1))
	n.to = nameBytes.skip(s[:min(len(s), end+lookahead)], end)
	if strings.HasPrefix(s[end:], "..") { // dots that lead to the value, as in a report
		n.to = end
	}
	text, suffix := s[n.from:n.to], strings.TrimRight(s[end:n.to], "_0123456789")
	n.exact = suffix == "" || suffix[0] == '_' && variants.has(suffix[1:])
	if isCursor(s[n.from:end]) || isCaller(s[start:]) && !dotted.at(s, start-1) {
		return
	}
	if n.exact && !plural && o != unknown && sc.addAssignedValue(n, o) {
		sc.readStatements(passwordName, n.to) // the value is no earlier name's
	}

	last := lastWord(suffix)
	switch {
	case !n.exact && (attributes.has(last) || idWords.has(last)) && !hasSuffixFold(text, "secret_id"): // which is Vault's password
	case len(text) >= lookahead, len(text) >= 20 && looksRandom(text), strings.HasSuffix(s[:n.from], markerOpen): // the keyword is there by chance
	case strings.Contains(text, "github_pat_"): // which has its own rule
	case byteIn(s, n.to, "@"), strings.HasPrefix(s[n.to:], "://"), byteIn(s, n.to-1, ".-"): // an address, or the end of a sentence
	case text == "PASS" && (strings.HasSuffix(s[:n.from], "--- ") || byteIn(s, n.to, ":") && !startsLine(s, n.from)): // a test's result
	case text == "pass" && (newline.at(s, n.to) || blank.at(s, n.to) && letter.at(s, blank.skipBack(s, n.from)-1) && letter.at(s, n.to+1)):
		// Python's statement, or the verb. After a user's name, that name's statement finds the password.
	default:
		if strength == tokenName && !lower.any(text) && byteIn(s, n.to, "=") { // the environment has no variables to mistake for values
			n.strength = passwordName
		}
		sc.queueStatement(n)
	}
}

func isCursor(name string) bool {
	return hasSuffixFold(name, "token") &&
		hasSuffixFold(strings.TrimRight(name[:len(name)-len("token")], "_-"), "page", "next", "continuation", "pagination", "progress")
}

// isCaller reports whether s starts with token:LABEL, the gateway's name for
// the holder of a token. A secret is longer than a label, or than its words.
func isCaller(s string) bool {
	const longestLabel, longestWord = 32, 15
	label, ok := strings.CutPrefix(s[:min(len(s), lookahead)], "token:")
	end := dotted.skip(label, 0)
	return ok && end > 0 && end <= longestLabel && !(plusSlash|equals).at(label, end) && longestRun(label[:end]) <= longestWord
}
