package redact

import "strings"

// This file has the general rule: a name that suggests a secret, and then, in
// the same statement or on the next line, a literal that looks like one. It
// knows no language. It reads words and punctuation, and only keeps track of
// whether the next literal would still belong to the name.

const (
	longestStatement = 400 // bytes read after a name or a secret
	longestJudged    = 100 // a longer literal is judged by its start
	shortestLiteral  = 7
	mostLines        = 5 // read in search of a field such as "value" or "default"
)

// A statement reads what follows a name.
type statement struct {
	sc       *scanner
	limit    int // where the next name takes over
	name     secretName
	text     string
	pos, end int // no word that starts at end or later is read

	owned             bool // a literal here belongs to the name
	afterValue        bool // it does not, only because the name has had a value
	afterFlag         bool // the next word is the argument of some other flag
	afterPasswordFlag bool // such as -p
	underHeading      bool // only the first word of this line can belong to the name
	inTag             bool // the name may be in an XML tag that has not ended yet
	newField          bool // a comma, brace or line break has passed, so a word with = or : is another name
	words             int  // since the name, or since a field such as "value"
	depth             int  // of brackets
	lines             int
}

// matchStatement applies the general rule to the name that holds the anchor.
func matchStatement(sc *scanner, h hit) {
	if name := parseName(sc.text, h); name.strength != notSecret {
		sc.queueStatement(h.rule, name)
	}
}

// matchCommand applies it to a program that takes a password after a one-letter flag.
func matchCommand(sc *scanner, h hit) {
	end := base64URL.skip(sc.text[:min(len(sc.text), h.to+lookahead)], h.to-1)
	if blank.at(sc.text, end) || quote.at(sc.text, end) {
		sc.queueStatement(h.rule, secretName{from: h.from, to: end, strength: programName})
	}
}

// matchPipedPassword applies it to the echo in: echo X | docker login --password-stdin.
func matchPipedPassword(sc *scanner, h hit) {
	near := max(min(h.from, sc.scanned[h.rule]), h.from-longestStatement)
	sc.scanned[h.rule] = h.to
	line := near + strings.LastIndexByte(sc.text[near:h.from], '\n') + 1
	pipe := strings.LastIndexByte(sc.text[line:h.from], '|')
	if pipe < 0 {
		return
	}
	if echo := strings.LastIndex(sc.text[line:line+pipe], "echo "); echo >= 0 {
		end := line + echo + len("echo")
		if strings.HasPrefix(sc.text[end:], " -n ") {
			end += len(" -n")
		}
		sc.readStatement(secretName{rule: h.rule, from: end, to: end, strength: passwordName}, line+pipe)
	}
}

// queueStatement notes a name. Its statement is read when the next name as strong
// is found, and only up to there, since that name takes over. So no byte is read
// more than once for each strength.
func (sc *scanner) queueStatement(rule int, name secretName) {
	for s := range name.strength + 1 {
		// Two words of one identifier, as in secretToken, are one name.
		if sc.queued[s].to != name.to {
			sc.readQueued(s, name.to)
		}
	}
	if sc.queued[name.strength].to != name.to {
		name.rule = rule
		sc.queued[name.strength] = name
	}
}

// finishStatements reads the statements of the last names in the text.
func (sc *scanner) finishStatements() {
	for s := range passwordName + 1 {
		sc.readQueued(s, len(sc.text))
	}
}

func (sc *scanner) readQueued(s strength, limit int) {
	if sc.queued[s].strength != notSecret {
		sc.readStatement(sc.queued[s], limit)
		sc.queued[s] = secretName{}
	}
}

func (sc *scanner) readStatement(name secretName, limit int) {
	st := statement{sc: sc, text: sc.text, limit: limit, name: name, pos: name.to, owned: name.strength != programName, inTag: true, words: name.extraWords}
	st.readUpTo(name.to + longestStatement)
	for st.pos < st.end {
		st.next()
	}
}

func (st *statement) readUpTo(end int) { st.end = min(st.limit, end) }
func (st *statement) stop()            { st.end = 0 }
func (st *statement) disown()          { st.owned, st.afterValue = false, false }

