package redact

import "strings"

// A strength is how surely a name says that its value is a secret.
type strength int

const (
	notSecret    strength = iota
	programName           // mysql: only what follows its flag for a password
	weakName              // key, jwt: only what is clearly random
	loginName             // login, connect: also a password with symbols
	tokenName             // token, api_key: also hex, and what is less clearly random
	passwordName          // password: also a word with digits
)

// A secretName is an identifier or path with a word in it that suggests a secret.
type secretName struct {
	rule       int // that found it
	from, to   int
	strength   strength
	extraWords int  // 1 if the name is a file's or a method's, so that what follows is not simply its value
	plural     bool // tokens
	hasSuffix  bool // PasswordManager
	inPath     bool // acme/token-service
	urlEncoded bool // password%3D
}

var strengths = func() map[string]strength {
	m := map[string]strength{}
	for s, words := range map[strength]string{
		passwordName: "password passwd passphrase passwort passcode pass passin passout pwd pw psk identified",
		tokenName:    "secret secretstring token credential cred auth salt pat community add",
		loginName:    "login connect connection wifi",
		weakName:     "key jwt hmac crypt",
	} {
		for w := range strings.FieldsSeq(words) {
			m[w] = s
		}
	}
	return m
}()

var (
	// secretKeys are the words that make a key a secret, and lookupKeys those that do not.
	secretKeys = newWordSet(`api access secret private priv signing sign encryption encrypt enc account master auth app application license
		licence shared preshared subscription session hmac jwt aes admin client consumer service deploy webhook functions unseal recovery`)
	lookupKeys = newWordSet(`public pub publishable cache idempotency host sort partition foreign object row map site gpg pgp
		websocket dedup routing lookup index unique mon hot tur don`)

	// notPasswords are the starts of words such as bypass.
	notPasswords = newWordSet("by com sur tres over under multi mini")

	// pwOwners are the starts of words such as rootpw.
	pwOwners = newWordSet("root bind admin user db hash check")

	// attributes are last words that make a name about a secret, as in token_url.
	attributes = newWordSet(`ids name names file filename path dir url uri endpoint type kind algorithm hasher test tests
		ref arn stdin ttl length len size count prefix pattern regex format policy method mode error err`)

	// valueWords are last words that introduce a value, as in default= or --body.
	valueWords = newWordSet("value val default body string str text plaintext plain literal td code")

	// idWords are last words that introduce something that looks random and is no secret.
	idWords = newWordSet(`id uuid guid commit sha hash digest checksum sum h integrity etag fingerprint revision rev version
		cursor request trace nonce`)

	// fillers are words that may stand between a name and its value and add no distance.
	fillers = newWordSet("is was to by as")
)

// parseName returns the name around the anchor at h.
func parseName(s string, h hit) secretName {
	const nameBytes = dotted | plusSlash
	start := letter.next(s, h.from)
	wordFrom, wordTo := wordStart(s, start), max(wordEnd(s, start), letter.skip(s[:h.to], start))
	var buf wordBuffer
	keyword := buf.fold(s[start:wordTo])
	n := secretName{strength: strengths[string(keyword)]}
	if n.strength == notSecret && len(keyword) > 1 && keyword[len(keyword)-1] == 's' {
		keyword = keyword[:len(keyword)-1]
		n.strength, n.plural = strengths[string(keyword)], true
	}
	if n.strength == notSecret {
		return secretName{}
	}

	near := max(0, start-lookahead)
	n.from = near + nameBytes.skipBack(s[near:], start-near)
	n.to = nameBytes.skip(s[:min(len(s), wordTo+lookahead)], wordTo)
	name := s[n.from:n.to]
	if len(name) >= lookahead || len(name) >= 20 && looksRandom(name) || strings.HasSuffix(s[:n.from], markerOpen) ||
		strings.HasSuffix(name, "-") || strings.Contains(name, "github_pat_") ||
		isCursor(s[n.from:wordTo]) || isCaller(s[start:]) && !alnum.at(s, start-1) {
		return secretName{}
	}
	last := lastWord(s[wordTo:n.to])
	if (attributes.has(last) || idWords.has(last)) && !hasSuffixFold(name, "secret_id") || dot.at(s, n.to-1) && letter.at(s, n.to-2) {
		return secretName{}
	}
	n.extraWords = btoi(dot.any(s[wordTo:n.to]) && !valueWords.has(last))
	n.hasSuffix = last != ""
	n.inPath, n.urlEncoded = plusSlash.any(name), hasPrefixFold(s[n.to:], "%3d") || hasPrefixFold(s[n.to:], "%22")
	if byteIn(s, n.to, "@%") && !n.urlEncoded { // part of an address
		return secretName{}
	}

	qualifier := s[min(wordFrom, start):start] // "api" of apikey
	switch string(keyword) {
	case "key":
		if qualifier == "" {
			qualifier = lastWord(s[near:start][dotted.skipBack(s[near:], start-near-btoi(blank.at(s, start-1))):]) // also "API key"
		}
		switch {
		case lookupKeys.has(qualifier) || idWords.has(qualifier):
			n.strength = notSecret
		case secretKeys.has(qualifier), byteIn(s, start-1, "?&") && byteIn(s, wordTo, "="),
			qualifier != "" && !lower.any(name) && wordTo == n.to: // MAILGUN_KEY
			n.strength = tokenName
		}
	case "pw", "psk", "pat":
		if qualifier != "" && !pwOwners.has(qualifier) || wordTo < n.to && letter.at(s, wordTo) {
			n.strength = notSecret
		}
	case "pass":
		if notPasswords.has(qualifier) {
			n.strength = notSecret
		} else if name == "PASS" && byteIn(s, n.to, ": ") || name == "pass" && space.at(s, n.to) && !isLabelAt(s, n.to) { // a test's result, or the verb
			n.strength = weakName
		}
	}
	return n
}