func (st *statement) own() {
	st.owned, st.afterValue, st.afterFlag, st.underHeading, st.words = true, false, false, false, 0
}

// next reads one word, string, tag or piece of punctuation.
func (st *statement) next() {
	s, i := st.text, st.pos
	switch c := s[i]; {
	case blank.at(s, i):
		st.pos = blank.skip(s, i)
	case newline.at(s, i) || isEscapeAt(s, i) && s[i+1] != 't':
		st.readLineBreak()
	case c == '[' && st.sc.markerLen(st.text[i:]) > 0:
		st.pos += st.sc.markerLen(st.text[i:])
		st.afterValue, st.owned = st.owned || st.afterValue, false
	case quote.at(s, i) || c == '\\' && skipQuote(s[:min(len(s), i+8)], i) > i:
		st.readQuote()
	case strings.HasPrefix(s[i:], "<<"):
		st.pos += len("<<")
	case hasPrefixFold(s[i:], `\u003e`): // > and <, as Go's JSON writes them
		st.endTag()
		st.pos += len(`\u003e`)
	case hasPrefixFold(s[i:], `\u003c`):
		if st.pos += len(`\u003c`); letter.at(s, st.pos) || byteIn(s, st.pos, "/!") {
			st.pos--
			st.readTag()
		}
	case c == '<' && (letter.at(s, i+1) || byteIn(s, i+1, "/!")):
		st.readTag()
	case c == '&' && entityLen(s[i:]) > 0:
		st.pos += entityLen(s[i:])
	case c == '%' && st.name.urlEncoded:
		st.pos += len("%3D")
	case c == '%' && st.name.isSamba(s):
		st.pos++
		st.own()
	case c == '\\':
		st.pos += 1 + btoi(byteIn(s, i+1, "t"))
	case c == '-' && st.atFlag():
		st.readFlag()
	case alnum.at(s, i) || !isDelimiter(s, i) && alnum.any(s[i:min(len(s), i+3)]) && !isDelimiter(s, i+1):
		st.readWord()
	default:
		st.readPunctuation()
	}
}

func (st *statement) readPunctuation() {
	s, i := st.text, st.pos
	st.pos++
	switch s[i] {
	case '(', '[':
		st.depth++
	case '{':
		st.depth++
		st.newField = true
	case ')', ']':
		st.depth = max(0, st.depth-1)
	case '}':
		if st.depth--; st.depth < 0 {
			st.stop()
		}
	case ';':
		if st.depth == 0 {
			st.stop()
		}
	case '&':
		if byteIn(s, i+1, "&") {
			st.stop()
		}
		st.newField = true
	case ',':
		st.newField = true
		if st.afterValue && st.depth > 0 { // the next of a list
			st.own()
		}
	case '-':
		if st.afterValue && (byteIn(s, i+1, ">") || startsLine(s, i) && st.name.plural) { // old -> new, or YAML's list
			st.own()
		}
	case '>':
		st.pos = i
		st.endTag()
		st.pos++
	}
}

// endTag reads the > of <password encrypted="no">, after which the attributes no longer matter.
func (st *statement) endTag() {
	if st.inTag && quote.at(st.text, st.pos-1) && st.lines == 0 && !st.afterValue {
		st.own()
	}
	st.inTag = false
}

// readLineBreak goes on to the next line. A literal there belongs to the name
// only if this line is unfinished.
func (st *statement) readLineBreak() {
	s := st.text
	line := s[:blank.skipBack(s, st.pos)]
	st.pos, st.newField = skipSpace(s, st.pos), true
	if strings.HasSuffix(line, `\`) {
		return
	}
	st.lines++
	switch {
	case st.lines > mostLines:
		st.stop()
	case st.afterValue:
	case st.words == 0 && st.lines <= 2 && opensValue(line):
	case st.lines == 1 && (byteIn(line, len(line)-1, "=(|+?") || byteIn(line, len(line)-1, ",") && st.depth > 0):
	case st.lines == 2 && st.depth > 0 && byteIn(line, len(line)-1, ","): // one argument on each line
	case st.lines == 1 && st.words == 0 && st.name.strength >= tokenName: // a heading, or the flag in a list of arguments
		st.words, st.underHeading = btoi(!st.name.isFlag(s)), true
	default:
		st.disown()
	}
}

// opensValue reports whether line ends in a sign that a value must follow.
func opensValue(line string) bool {
	heredoc := strings.TrimRight(line[:(word|quote).skipBack(line, len(line))], "-~")
	return byteIn(line, len(line)-1, ":=>|-+([{") || hasSuffixFold(line, `"""`, "'''", "`", `\u003e`) || strings.HasSuffix(heredoc, "<<")
}

// readQuote takes the string that opens here if it is a secret. If not, its
// words are read one by one, since we cannot be sure which quotes open a string.
func (st *statement) readQuote() {
	s, open := st.text, st.pos
	from := skipQuote(s, open)
	st.pos = from
	prefix := open - letter.skipBack(s[:open], open) // as in b"x" or N'x'
	if !st.owned || open == st.name.to && !st.name.isFlag(s) || prefix > 2 || digit.at(s, open-1) {
		return
	}
	to, limit := from, min(len(s), from+longestJudged)
	for to < limit && s[to] > ' ' && !strings.HasPrefix(s[to:], s[open:from]) {
		to += 1 + btoi(s[to] == '\\')
	}
	if to >= limit || s[to] <= ' ' || to == from || byteIn(s, from, ",:;)]}=") {
		return
	}
	end := to + from - open
	if !isLabelEnd(s, to) && st.isQuotedSecret(s[from:to]) {
		st.take(from, to)
		st.pos = end
	}
}

// readTag treats an opening tag like the name of a field.
func (st *statement) readTag() {
	s, i := st.text, st.pos
	if strings.HasPrefix(s[i+1:], "![CDATA[") {
		st.pos += len("<![CDATA[")
		return
	}
	st.pos = min(len(s), (dotted|colonChar).skip(s, i+2))
	st.inTag = false
	switch tag := s[i+1 : st.pos]; {
	case byteIn(tag, 0, "/"):
		st.disown()
	case !st.owned || !letter.at(s, i-1): // not Optional<String>
		st.newField = true
		st.readLabel(tag, true)
	}
}

func (st *statement) atFlag() bool {
	s, i := st.text, st.pos
	name := hyphen.skip(s, i)
	return (space|quote).at(s, i-1) && name-i <= 2 && letter.at(s, name)
}

func (st *statement) readFlag() {
	s := st.text
	end := base64URL.skip(s[:min(len(s), st.pos+longestJudged)], st.pos+1)
	flag := s[st.pos:end]
	switch {
	case st.name.takesPasswordFlag(s, flag):
		st.own()
		st.name.strength, st.name.hasSuffix, st.afterPasswordFlag = passwordName, false, true
		end = st.pos + len("-p")
	case isValueWord(flag) && st.name.strength != programName:
		st.own()
		st.name.inPath = false
	case st.words == 0 && st.owned && len(flag) >= 16 && looksRandom(flag): // a secret may start with a hyphen
		st.readWord()
		return
	default:
		st.afterFlag = true
		st.words++
	}
	st.pos = end
}

func (st *statement) readWord() {
	s, from := st.text, st.pos
	near := s[:min(len(s), from+longestJudged)]
	to := st.wordEnd(near, from)
	if st.owned && !isLabelEnd(s, to) && st.takeUnquoted(near, from, to) {
		return
	}
	w := s[from:to]
	st.pos, st.afterFlag = to, false
	switch {
	case strings.HasPrefix(s[to:], "://"): // other rules look into URLs
		st.pos = (space | quote).next(s[:min(len(s), to+longestStatement)], to)
		st.words++
	case isLabelAt(s, to):
		st.readLabel(w, s[to] == '=')
	case isValueWord(w) && st.owned:
		st.words = 0
	case st.underHeading, isIDWord(w) && !quote.at(s, from-1), isComparedAt(s, to):
		st.disown()
	case dot.at(s, to-1) && letter.at(s, to-2) && space.at(s, to): // the end of a sentence
		st.stop()
	case !isFiller(w) && !(quote.at(s, to) && len(w) <= 2) && !strings.HasSuffix(s[:from], "<<"):
		st.words++
	}
}

// readLabel deals with a word that names what follows it. It may be the field
// that holds the name's value, its type, or the name of something else.
func (st *statement) readLabel(label string, isEnv bool) {
	switch {
	case st.name.strength == programName:
	case isValueWord(label) && !st.afterValue && (st.name.strength >= tokenName || !st.newField):
		st.own()
		st.name.inPath = false
	case st.newField && hasSuffixFold(label, "name", "key") && !st.name.isParameter(st.text): // the next entry starts
		st.stop()
	case isEnv && label == "key" && !st.newField && st.name.strength >= tokenName: // kubectl create secret … key=X
		st.own()
	case st.newField || isEnv || isIDWord(label):
		st.disown()
	case byteIn(st.text, st.pos, ":") && st.words <= 6: // "password for root:" or "admin:"
		st.words = 0
	}
}

// takeUnquoted takes all up to the next space if it is a password, which may
// have brackets or commas in it, or else the word from from to to if it is a secret.
func (st *statement) takeUnquoted(near string, from, to int) bool {
	if st.afterFlag || dot.at(near, from-1) || to-from < 2 && st.words > 0 {
		return false
	}
	if st.words == 0 && !(lower.all(near[from:to]) && byteIn(near, to, ":=")) {
		end := to
		for end < len(near) && end-from <= 64 && near[end] > ' ' && !byteIn(near, end, "\"'`\\") && !startsField(near, end) && !strings.HasPrefix(near[end:], "</") {
			end++
		}
		v := strings.TrimRight(near[from:end], ",;:.)]}>")
		isCall := isExpression(near[from:], true) || lower.all(near[from:to]) && byteIn(near, to, "([")
		if from+len(v) > to && end-from <= 64 && !strings.Contains(v, markerOpen) && !isCall && st.isUnquotedPassword(v) {
			st.take(from, from+len(v))
			return true
		}
	}
	v := strings.TrimRight(near[from:to], ".")
	if len(v) < shortestLiteral || byteIn(near, to, "([{") || !st.isUnquotedKey(v) && !st.isUnquotedPassword(v) {
		return false
	}
	if to == from+longestJudged { // it goes on past what was judged
		v = st.text[from:st.wordEnd(st.text, from)]
	}
	st.take(from, equals.skip(st.text, from+len(v)))
	return true
}

// isQuotedSecret weighs the looks of a string against the strength of the name
// and the distance between the two.
func (st *statement) isQuotedSecret(v string) bool {
	strength := st.name.strength
	switch {
	case len(v) < shortestLiteral || isHarmless(v):
		return false
	case isKeyShaped(v) && isHex(v): // as often a commit, a checksum or an id
		return len(v) >= 16 && strength >= loginName && !st.name.inPath && (st.words <= 3 || st.depth > 0 && st.lines == 0)
	case isKeyShaped(v) && strength >= tokenName && (looksRandom(v) || len(v) >= 16 && mayBeRandom(v)),
		isKeyShaped(v) && len(v) >= 16 && isMixedCase(v) && looksRandom(v):
		return true
	case hasPasswordSymbols(v):
		return strength >= loginName && digit.any(v) || strength == passwordName
	}
	return strength == passwordName && isWordWithDigits(v) && st.words <= 3 && !(st.name.hasSuffix && st.newField)
}

// isUnquotedKey reports whether the word v was generated, and is not an identifier.
func (st *statement) isUnquotedKey(v string) bool {
	isStrong := st.name.strength >= tokenName
	switch {
	case !isKeyShaped(v) || isHarmless(v) || isSecretVariable(v):
		return false
	case isHex(v):
		return len(v) >= 16 && isStrong && st.words <= btoi(st.name.strength == passwordName) && !st.name.inPath
	case st.inCode(v):
		return len(v) >= 16 && st.words == 0 && !dot.any(v) && isMixedCase(v) && randomness(v) > len(v)/4
	case isStrong && st.words == 0:
		return looksRandom(v) || len(v) >= 16 && mayBeRandom(v)
	}
	return len(v) >= 16 && isMixedCase(v) && looksRandom(v) && st.words <= 4*btoi(isStrong)
}

// isUnquotedPassword reports whether v was chosen by a person, and is not code or prose.
func (st *statement) isUnquotedPassword(v string) bool {
	strength, s := st.name.strength, st.text
	if strength < tokenName || st.words > 2*btoi(strength == passwordName) || !digit.any(v) || st.inCode(v) || isHarmless(v) {
		return false
	}
	if hasPasswordSymbols(v) {
		// Other symbols are operators too, as in &x1, *p2 or a+b2.
		return !byteIn(v, 0, "@#") && strings.ContainsAny(v[1:], "!@#$") || isMixedCase(v) && letter.at(v, 0) && !dot.any(v)
	}
	// In prose, more words would follow.
	isSetting := byteIn(s, blank.skipBack(s, st.pos)-1, ":=>") || st.afterPasswordFlag || st.name.isFlag(s)
	return strength == passwordName && st.words == 0 && isWordWithDigits(v) && !st.name.hasSuffix && !underscore.any(v) &&
		(isSetting || endsLine(s, st.pos+len(v)) && st.name.spelledOut(s))
}

// inCode reports whether the unquoted word v, which starts here, stands where code has a variable.
func (st *statement) inCode(v string) bool {
	s := st.text
	before, after := blank.skipBack(s, st.pos), blank.skip(s, st.pos+len(v))
	isField := before == st.pos && byteIn(s, before-1, ":=") // as a struct or a map is printed
	return (st.depth > 0 || byteIn(s, st.pos+len(v), ")")) && !isField && !startsLine(s, st.pos) ||
		byteIn(s, after, "=+*{") && blank.at(s, after+1) || byteIn(s, before-1, ",&") && before < st.pos || strings.HasSuffix(s[:before], ":=") && lower.any(s[st.name.from:st.name.to]) && before < st.pos
}

func (st *statement) take(from, to int) {
	st.sc.add(st.name.rule, from, to)
	st.pos, st.owned, st.afterValue, st.lines = to, false, true, 0
	st.readUpTo(to + longestStatement)
}

func (st *statement) wordEnd(s string, i int) int {
	for i++; i < len(s) && (dotted.at(s, i) || !isDelimiter(s, i)); i++ {
		if s[i] == '&' && (startsField(s, i) || entityLen(s[i:]) > 0) ||
			s[i] == '%' && (st.name.urlEncoded && (hasPrefixFold(s[i:], "%26") || hasPrefixFold(s[i:], "%22")) || st.name.isSamba(s)) {
			break
		}
	}
	return i
}

func isDelimiter(s string, i int) bool {
	return i >= len(s) || s[i] <= ' ' || byteIn(s, i, "\"'`()[]{}<>,;:=|\\")
}

// entityLen returns the length of the HTML entity for a quote or & that s starts with, or 0.
func entityLen(s string) int {
	for _, entity := range []string{"&quot;", "&#34;", "&#39;", "&apos;", "&amp;"} {
		if strings.HasPrefix(s, entity) {
			return len(entity)
		}
	}
	return 0
}

// isLabelAt reports whether the word that ends at i names what follows, with : or =.
func isLabelAt(s string, i int) bool {
	at := blank.skip(s, skipQuote(s, i))
	return byteIn(s, at, ":=") && !byteIn(s, at+1, s[at:at+1])
}

// isLabelEnd reports whether the word that ends at i is surely a key, as in "a": or a: b.
func isLabelEnd(s string, i int) bool {
	at := skipQuote(s, i)
	return byteIn(s, at, ":") && (at > i || space.at(s, at+1))
}

// isComparedAt reports whether == or != follows the word that ends at i.
func isComparedAt(s string, i int) bool {
	at := blank.skip(s, i)
	return byteIn(s, at, "=!") && byteIn(s, at+1, "=")
}