func (n *secretName) isFlag(s string) bool { return hyphen.at(s, n.from) }

// spelledOut reports whether the name ends in the whole word, not in a short form that has other meanings.
func (n *secretName) spelledOut(s string) bool {
	return hasSuffixFold(s[n.from:n.to], "password", "passwd", "passphrase", "requirepass")
}

// isParameter reports whether the name is followed by a colon, so that it heads the fields below it.
func (n *secretName) isParameter(s string) bool { return byteIn(s, skipQuote(s, n.to), ":") }

// takesPasswordFlag reports whether the name is a command, and flag starts with its flag for a password.
func (n *secretName) takesPasswordFlag(s, flag string) bool {
	letters := "p"
	switch command := s[n.from:n.to]; {
	case n.strength < loginName && n.strength != programName:
		return false
	case command == "redis-cli":
		letters = "a"
	case command == "smbclient":
		letters = "U"
	case command == "sqlcmd", command == "zip":
		letters = "P"
	case strings.HasPrefix(command, "ldap"):
		letters = "w"
	case n.strength != programName && !strings.HasPrefix(command, "mysql") && command != "sshpass":
		return flag == "-p"
	}
	return byteIn(flag, 1, letters)
}

// isSamba reports whether the name is the program that takes user%password.
func (n *secretName) isSamba(s string) bool { return s[n.from:n.to] == "smbclient" }

func isValueWord(w string) bool { return valueWords.has(lastWord(w)) }
func isIDWord(w string) bool    { return idWords.has(lastWord(w)) }

// isFiller reports whether w is a small word, a small number, or YAML's tag or anchor.
func isFiller(w string) bool {
	return fillers.has(w) || len(w) <= 2 && digit.all(w) || byteIn(w, 0, "!&")
}

// wordStart returns the start of the word of an identifier that has the letter at i.
func wordStart(s string, i int) int {
	near := s[max(0, i-lookahead):i]
	from := len(near)
	switch {
	case lower.at(s, i):
		from = lower.skipBack(near, from)
		from -= btoi(upper.at(near, from-1))
	case !lower.at(s, i+1):
		from = upper.skipBack(near, from)
	}
	return i - len(near) + from
}

// wordEnd returns the end of that word.
func wordEnd(s string, i int) int {
	s = s[:min(len(s), i+lookahead)]
	if lower.at(s, i+1) {
		return lower.skip(s, i+1)
	}
	end := upper.skip(s, i+1)
	return end - btoi(end > i+2 && lower.at(s, end)) // the last capital of PSKValue starts the next word
}

// lastWord returns the last run of letters of an identifier in snake or camel case.
func lastWord(s string) string {
	end := len(s)
	for end > 0 && !letter.at(s, end-1) {
		end--
	}
	if end == 0 {
		return ""
	}
	return s[wordStart(s[:end], end-1):end]
}

// A wordSet holds words in lower case, and finds them in any case.
type wordSet map[string]bool

func newWordSet(words string) wordSet {
	set := wordSet{}
	for w := range strings.FieldsSeq(words) {
		set[w] = true
	}
	return set
}

func (set wordSet) has(w string) bool {
	var buf wordBuffer
	return set[string(buf.fold(w))]
}

// A wordBuffer lets a word be put in lower case without allocating.
type wordBuffer [16]byte

// fold returns w in lower case, or nothing if it is too long to be a word that we know.
func (buf *wordBuffer) fold(w string) []byte {
	if len(w) > len(buf) {
		return nil
	}
	for i := range len(w) {
		buf[i] = w[i] | 0x20*byte(btoi(upper.at(w, i)))
	}
	return buf[:len(w)]
}
